"""What the compiler plans for three seeds of every setting that is meant for a GPU.

python scripts/gpu_memory.py [WORD]...    # With words, only the runs that have one in their name.

It fails if any leaves less than a quarter of a T4's memory. Nothing is trained.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from unittest.mock import patch

import jax

from ocued_kit.benchmarks.measuring import planned_gigabytes
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.presets import PAPER_RUNS

LIMIT, SEEDS = 0.75 * 15, 3
CURRICULA = ["dr", "plr", "robust-plr", "parallel-plr", "accel", "parallel-accel", "sfl"]
CURRICULA += ["paired", "population-paired", "minimax"]
RUNS = [f"{name}:{changes['curriculum']}" for name, changes in PAPER_RUNS.items()]
RUNS += [f"{preset}:{curriculum}" for preset in ("gpu", "paper") for curriculum in CURRICULA]


def gigabytes(run: str) -> float:
    """For a round of all seeds as one batch. A CPU is made to compile the paths of a GPU."""
    preset, curriculum = run.split(":")
    runner = make_plan(preset, {"curriculum": curriculum}).runner(1)
    states = jax.eval_shape(jax.vmap(runner.init), jax.random.split(jax.random.key(0), SEEDS))
    gpu_paths = patch("jax.lax.platform_dependent", lambda *given, default, **_: default(*given))
    with gpu_paths if jax.default_backend() == "cpu" else nullcontext():
        return planned_gigabytes(jax.jit(jax.vmap(runner.update)).lower(states).compile())


if __name__ == "__main__":
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The processes share one GPU.
    runs = [run for run in RUNS if any(word in run for word in sys.argv[1:] or [""])]
    if not runs:
        sys.exit(f"No run has such a name. They are {', '.join(RUNS)}.")
    workers, most = min(len(runs), os.cpu_count() or 1, 16), 0.0
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as processes:
        for run, planned in zip(runs, processes.map(gigabytes, runs), strict=True):
            print(f"{planned:5.2f} GB  {run}", flush=True)
            most = max(most, planned)
    print(f"The most is {most:.2f} GB, and the limit is {LIMIT} GB.")
    sys.exit(int(most > LIMIT))
