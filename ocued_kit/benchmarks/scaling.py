"""What ten times the envs, steps or buffer costs."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import pandas as pd

from ocued_kit.benchmarks import buffer, steps, training
from ocued_kit.benchmarks.timing import median_seconds
from ocued_kit.envs import kitchen
from ocued_kit.experiment.plan import make_plan

ENVS, BUFFER, RUN_STEPS = 128, 4_000, 1_024_000  # The small size of each.


def scaling() -> pd.DataFrame:
    """A row for each kind of work, at a size and at ten times that size."""
    env, key = kitchen.Kitchen(), jax.random.key(0)
    game = steps.ours(env, kitchen.load_level("counter_circuit"), kitchen.GridView())

    def a_round(envs: int) -> partial[object]:
        runner = make_plan("quick", {"envs": envs}).runner(1)
        return partial(jax.jit(runner.update), jax.jit(runner.init)(key))

    kinds: dict[tuple[str, int], Callable[[int], Any]] = {
        ("grid steps, by envs", ENVS): partial(steps.episode, env, game),
        ("a round of quick, by envs", ENVS): a_round,
        ("the buffer, by levels", BUFFER): partial(buffer.job, "ocued-kit"),
    }
    rows = [
        [work, size, *median_seconds([job(size), job(10 * size)], 5), None, None]
        for (work, size), job in kinds.items()
    ]
    runs = []
    for count in (RUN_STEPS, 10 * RUN_STEPS):
        with tempfile.TemporaryDirectory() as cache:
            runs.append(training.train(cache, "quick", f"--steps={count}"))
    measured = [run[what] for what in ("seconds", "gigabytes") for run in runs]
    rows.append(["a run of quick, by steps", RUN_STEPS, *measured])
    columns = ["work", "size", "seconds", "seconds_at_10x", "gigabytes", "gigabytes_at_10x"]
    table = pd.DataFrame(rows, columns=columns)
    table.insert(4, "times_as_long", table["seconds_at_10x"] / table["seconds"])
    return table
