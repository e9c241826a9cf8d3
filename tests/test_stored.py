"""What a release stored must keep opening. Add samples for a new format; never edit these."""

import json
import shutil
import subprocess
import sys
from functools import partial
from itertools import pairwise

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import KEY, STORED, TINY, act, begin, same, train

import ocued_kit as ok
from ocued_kit.envs import kitchen, maze
from ocued_kit.experiment.sweep import expand
from ocued_kit.learning.rollout import look, prepare, self_play
from ocued_kit.storage import migrations, tensor_file

FORMATS = FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4 = [STORED / f"format-{n}" for n in range(1, 5)]
LEVELS = {"maze": maze.load_level("SixteenRooms"), "toy": np.int32(1)}


def outputs(policy):
    """Log-probabilities and values at one busy moment, which tie the view's layout down too."""
    state = act(begin(kitchen.load_level("cramped_room")), "<!>^!<!^!>v", "^>>!v")[0]
    level = LEVELS.get(policy.card.env.name, state.level)
    if policy.card.env.name != "kitchen":
        state = policy.env.reset(KEY, level)
    log_probs, value = jax.jit(partial(decide, policy))(state, level)
    return np.append(log_probs, [] if value is None else value).tolist()


def decide(policy, state, level):
    state, level = jax.tree.map(lambda leaf: leaf[None], (state, level))
    seats = self_play(policy.env, policy.player, 1, learns=True)
    observation = look(seats[0], prepare(level, seats)[0], state, np.ones(1, bool))
    observations = jax.tree.map(
        lambda leaf: leaf[None], observation.replace(actions=seats[0].agents + 1)
    )
    _, log_probs, value = policy.player.unroll(
        policy.player.blank_memory(observation.first.shape), observations
    )
    return log_probs, value


POLICIES = [
    (folder / name, expected)
    for folder in [*FORMATS, STORED / "format-7"]
    for name, expected in json.loads((folder / "outputs.json").read_text()).items()
]


@pytest.mark.parametrize(("path", "expected"), POLICIES)
def test_a_stored_policy_decides_as_it_did(path, expected):
    assert outputs(ok.load_policy(path)) == pytest.approx(expected, abs=1e-4)


def test_a_run_of_format_7_and_an_episode_of_format_6_know_their_ancestry(tmp_path):
    folder = shutil.copytree(STORED / "format-7/run", tmp_path / "run")
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(2), ok.load_run(STORED / "format-7/run").logs)
    assert longer.names == ok.load_run(folder).names == {"init": "runs/parent"}
    assert longer.policy.card.steps == longer.steps_played == 400
    episode = ok.load_episode(STORED / "format-7/episode.safetensors")
    assert len(episode.states) == 21 and episode.players[1].card.inherited_steps == 160


def test_a_wrapped_run_with_a_teacher_and_an_episode_of_format_4_open_whole(tmp_path):
    folder = shutil.copytree(FORMAT_4 / "run", tmp_path / "run")
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(2), ok.load_run(FORMAT_4 / "run").logs)
    assert len(longer.logs) == 3 and longer.config.wrappers.reward_delay == 2
    episode = ok.load_episode(FORMAT_4 / "episode.safetensors")
    assert len(episode.states) == 21 and episode.players[0].card.wrappers.irrelevant_features == 3


@pytest.mark.parametrize(("folder", "replays"), [(FORMAT_4, False), (STORED / "format-5", True)])
def test_a_run_from_before_its_preset_was_retuned_goes_on_from_its_config(
    folder, replays, tmp_path
):
    stored = ok.load_run(shutil.copytree(folder / "paired", tmp_path / "run"))
    small = {"teacher.hidden": [2], "teacher.minibatches": 1, "keep_checkpoints": 1}
    for steps in (240, 320):  # By the second time, the folder has today's format.
        longer = ok.train(stored.folder / "config.json", stored.folder, steps=steps, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(2), stored.logs)
    assert len(longer.logs) == 4 and ("buffer_levels" in longer.logs) == replays
    assert (longer.config.teacher, longer.config.ppo) == (stored.config.teacher, stored.config.ppo)
    with pytest.raises(ok.KitError, match=r"holds another run.* train its config\.json"):
        train(stored.folder, small | {"teacher.entropy": 0.7}, curriculum="paired")


def test_a_run_with_a_users_settings_opens_without_its_code_and_goes_on_with_it(
    tmp_path, own_names, capsys
):
    folder = shutil.copytree(STORED / "format-6/run", tmp_path / "run")
    stored = ok.load_run(folder)
    assert (stored.config.power.exponent, stored.policy.card.sharp["factor"]) == (3, 5)
    with pytest.raises(ok.KitError, match="Unknown network 'sharp'"):
        ok.load_policy(folder)
    ok.import_code(STORED / "format-6/mine.py")
    (expected,) = json.loads((STORED / "format-6/outputs.json").read_text()).values()
    assert outputs(ok.load_policy(folder)) == pytest.approx(expected, abs=1e-4)
    assert outputs(stored.policy) == pytest.approx(expected, abs=1e-4)
    episode = ok.load_episode(STORED / "format-6/episode.safetensors")  # Of its own format 5.
    assert len(episode.states) == 21 and episode.players[0].card.sharp.factor == 5
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(2), stored.logs)
    assert longer.logs["tag"].tolist() == [7, 7, 7]
    notes = capsys.readouterr().err
    assert "Edits to its network 'sharp' go unseen" in notes and "its code go unseen" in notes
    assert all(digest.startswith("ast-") for digest in ok.load_run(folder).hashes.values())


def test_a_sweep_over_a_renamed_key_goes_on_in_its_folders(tmp_path):
    out = shutil.copytree(STORED / "format-5/sweep", tmp_path / "sweep")
    small = TINY | {"network.hidden": [2], "keep_checkpoints": 1}
    groups, _ = expand("quick", out, small, {"ppo.entropy_anneal": [0.25, 0.5]})
    (begun, old), (fresh, new) = ((g.jobs[0].config, g.jobs[0].path) for g in groups)
    assert (old.name, new.name) == ("ppo.entropy_fade=0.25", "ppo.entropy_fade=0.5")
    assert (begun.anneal_steps, begun.ppo.entropy_anneal, fresh.anneal_steps) == (80, 0.25, 320)


def test_a_labs_policy_opens_in_a_program_that_imports_no_lab():
    code = "import sys, ocued_kit as ok; print([ok.load_policy(p).card.view for p in sys.argv[1:]])"
    files = [FORMAT_4 / name for name in ("run", "mat.safetensors", "idrl.safetensors")]
    shown = subprocess.check_output([sys.executable, "-c", code, *files], text=True)
    assert shown == "['route-and-subgoal', 'route', 'route']\n"


def test_a_population_a_run_and_an_episode_of_format_3_open_whole(tmp_path):
    population = ok.load_population(FORMAT_3 / "population")
    assert [member.meta.skill for member in population.members.values()] == ["low", "mid", "high"]
    assert population.specialist.meta.seed == 1 and list(population.home) == ["mine"]
    folder = shutil.copytree(FORMAT_3 / "run", tmp_path / "run")
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(2), ok.load_run(FORMAT_3 / "run").logs)
    assert len(longer.logs) == 3 and longer.config.pairing.joint
    episode = ok.load_episode(FORMAT_3 / "episode.safetensors")
    assert len(episode.states) == 21 and episode.players[1].card.compact


def test_a_run_and_an_episode_of_format_2_open_whole(tmp_path):
    folder = shutil.copytree(FORMAT_2 / "run", tmp_path / "run")
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(2), ok.load_run(FORMAT_2 / "run").logs)
    assert len(longer.logs) == 3 and longer.config.ppo.optimiser == "muon"
    episode = ok.load_episode(FORMAT_2 / "episode.safetensors")
    assert len(episode.states) == 21 and episode.players[0].card.network.layer_norm


def test_a_stored_run_opens_whole_and_can_be_extended(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    stored = ok.load_run(folder)
    assert stored.finished and stored.logs["steps_learned"].tolist() == [80, 160]
    assert kitchen.Level.from_text(stored.config.levels[0]).chefs.tolist() == [[1, 3], [1, 1]]
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs[stored.logs.columns].head(2), stored.logs)
    assert longer.policy.card.steps == 240


@pytest.mark.parametrize("curriculum", ["accel", "population-paired", "sfl"])
def test_a_stored_buffer_teacher_or_shortlist_is_taken_up_again(curriculum, tmp_path):
    folder = shutil.copytree(FORMAT_1 / curriculum, tmp_path / "run")
    stored = ok.load_run(folder)
    assert stored.snapshots["steps_learned"].tolist() == [80] * 4 + [160] * 4
    assert all(kitchen.Level.from_text(text).size == (6, 9) for text in stored.snapshots["level"])
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(len(stored.logs)), stored.logs)
    pd.testing.assert_frame_equal(longer.snapshots.head(8), stored.snapshots)
    assert longer.policy.card.steps == 240


def test_a_stored_episode_opens_whole_and_follows_the_rules():
    episode = ok.load_episode(FORMAT_1 / "episode.safetensors")
    policy, partner = episode.players
    assert same(policy.params, ok.load_policy(FORMAT_1 / "run").params) and partner == "scripted"
    assert episode.actions[:4].tolist() == [[3, 2], [0, 5], [2, 3], [0, 4]]
    assert len(episode.states) == 21 and episode.states[-1].position.tolist() == [[2, 1], [1, 2]]
    for (before, after), actions in zip(pairwise(episode.states), episode.actions, strict=True):
        assert same(episode.env.step(KEY, before, actions)[0], after)


def test_a_stored_set_of_games_opens_whole_as_actions_and_as_a_table():
    games = ok.load_games(STORED / "games-1/games.safetensors")
    table = pd.read_csv(STORED / "games-1/games.csv", dtype={"pair": str}, keep_default_na=False)
    assert games.credit == "A sample." and games.summary()["steps"].tolist() == [100, 20]
    assert table["soups"].sum() > 0 and table["player_1"].iloc[-1] == "scripted"
    for stored in (games, ok.load_games(STORED / "games-1/games.csv")):
        pd.testing.assert_frame_equal(stored.frame()[table.columns], table)


@pytest.mark.parametrize(
    ("run", "version", "moved"),
    [
        ("format-1/accel", 1, {"buffer/scores": "extra/scores"}),
        ("format-1/sfl", 1, {"buffer/rounds": "extra/rounds"}),
        (
            "format-5/paired",
            1,
            {
                "teacher/optimiser/1/mu/actor_head/bias": "extra/0/optimiser/mu/actor_head/bias",
                "antagonist/player/params/actor_head/bias": "extra/1/player/params/actor_head/bias",
                "student/optimiser/1/count": "student/optimiser/count",
                "buffer/scores": "buffer/scores",
            },
        ),
        ("checkpoint-2/paired", 2, {}),
        ("checkpoint-2/paired-chooser", 2, {}),
    ],
)
def test_a_stored_checkpoint_is_taken_up_with_every_array(run, version, moved, tmp_path):
    folder = shutil.copytree(STORED / run, tmp_path / "run")
    path = max(folder.glob("checkpoints/*"))
    _, old = tensor_file.load(path, "checkpoint", version)
    logs = ok.train(folder / "config.json", folder, progress=False).logs  # It only saves again.
    _, new = tensor_file.load(path, "checkpoint", 2)
    assert sorted(x.tobytes() for x in new.values()) == sorted(x.tobytes() for x in old.values())
    assert all(same(new[name], old[before]) for name, before in moved.items())
    assert version == 1 or same(new, old)
    assert "paired" not in run or logs["antagonist_return"].count() == 2


def test_a_users_buffer_that_was_stored_as_the_kits_is_found_in_extra():
    assert migrations.checkpoint({"buffer/scores": 1})["extra/scores"] == 1
    assert migrations.checkpoint({"extra/tasks/traits/lots": 1})["buffer/tasks/traits/mask_draws"]
    assert migrations.checkpoint({"buffer/scores": 1, "extra/scores": 2})["extra/scores"] == 2
