"""Seeds together, sweeps and callbacks."""

import jax
import jax.numpy as jnp
import ladder
import pandas as pd
import pytest
import toy
from helpers import KEY, contents

import ocued_kit as ok
from ocued_kit.experiment import engine, grouping, sweep
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning.parallel import only_if
from ocued_kit.runners import DomainRandomisation


@pytest.mark.parametrize("curriculum", ["accel", "parallel-plr", "paired", "sfl"])
def test_seeds_side_by_side_as_on_a_gpu_match_runs_of_their_own(curriculum, monkeypatch):
    settings = ladder.settings(curriculum, {"steps": 3 * ladder.ROUND})
    apart = ok.train("quick", seeds=3, settings=settings, progress=False)
    monkeypatch.setattr(engine, "batches_seeds", lambda: True)
    together = ok.train("quick", seeds=3, settings=settings, progress=False)
    assert not together[0].logs.equals(together[1].logs)
    assert curriculum != "accel" or len({len(run.logs) for run in together}) > 1
    for first, second in zip(apart, together, strict=True):
        pd.testing.assert_frame_equal(first.logs, second.logs, atol=1e-4)


def test_work_that_no_seed_needs_is_skipped():
    done = []

    def work():
        jax.debug.callback(lambda: done.append(1))
        return jnp.int32(7)

    run = jax.jit(jax.vmap(lambda flag: only_if(flag, work, jnp.int32(0))))
    assert run(jnp.array([False, False])).tolist() == [0, 0] and not done
    assert run(jnp.array([False, True])).tolist() == [0, 7] and done


def test_seeds_share_one_trace_and_a_sweep_skips_what_is_finished(tmp_path):
    traces, rounds = [], []

    @ok.register_curriculum("traced")
    class Traced(DomainRandomisation):
        def update(self, state, note=traces.append):
            note(self.player.network.settings.value_heads)
            return super().update(state)

    def train(heads, seeds):
        def callback(config, row):
            rounds.append((config.network.value_heads, config.seed))

        del traces[:], rounds[:]
        grid = {"network.value_heads": heads}
        return toy.train(tmp_path, curriculum="traced", sweep=grid, seeds=seeds, callback=callback)

    runs = train([1], seeds=2)
    assert traces == [1] and rounds == [(1, 0), (1, 1)] * 4
    assert [run.folder for run in runs] == [
        tmp_path / f"network.value_heads=1/seed-{n}" for n in (0, 1)
    ]
    before = [run.logs for run in runs]
    runs = train([1, 2], seeds=2)
    assert traces == [2] and set(rounds) == {(2, 0), (2, 1)}
    assert len(runs) == 4 and all(map(pd.DataFrame.equals, before, [run.logs for run in runs]))
    assert len(train([1, 2], seeds=3)) == 6 and set(rounds) == {(1, 2), (2, 2)}
    table = ok.compare(tmp_path, jnp.arange(2), episodes=1)
    assert table["seeds"].to_dict() == {
        "traced, network.value_heads=1": 3,
        "traced, network.value_heads=2": 3,
    }


def test_a_seed_added_to_an_extended_run_keeps_its_own_pace_of_annealing(tmp_path):
    toy.train(tmp_path, seeds=[1], steps=36)
    runs = toy.train(tmp_path, seeds=[0, 1], steps=72)
    assert [(run.config.anneal_steps, len(run.logs)) for run in runs] == [(72, 4), (36, 4)]


def folders(source, changes, out):
    groups = sweep.expand(source, out, changes)[0]
    return [str(job.path.relative_to(out)) for group in groups for job in group.jobs]


def test_a_file_may_sweep_and_no_value_leads_a_folder_astray(tmp_path):
    (tmp_path / "room.txt").write_text("WWPWW\nOA AO\nWBXWW")
    path = tmp_path / "mine.toml"
    path.write_text('[sweep]\nnetwork.hidden = [[8], [8, 4]]\nlevels = ["rooms-0", "./room.txt"]')
    assert folders(path, {}, tmp_path) == [
        f"levels={level},network.hidden={hidden}"
        for level in ("rooms-0", "#2")
        for hidden in ("8", "8x4")
    ]
    assert len(folders(path, {"network.hidden": [5]}, tmp_path)) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sweep": {"envs": [16, 17]}}, r"envs=17: envs \(17\) must be divisible"),
        ({"sweep": {"ppo.epoch": [1]}}, "Did you mean 'ppo.epochs'"),
        ({"sweep": {"curriculum": "dr"}}, "a list of values for curriculum"),
        ({"sweep": {"steps": [9, 9]}}, "would be the same"),
        ({"sweep": {"steps": [9]}, "steps": 9}, "both set and swept"),
        ({"seeds": [1, 1]}, "different numbers"),
        ({"seeds": 2, "sweep": {"seed": [4]}}, "either seed or seeds"),
        ({"settings": {"original.lr": 1}}, "change a JSON file of the original's"),
        ({"seeds": 10**9}, "1,000 runs at most"),
        ({"seeds": range(10**30)}, "1,000 runs at most"),
        ({"settings": {"network.hidden": range(10**30)}}, "1,000,000 items at most"),
        ({"settings": {"devices": 64}}, "devices is 64, but JAX finds"),
        ({"settings": {"devices": 0}}, "devices cannot be 0"),
    ],
)
def test_a_mistake_in_any_run_stops_the_whole_request_before_it_starts(
    arguments, message, tmp_path
):
    with pytest.raises(ok.KitError, match=message):
        ok.train("quick", tmp_path, **arguments)
    assert not contents(tmp_path)


def test_a_swept_table_changes_only_its_own_keys_and_keys_without_effect_are_named():
    changes = {"sweep.network": [{"hidden": [4]}, {"experts": 2}]}
    plans = [g.plan for g in sweep.expand("quick", None, changes)[0]]
    assert [plan.config.network.shared_trunk for plan in plans] == [True, True]
    assert not plans[0].notes and plans[1].notes[0].endswith("no such part: network.experts.")


def test_a_run_that_diverges_is_named_and_the_others_finish(tmp_path):
    with pytest.raises(ok.KitError, match=r"^ppo.learning_rate=1e\+30 seed 0: The loss turned NaN"):
        toy.train(tmp_path, sweep={"ppo.learning_rate": [1e30, 0.003]})
    assert ok.load_run(tmp_path / "ppo.learning_rate=0.003").finished
    (tmp_path / "ppo.learning_rate=plot.png").touch()
    assert len(grouping.grouped(tmp_path)) == 2
    for folder in (tmp_path, tmp_path / "ppo.learning_rate=0.003"):
        with pytest.raises(ok.KitError, match="another kind of request"):
            toy.train(folder, sweep={"ppo.clip": [1, 2]})


def test_an_interrupt_in_the_middle_of_saving_is_followed_by_a_whole_save(tmp_path, monkeypatch):
    save, saved = ok.Policy.save, []

    def interrupted_once(policy, path):
        saved.append(policy.card.steps)
        if len(saved) == 2:
            raise KeyboardInterrupt
        save(policy, path)

    monkeypatch.setattr(ok.Policy, "save", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        toy.train(tmp_path, {"checkpoint_every": 18})
    stopped = ok.load_run(tmp_path)
    assert saved == [0, 18, 18] and (len(stopped.logs), stopped.policy.card.steps) == (1, 18)
    assert toy.train(tmp_path).logs.equals(toy.train().logs)


def test_the_callback_gets_every_row_and_its_failure_loses_nothing(tmp_path):
    rows = []

    def callback(config, row):
        rows.append(dict(row))
        row.clear()
        if len(rows) == 3:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        toy.train(tmp_path, callback=callback)
    assert toy.train(tmp_path, callback=callback).logs.to_dict("records") == rows


def test_wandb_gets_a_run_for_each_seed_with_its_rows(tmp_path, monkeypatch):
    for folder in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{folder}", str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    with ok.log_to_wandb("course", mode="offline") as callback:
        runs = toy.train(seeds=2, callback=callback)
    stored = [path.read_bytes() for path in tmp_path.glob("wandb/offline-run-*/*.wandb")]
    assert len(stored) == 2
    for run in runs:
        (own,) = [text for text in stored if f"dr, seed {run.config.seed}".encode() in text]
        assert all(str(loss).encode() in own for loss in run.logs["loss"])


def test_the_gpu_preset_needs_well_under_a_t4s_memory():
    runner = make_plan("gpu", {"curriculum": "parallel-accel"}).runner(1)  # It plays the most.
    state = jax.eval_shape(runner.init, KEY)
    needs = jax.jit(runner.update).lower(state).compile().memory_analysis()
    assert runner.envs >= 1024
    assert needs.temp_size_in_bytes + 2 * needs.output_size_in_bytes < 5e9


def test_a_sweep_of_unequal_steps_says_so_before_it_trains(capsys):
    def note_at_first_round(settings):
        def stop(*_):
            raise StopIteration(capsys.readouterr().err)

        grid = {"curriculum": ["dr", "plr"]}
        with pytest.raises(StopIteration) as stopped:
            toy.train(settings=settings, sweep=grid, callback=stop)
        return stopped.value.value

    assert note_at_first_round({}) == ""
    said = note_at_first_round({"curricula.plr.steps": 180})
    assert "unequal steps (curriculum=dr: 72; curriculum=plr: 180)" in said
