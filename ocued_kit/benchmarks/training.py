"""What training costs, and how that grows. A whole run is timed in a process of its own."""

import math
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ocued_kit.lazy_pandas as pd
from ocued_kit.benchmarks import buffer, steps
from ocued_kit.benchmarks.measuring import GIGABYTES_PER_UNIT, a_round, median_seconds
from ocued_kit.envs import kitchen
from ocued_kit.errors import KitError
from ocued_kit.experiment.folder import load_run

# A child starts with its parent's peak memory, so a small process stands between the two.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
LOGGED = ["steps_learned", "train_return", "validation_return", "test_return"]
ENVS, BUFFER, RUN_STEPS = 128, 4_000, 1_024_000  # The sizes that are compared with ten times more.


def training_times() -> "pd.DataFrame":
    """Two rows for each of the presets `quick` and `local`."""
    return pd.DataFrame(cold_and_warm("quick") + cold_and_warm("local"))


def ten_times_the_work() -> "pd.DataFrame":
    """A row for each kind of work, at one size and at ten times that size."""
    env = kitchen.Kitchen()
    game = steps.ours(env, kitchen.load_level("counter_circuit"), kitchen.GridView())
    jobs: dict[tuple[str, int], Any] = {
        ("grid steps, by envs", ENVS): lambda envs: steps.episode(env, game, envs),
        ("a round of quick, by envs", ENVS): lambda envs: a_round("quick", envs=envs),
        ("the buffer, by levels", BUFFER): lambda levels: buffer.job("ocued-kit", levels),
    }
    rows = [
        [work, size, *median_seconds([job(size), job(10 * size)], 5), None, None]
        for (work, size), job in jobs.items()
    ]
    runs = []
    for count in (RUN_STEPS, 10 * RUN_STEPS):
        with tempfile.TemporaryDirectory() as cache:
            runs.append(train(cache, "quick", f"--steps={count}"))
    measured = [run[what] for what in ("seconds", "gigabytes") for run in runs]
    rows.append(["a run of quick, by steps", RUN_STEPS, *measured])
    columns = ["work", "size", "seconds", "seconds_at_10x", "gigabytes", "gigabytes_at_10x"]
    table = pd.DataFrame(rows, columns=columns)
    table.insert(4, "times_as_long", table["seconds_at_10x"] / table["seconds"])
    return table


def cold_and_warm(preset: str | Path, *options: str) -> list[dict[str, Any]]:
    """Time a run twice: with an empty compilation cache, and with the cache of the first run."""
    with tempfile.TemporaryDirectory() as cache:
        return [
            {"preset": Path(preset).stem, "cached": cached} | train(cache, str(preset), *options)
            for cached in (False, True)
        ]


def train(cache: str, *arguments: str) -> dict[str, float]:
    """The seconds and gigabytes that `ocued train` takes, and the last values in its log."""
    with tempfile.TemporaryDirectory() as folder:
        taken, _ = timed(cache, "-m", "ocued_kit", "train", *arguments, "--out", folder)
        return taken | load_run(folder).logs.iloc[-1].reindex(LOGGED).to_dict()


def timed(cache: str, *arguments: str) -> tuple[dict[str, float], list[str]]:
    """The seconds and gigabytes that Python takes with these arguments, and the words it prints."""
    # This process may hold a GPU too, so the other must take only the memory that it needs.
    own = {"JAX_COMPILATION_CACHE_DIR": cache, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    launcher = [sys.executable, "-c", LAUNCHER] if find_spec("resource") else []  # Not on Windows.
    began, command = time.perf_counter(), [*launcher, sys.executable, *arguments]
    ended = subprocess.run(command, env=os.environ | own, capture_output=True, text=True)
    taken, words = time.perf_counter() - began, ended.stdout.split()
    if ended.returncode:
        raise KitError(f"The run to be timed failed: {ended.stderr[-500:]}")
    peak = GIGABYTES_PER_UNIT * int(words.pop()) if launcher else math.nan
    return {"seconds": taken, "gigabytes": peak}, words
