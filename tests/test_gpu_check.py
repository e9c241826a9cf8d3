import json
import sys

import gpu_memory
import jax
import numpy as np
import pytest

from ocued_kit import cli
from ocued_kit.benchmarks import gpu_check, recorded
from ocued_kit.experiment.plan import make_plan
from ocued_kit.labs import toy


def test_the_recording_is_made_by_a_replay_that_gives_the_originals_traces(shared):
    """Ten games have the recording's shape, so this is the very program that replays it."""
    traces = dict(np.load(shared / "kitchen_traces.npz"))
    picked = np.argsort(-traces["reward"].sum(1))[:10]
    games = [
        {
            "level": str(traces["level"][game]),
            "facing": traces["facing"][game],
            "actions": ["".join(map(str, own)) for own in traces["actions"][game].T],
        }
        for game in picked
    ]
    theirs = [traces["obs"][:, 1:], traces["reward"], traces["shaped"], traces["done"]]
    ours = recorded.replay("kitchen", games)["rules"]
    assert recorded.checksum(ours) == recorded.checksum([part[picked] for part in theirs])
    assert recorded.differences() == []


def test_one_wrong_number_in_a_view_is_a_difference(monkeypatch, tmp_path):
    games = json.loads(recorded.RECORDING.read_text())["maze"]
    played = recorded.replay("maze", games)
    assert played["rules"][1].any()  # The recording holds rewards too.
    played["ahead view"]["cells"] = cells = played["ahead view"]["cells"].copy()
    cells[2, 100, 0, 0, 0, 0] ^= True
    (tmp_path / "maze.json").write_text(json.dumps({"maze": games}))
    monkeypatch.setattr(recorded, "RECORDING", tmp_path / "maze.json")
    monkeypatch.setattr(recorded, "replay", lambda *_: played)
    assert recorded.differences() == [
        "Game 2 in the maze differs from the recording in its ahead view."
    ]


@pytest.fixture
def check(monkeypatch, capsys):
    def run(*options):
        monkeypatch.setattr(sys, "argv", ["ocued", "bench", "--gpu-check", *options])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        jax.config.update("jax_enable_compilation_cache", True)  # `bench` turns it off.
        return ended.value.code, capsys.readouterr().out

    monkeypatch.setattr(recorded, "differences", list)
    monkeypatch.setattr(gpu_check, "ROUNDS", {"dr": 2})
    return run


def test_a_chef_that_has_not_learned_fails_the_check(check, monkeypatch):
    tiny = toy.SETTINGS | {"envs": 4, "env.time_limit": 20, "rollout_steps": 20}
    monkeypatch.setattr(gpu_check, "make_plan", lambda name, own: make_plan(name, tiny | own))
    status, printed = check("--json")
    report = json.loads(printed)
    assert status == 1 and not report["passed"] and report["machine"]["jax"] == jax.__version__
    assert report["faults"] == ["dr did not learn: its return is below 20."]
    (row,) = report["training"]
    assert row["learned_per_second"] * row["seconds"] == pytest.approx(160, rel=1e-3)
    assert row["finite"] and 0 < row["planned_gigabytes"] < 0.01


@pytest.mark.parametrize(
    ("differences", "finite", "verdict"),
    [([], True, "PASSED"), (["A game differs."], True, "differs.\nFAILED"), ([], False, "NaN")],
)
def test_the_verdict_needs_the_rules_and_the_weights(
    check, monkeypatch, differences, finite, verdict
):
    monkeypatch.setattr(recorded, "differences", lambda: differences)
    monkeypatch.setattr(gpu_check, "_compiled", lambda *_: ())
    monkeypatch.setattr(gpu_check, "_trained", lambda: {"finite": finite, "test_return": 20})
    status, printed = check()
    assert verdict in printed and status == (verdict != "PASSED")
    assert "runs alone" in check("--maze")[0]


def test_three_seeds_of_the_heaviest_run_leave_a_quarter_of_a_t4():
    assert 3 < gpu_memory.gigabytes("baseline_p_accel_softmoe_lstm:parallel-accel") <= 0.75 * 15
