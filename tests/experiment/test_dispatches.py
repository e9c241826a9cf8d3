"""Many rounds in one call of the device."""

import time

import jax
import jax.numpy as jnp
import ladder
import pandas as pd
import pytest
import toy
from helpers import COMPILED, same
from safetensors.numpy import load_file

import ocued_kit as ok
from ocued_kit.experiment import engine
from ocued_kit.runners import DomainRandomisation


@pytest.fixture
def calls(monkeypatch):
    """For each dispatch: the rounds that it played, and whether its input was written over."""
    found, start, finish = [], engine.Engine.start, engine.Engine.finish

    def started(self, stops):
        self.given = jax.tree.leaves(self._states[0].student)
        COMPILED.clear()
        start(self, stops)

    def finished(self):
        chunks = finish(self)
        found.append((len(chunks[0].metrics["round"]), all(x.is_deleted() for x in self.given)))
        assert "jit(play)" not in COMPILED, "A dispatch compiled a program of its own."
        return chunks

    monkeypatch.setattr(engine.Engine, "start", started)
    monkeypatch.setattr(engine.Engine, "finish", finished)
    monkeypatch.setattr(engine, "SECONDS", 1e6)
    return found


@pytest.mark.parametrize("curriculum", ["accel", "paired"])
def test_a_run_does_not_depend_on_how_its_rounds_are_grouped(
    curriculum, calls, tmp_path, monkeypatch
):
    settings = {"steps": 20 * ladder.ROUND, "checkpoint_every": 7 * ladder.ROUND}
    settings |= {"archive_every": 10 * ladder.ROUND, "snapshot_every": 3 * ladder.ROUND}
    grouped = ladder.train(curriculum, settings, tmp_path / "grouped")
    sizes, donated = zip(*calls, strict=True)
    assert all(donated) and max(sizes) >= 6 and sum(sizes) == len(grouped.logs)
    calls.clear()
    monkeypatch.setattr(engine, "SECONDS", 0)
    single = ladder.train(curriculum, settings, tmp_path / "single")
    assert calls == [(1, True)] * len(single.logs)

    pd.testing.assert_frame_equal(grouped.logs, single.logs, check_exact=True)
    pd.testing.assert_frame_equal(grouped.snapshots, single.snapshots, check_exact=True)
    files = [sorted(run.folder.glob("*/*.safetensors")) for run in (grouped, single)]
    assert len(files[0]) == 4
    for ours, theirs in zip(*files, strict=True):
        assert ours.name == theirs.name and same(load_file(ours), load_file(theirs))


def test_the_device_plays_from_one_evaluation_to_the_next_in_one_dispatch(calls, monkeypatch):
    monkeypatch.setattr(ok.experiment.loop, "monitor", lambda _: lambda policy: {"seen": 1})
    logs = toy.train(settings={"evaluate_every": 15 * 18}, steps=50 * 18).logs
    assert [rounds for rounds, _ in calls] == [1, 2, 4, 8, 15, 15, 5]
    assert logs.dropna(subset="seen")["round"].tolist() == [15, 30, 45, 50]


def test_a_nan_inside_a_dispatch_is_found_and_the_round_before_it_is_kept(calls, tmp_path):
    @ok.register_curriculum("spoilt-later")
    class Spoilt(DomainRandomisation):
        def learn(self, key, student, rollout):
            reward = rollout.outcome.reward + jnp.where(student.steps >= 11 * 18, jnp.nan, 0)
            outcome = rollout.outcome.replace(reward=reward)
            return super().learn(key, student, rollout.replace(outcome=outcome))

    with pytest.raises(ok.KitError, match="NaN or infinite in round 12 "):
        toy.train(tmp_path, curriculum="spoilt-later", steps=40 * 18)
    kept, sound = ok.load_run(tmp_path), toy.train(None, {"anneal_steps": 40 * 18}, steps=11 * 18)
    assert calls[3][0] == 8 and len(kept.logs) == 11
    assert same(kept.policy.params, sound.policy.params)


def test_a_run_that_is_stopped_does_not_wait_for_the_seeds_that_are_still_in_line(monkeypatch):
    trimmed, played = engine._trimmed, []

    def slowly(*result):
        played.append(1)
        time.sleep(0.2 * (len(played) > 6))
        return trimmed(*result)

    def stop(config, row):
        raise KeyboardInterrupt

    monkeypatch.setattr(engine, "THREADS", 1)
    monkeypatch.setattr(engine, "_trimmed", slowly)
    with pytest.raises(KeyboardInterrupt):
        toy.train(seeds=6, callback=stop)
    assert 6 <= len(played) < 12
