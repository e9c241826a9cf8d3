"""One run on several devices. JAX fixes its devices as it starts, so these need new processes."""

import json
import os
import socket
import subprocess
import sys

import jax
import ladder
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, ROUND, TINY, train

import ocued_kit as ok

ON_CPU = {"JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """What sharded.py prints, and under "runs" the folder of its runs."""
    out, three = tmp_path_factory.mktemp("sharded"), {"JAX_NUM_CPU_DEVICES": "3"}
    settings = {"steps": ladder.ROUND, "anneal_steps": 2 * ladder.ROUND}
    ladder.train("accel", settings, out / "begun on one")
    command = [sys.executable, ROOT / "tests/sharded.py", out]
    return json.loads(subprocess.check_output(command, env=ON_CPU | os.environ | three)) | {
        "runs": out
    }


def gap(first, second):
    first, second = ok.load_run(first), ok.load_run(second)
    both = (first.policy.params, second.policy.params)
    weights = jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), *both))
    assert first.logs.isna().equals(second.logs.isna())
    return max(*weights, (first.logs - second.logs).abs().max().max())


@pytest.mark.parametrize("curriculum", ladder.CURRICULA)
def test_three_devices_match_one_within_rounding(curriculum, found):
    alone = ladder.train(curriculum, {"steps": 2 * ladder.ROUND})
    assert gap(alone, found["runs"] / curriculum) < 1e-4


def test_each_of_three_devices_does_about_a_third_of_the_arithmetic(found):
    assert found["share"] < 0.4


def test_a_sharded_run_resumes_exactly_and_takes_up_a_run_of_one_device(found):
    runs = found["runs"]
    assert gap(runs / "resumed", runs / "accel") == 0
    assert gap(runs / "begun on one", runs / "accel") < 1e-4


def test_envs_that_the_devices_cannot_share_are_refused(found):
    assert "divisible by ppo.minibatches (2) times devices (3)" in found["uneven"]


WITH_A_CALLBACK = """
import contextlib, sys, ocued_kit.cli
ocued_kit.log_to_wandb = lambda _: contextlib.nullcontext(lambda *_: print("row", file=sys.stderr))
sys.argv += ["--wandb", "project"]
ocued_kit.cli.main()
"""


def on_two_processes(folders, steps, program=("-m", "ocued_kit")):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = TINY | {"steps": steps, "anneal_steps": 2 * ROUND}
    command = [sys.executable, *program, "train", "quick", "--coordinator", address]
    command += ["--processes", "2", *(f"--set={key}={value}" for key, value in settings.items())]
    options = {"env": os.environ | ON_CPU, "stderr": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([*command, "--process", str(index), "--out", folder], **options)
        for index, folder in enumerate(folders)
    ]
    try:
        return [(each.communicate(timeout=200)[1], each.returncode) for each in processes]
    finally:
        for each in processes:
            each.kill()


def test_two_processes_match_one_device_and_resume(tmp_path):
    apart = [tmp_path / "run", tmp_path / "elsewhere"]
    assert [code for _, code in on_two_processes(apart, ROUND)] == [0, 0]
    assert len(ok.load_run(apart[0]).logs) == 1 and not apart[1].exists()
    for message, code in on_two_processes(apart, 2 * ROUND):
        assert code == 1 and "must all see the same folder" in message
    ended = on_two_processes([apart[0]] * 2, 2 * ROUND, ("-c", WITH_A_CALLBACK))
    assert [(said.count("row\n"), code) for said, code in ended] == [(1, 0), (0, 0)]

    shared, alone = ok.load_run(apart[0]), train(steps=2 * ROUND)
    assert shared.config.devices == "all"
    pd.testing.assert_frame_equal(shared.logs, alone.logs, atol=1e-4)
    close = jax.tree.map(
        lambda a, b: np.allclose(a, b, atol=1e-4), shared.policy.params, alone.policy.params
    )
    assert jax.tree.all(close)
