"""The paper's runs by name, and the original's own configuration files."""

import json

import jax
import pytest
from helpers import KEY

import ocued_kit as ok
from ocued_kit.experiment import sweep
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.presets import PAPER_RUNS

NAMED = ["dr_lstm", "dr_lstm5x5", "dr_s5", "p_plr_s5", "p_accel_softmoe_lstm"]
NAMED += ["pop_paired_softmoe_lstm"]
OTHERS = ["baseline__cnn_asymm_advantages", "maze_dr", "maze_plr", "maze_accel", "maze_paired"]


@pytest.fixture
def edited(shared, tmp_path):
    """The path of a copy of one of the original's files, with some keys changed."""

    def write(name="baseline_dr_lstm", **changes):
        args = json.loads((shared / f"ogc_configs/{name}.json").read_text())["args"] | changes
        (tmp_path / "theirs.json").write_text(json.dumps({"args": args}, indent="\t"))
        return tmp_path / "theirs.json"

    return write


def test_there_are_twelve_different_runs_at_each_size_all_with_the_papers_settings():
    configs = {make_plan(name, {}).config for name in PAPER_RUNS}
    assert len(configs) == 24 and sum(config.env.height == 5 for config in configs) == 12
    assert {(c.steps, c.envs, c.ppo.epochs, c.view) for c in configs} == {(384e6, 32, 8, "grid")}


@pytest.mark.parametrize("name", NAMED)
def test_a_named_run_is_the_same_as_the_originals_file(name, shared):
    from_file = make_plan(shared / f"ogc_configs/baseline_{name}.json", {}).config
    assert from_file == make_plan(f"baseline_{name}", {}).config


def test_the_values_are_those_of_the_files(edited):
    accel = make_plan(edited("baseline_p_accel_softmoe_lstm"), {}).config
    assert (accel.curriculum, accel.accel.edits, accel.plr.temperature) == (
        "parallel-accel",
        20,
        0.1,
    )
    alone = make_plan(edited(OTHERS[0]), {})
    config = alone.config
    assert (config.steps, config.anneal_steps, config.ppo.discount) == (12_800_000, 5_000_000, 0.99)
    assert (config.network.memory, config.network.hidden) == ("none", (64, 64))
    assert config.keep_checkpoints > 1000 // 25 and alone.card.saw_test_levels
    maze = make_plan(edited("maze_accel"), {}).config
    assert (maze.curriculum, maze.env.walls, maze.plr.replay_chance) == ("accel", 0, 0.8)
    assert (maze.rollout_steps, maze.env.time_limit, maze.plr.staleness) == (256, 250, 0.5)
    assert make_plan(edited("maze_plr"), {}).config.curriculum == "robust-plr"
    teacher = make_plan(edited("maze_paired"), {}).config.teacher
    assert (teacher.filters, teacher.entropy, teacher.learning_rate) == ((128,), 0.05, 1e-4)


def other_value(value):
    if isinstance(value, str):
        return value + "x"
    return not value if isinstance(value, bool) else value * 2 or 1


@pytest.mark.parametrize("name", [f"baseline_{name}" for name in NAMED[3:]] + OTHERS)
def test_every_key_changes_the_run_or_is_named(name, edited):
    path = edited(name)
    plan = make_plan(path, {})
    unused = {key for note in plan.notes for key in note.rpartition(": ")[2][:-1].split(", ")}
    for key, (value,) in json.loads(path.read_text())["args"].items():
        try:
            changed = make_plan(edited(name, **{key: [other_value(value)]}), {}).config
        except ok.KitError:
            assert key not in unused
        else:
            # With an archive every 25 updates, a longer interval between checkpoints adds none.
            covered = (name, key) == (OTHERS[0], "checkpoint_interval")
            covered |= (name, key) == (OTHERS[0], "archive_interval")
            assert (changed == plan.config) == (key in unused or covered), key


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"adam_eps": [1e-8], "n_eval": [2]}, r"adam_eps=1e-08 \(only 1e-05\); n_eval=2"),
        ({"student_dropout": [0.1]}, r"student_dropout \(unknown"),
        ({"plr_temp": [0.1]}, r"plr_temp \(unknown in such a run"),
        ({"train_runner": ["repaired"]}, "train_runner='repaired' .only 'dr' or 'plr'"),
        ({"n_eval": [True]}, r"n_eval=True \(only 1\)"),
        ({"n_parallel": ["many"]}, "n_parallel cannot be 'many'"),
        ({"maze_max_episode_steps": [9]}, r"maze_max_episode_steps \(unknown"),
        ({"lr": []}, "a list of values for original.lr"),
        ({"n_unroll_rollout": [5, 10]}, "n_unroll_rollout=10 would be the same"),
        ({"seed": list(range(50)), "lr": list(range(1, 22))}, "1,000 runs at most"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(changes, message, edited, tmp_path):
    with pytest.raises(ok.KitError, match=message):
        ok.train(edited(**changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_random_reset_starts_training_at_random_unless_a_teacher_designs(edited):
    plan = make_plan(edited(overcooked_random_reset=[True]), {})
    assert dict(plan.config.wrappers.amounts()) == {"random_start": 1.0}
    assert not list(plan.card.wrappers.amounts())  # So the policy is tested from empty starts.
    plan = make_plan(edited(f"baseline_{NAMED[-1]}", overcooked_random_reset=[True]), {})
    assert not list(plan.config.wrappers.amounts()) and "random_reset" in plan.notes[-1]


def test_an_s5_teacher_has_the_layers_that_the_file_gives(edited):
    s5 = {"n_layers": [3], "n_blocks": [4], "layernorm_pos": ["post"], "activation": ["half_glu1"]}
    s5 = {f"teacher_s5_{key}": value for key, value in s5.items()}
    teacher = make_plan(
        edited("maze_paired", teacher_recurrent_arch=["s5"], **s5), {}
    ).config.teacher
    assert (teacher.s5_layers, teacher.s5_blocks, teacher.s5_norm) == (3, 4, "post")


def test_lost_models_and_endless_runs_are_read_with_a_note(edited):
    models = {"student_model_name": ["default_student_actor_moe"]}
    models |= {"student_critic_model_name": ["default_student_critic_moe"]}
    plan = make_plan(edited(**models, n_total_updates=[10**6]), {})
    assert plan.config.network.encoder == "softmoe" and "student_is_soft_moe" in plan.notes[0]
    assert plan.config.steps == 312_500 * 32 * 400 and "first 312,500 of" in plan.notes[1]


def test_a_file_as_people_save_it_means_the_same(edited):
    clean = make_plan(edited(), {}).config
    path = edited(lr=3e-4, is_multi_agent=["True"], n_total_updates=[3e4], lr_final=[None])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert make_plan(path, {}).config == clean


def test_lists_make_a_grid_and_the_users_changes_beat_the_file(edited, tmp_path):
    path = edited(seed=[1, 2], lr=[1e-3, 1e-4], n_parallel=[16, 32])
    groups = sweep.expand(path, tmp_path)[0]
    runs = {
        str(job.path.relative_to(tmp_path)): (config.seed, config.ppo.learning_rate, config.steps)
        for group in groups
        for job in group.jobs
        for config in [job.config]
    }
    assert len(runs) == 8 and runs["lr=0.0001,n_parallel=16/seed-2"] == (2, 1e-4, 192_000_000)
    changes = {"seed": 5, "original.seed": 4, "original.lr": 0.5, "ppo.epochs": 1}
    assert [g.name for g in sweep.expand(path, None, changes)[0]] == [
        "n_parallel=16",
        "n_parallel=32",
    ]
    config = make_plan(path, changes).config
    assert (config.seed, config.ppo.learning_rate, config.ppo.epochs) == (5, 0.5, 1)


@pytest.mark.parametrize("name", ["baseline_p_accel_softmoe_lstm5x5", "maze_paired", "maze_plr"])
def test_a_round_keeps_the_shape_of_its_state(name, edited):
    runner = make_plan(name if name in PAPER_RUNS else edited(name), {}).runner(1)
    state = jax.eval_shape(runner.init, KEY)
    assert jax.tree.leaves(jax.eval_shape(runner.update, state)[0]) == jax.tree.leaves(state)


def test_a_file_trains_names_its_unused_keys_and_is_tested_on_the_small_kitchens(edited, capsys):
    small = {"n_total_updates": [2], "n_parallel": [4], "student_ppo_n_epochs": [1]}
    small |= {"n_rollout_steps": [7], "overcooked_max_steps": [5], "test_interval": [0]}
    path = edited("baseline_dr_lstm5x5", **small, wandb_api_key=["secret"])
    slim = {"filters": [4], "hidden": [], "critic": "ippo", "shared_trunk": True}
    run = ok.train(path, settings={"network": slim}, progress=False)
    assert run.logs["steps_learned"].tolist() == run.logs["steps_played"].tolist() == [28, 56]
    printed = capsys.readouterr().err
    assert "wandb_api_key" in printed and "test_env_names" in printed and "secret" not in printed
    levels = ok.evaluate(run.policy, episodes=1)["level"].tolist()
    assert levels == ["cramped_room", "coord_ring", "forced_coord"]
