import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import pandas as pd
import pytest
import toy
from helpers import ROUND, TINY, contents, same, train

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import unstack
from ocued_kit.experiment import engine, history
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners import DomainRandomisation


def assert_same_run(first, second):
    assert same(first.policy.params, second.policy.params)
    pd.testing.assert_frame_equal(first.logs, second.logs, check_exact=True)
    pd.testing.assert_frame_equal(first.snapshots, second.snapshots, check_exact=True)


def test_a_run_opens_as_it_was_returned(tiny_run):
    names = {path.name for path in tiny_run.folder.iterdir()} - {".lock"}
    assert names == {"config.json", "logs.csv", "levels.csv", "policy.safetensors", "checkpoints"}
    assert len(list((tiny_run.folder / "checkpoints").iterdir())) == 2
    loaded = ok.load_run(tiny_run.folder)
    assert_same_run(loaded, tiny_run)
    assert loaded.config == tiny_run.config and loaded.finished


def test_no_folder_means_nothing_is_kept(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_same_run(train(), tiny_run)
    assert not list(tmp_path.iterdir())


def test_steps_are_counted_once_for_both_agents():
    calls = []

    @ok.register_env("counted")
    class Counted(toy.Cue):
        def step(self, key, state, actions):
            jax.debug.callback(calls.append, actions)
            return super().step(key, state, actions)

    logs = toy.train(settings={"env.name": "counted"}, steps=60).logs
    jax.effects_barrier()
    assert logs["steps_played"].tolist() == logs["steps_learned"].tolist() == [18, 36, 54, 72]
    assert len(calls) == 72


def test_evaluation_is_logged_at_intervals_and_changes_nothing(tiny_run):
    run = train(settings={"evaluate_every": 3 * ROUND})
    assert same(run.policy.params, tiny_run.policy.params)
    for column in ("validation_return", "validation_solved", "test_return", "test_solved"):
        assert run.logs[column].notna().tolist() == [False, False, True, True]


def test_checkpoints_follow_their_settings(tmp_path):
    toy.train(tmp_path, {"checkpoint_every": 36, "keep_checkpoints": 3}, steps=7 * 18)
    assert [path.stem[-1] for path in sorted(tmp_path.glob("checkpoints/*"))] == ["4", "6", "7"]


def test_a_run_in_chunks_equals_one_run(tmp_path):
    settings = {"anneal_steps": 40, "network.memory": "gru"}
    for steps in (18, 18, 54, 90):
        chunked = toy.train(tmp_path, settings, steps=steps)
    assert_same_run(chunked, toy.train(None, settings, steps=90))


def test_extending_keeps_the_schedule_that_the_run_began_with(tmp_path):
    toy.train(tmp_path, steps=36)
    assert_same_run(toy.train(tmp_path, steps=72), toy.train(None, {"anneal_steps": 36}, steps=72))


@pytest.mark.always
def test_a_run_killed_at_any_write_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    settings, replace, snapshots = {"checkpoint_every": 36}, Path.replace, []

    def snapshot_then_replace(partial, path):
        snapshots.append(shutil.copytree(tmp_path / "whole", tmp_path / str(len(snapshots))))
        return replace(partial, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_then_replace)
        whole = toy.train(tmp_path / "whole", settings)
    assert len(snapshots) >= 10
    for folder in snapshots:
        toy.train(folder, settings)
        assert_same_run(ok.load_run(folder), whole)


def test_a_process_that_is_killed_frees_its_folder_and_resumes_exactly(tmp_path):
    settings = {"steps": 150 * ROUND, "checkpoint_every": 7 * ROUND}
    command = [sys.executable, "-m", "ocued_kit", "train", "quick", "--out", str(tmp_path)]
    command += [f"--set={key}={value}" for key, value in (TINY | settings).items()]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not list(tmp_path.glob("checkpoints/round-*[1-9].safetensors")):
                assert process.poll() is None
                time.sleep(0.002)
            os.kill(process.pid, signal.SIGSTOP)
            before = contents(tmp_path)
            with pytest.raises(ok.KitError, match="holds a run in progress"):
                train(tmp_path, settings)
            assert contents(tmp_path) == before
        finally:
            process.kill()
    assert not ok.load_run(tmp_path).finished
    assert_same_run(train(tmp_path, settings), train(None, settings))


def test_an_interrupt_stops_the_program_and_leaves_a_usable_run(tmp_path, monkeypatch):
    row = history._row

    def interrupt_round_3(last, *rest):
        if last["round"] == 2:
            raise KeyboardInterrupt
        return row(last, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(history, "_row", interrupt_round_3)
        patch.setattr(engine, "SECONDS", 0)  # A round in each dispatch.
        patch.setitem(sys.modules, "ipykernel", None)  # A notebook must stop too.
        with pytest.raises(KeyboardInterrupt, match=r"36 of 72 steps.* It is saved"):
            toy.train(tmp_path)
        with pytest.raises(KeyboardInterrupt, match="no folder") as interrupt:
            toy.train()
    assert [run.policy.card.steps for run in interrupt.value.runs] == [36]
    stopped = ok.load_run(tmp_path)
    assert not stopped.finished and len(stopped.logs) == 2
    assert len(ok.evaluate(stopped.policy, jnp.arange(2), episodes=1)) == 2
    assert_same_run(toy.train(tmp_path), toy.train())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": 1}, "another run, with seed=0, not 1"),
        ({"settings": {"ppo.epochs": 1}}, "ppo.epochs=2, not 1"),
        ({"levels": "rooms-0"}, "other levels"),
        ({"steps": ROUND}, "with more steps"),
    ],
)
def test_another_run_is_never_overwritten(arguments, message, tiny_run):
    before = contents(tiny_run.folder)
    with pytest.raises(ok.KitError, match=message):
        train(tiny_run.folder, **arguments)
    assert contents(tiny_run.folder) == before


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "logs.csv").write_text("mine")
    with pytest.raises(ok.KitError, match=r"holds logs\.csv and is not a run"):
        train(tmp_path)
    with pytest.raises(ok.KitError, match="is a file"):
        train(tmp_path / "logs.csv")
    assert contents(tmp_path) == {tmp_path / "logs.csv": b"mine"}


@pytest.mark.parametrize("lost", [["checkpoints"], ["checkpoints", "logs.csv"]])
def test_a_run_that_has_lost_its_checkpoints_is_refused_and_left_as_it_is(lost, tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run.folder, tmp_path / "run", ignore=lambda *_: lost)
    before = contents(folder)
    with pytest.raises(ok.KitError, match="without its checkpoints"):
        train(folder, steps=9 * ROUND)
    assert contents(folder) == before


def test_a_damaged_checkpoint_is_named_and_the_one_before_takes_over(tmp_path):
    whole = toy.train(tmp_path, {"checkpoint_every": 18})
    last = max(tmp_path.glob("checkpoints/*"))
    last.write_bytes(last.read_bytes()[:-9])
    with pytest.raises(ok.KitError, match=f"{last.name}: The file is damaged.*Delete it"):
        toy.train(tmp_path)
    last.unlink()
    assert_same_run(toy.train(tmp_path), whole)


@pytest.mark.parametrize("text", ["", "round;loss\n1;2\n", "round,loss\n1,2\n"])
def test_damaged_logs_are_named(text, tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run.folder, tmp_path / "run")
    (folder / "logs.csv").write_text(text)
    with pytest.raises(ok.KitError, match=r"logs\.csv (is damaged|cannot be read)"):
        ok.load_run(folder)


def test_a_nan_stops_the_run_and_keeps_the_last_good_round(tmp_path):
    @ok.register_curriculum("poisoned")
    class Poisoned(DomainRandomisation):
        def learn(self, key, student, rollout):
            reward = rollout.outcome.reward + jnp.where(student.steps >= 36, jnp.nan, 0)
            outcome = rollout.outcome.replace(reward=reward)
            return super().learn(key, student, rollout.replace(outcome=outcome))

    with pytest.raises(ok.KitError, match=r"NaN or infinite in round 3.*last good checkpoint"):
        toy.train(tmp_path, curriculum="poisoned")
    assert_same_run(ok.load_run(tmp_path), toy.train(None, {"anneal_steps": 72}, steps=36))


def test_each_seed_gets_a_folder_and_equals_a_run_of_its_own(tmp_path):
    runs = toy.train(tmp_path, seeds=[4, 7])
    assert [run.folder.name for run in runs] == ["seed-4", "seed-7"]
    assert_same_run(runs[1], toy.train(seed=7))
    assert ok.compare(tmp_path, jnp.arange(2))["seeds"].tolist() == [2]


def test_a_run_starts_from_a_policy_and_keeps_its_own_copy_of_it(tmp_path):
    start = toy.train(settings={"network.memory": "gru"}).policy
    start.save(tmp_path / "start.safetensors")
    settings = {"ppo.learning_rate": 1e-30}
    run = toy.train(tmp_path / "run", settings, init=tmp_path / "start.safetensors", seed=9)
    assert run.config.network.memory == "gru" and same(run.policy.params, start.params)
    (tmp_path / "start.safetensors").unlink()
    assert_same_run(ok.train(run.folder / "config.json", progress=False), run)
    with pytest.raises(ok.KitError, match="other init"):
        toy.train(run.folder, settings, init=toy.train(init=start).policy, seed=9)
    with pytest.raises(ok.KitError, match=r"has network\.memory='gru', so not 'lstm'"):
        toy.train(settings={"network.memory": "lstm"}, init=start)


def test_given_levels_stand_in_for_the_generator_and_test_kitchens_mark_the_policy():
    plan = make_plan("quick", {"levels": ["rooms-0", kitchen.load_level("paper-0")]})
    drawn = set(unstack(plan.runner(1).new_levels(jax.random.key(0))))
    assert drawn == {kitchen.load_level("rooms-0"), kitchen.load_level("paper-0")}
    assert not plan.card.saw_test_levels
    assert make_plan("quick", {"levels": "Overcooked-CoordRing5_5"}).card.saw_test_levels


def test_the_progress_bar_shows_return_and_time_left_on_standard_error(capsys):
    ok.train("quick", settings=toy.SETTINGS)
    printed = capsys.readouterr()
    assert printed.out == "" and "return " in printed.err and "<00:00" in printed.err
