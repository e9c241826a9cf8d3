"""`ocued bench --gpu-check`: does this device play and learn as it should, and how quickly?"""

import os
import platform
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
import psutil

import ocued_kit.lazy_pandas as pd
from ocued_kit.benchmarks import recorded
from ocued_kit.benchmarks.measuring import own_peak, planned_gigabytes
from ocued_kit.compiler import quick_jit
from ocued_kit.evaluation.crossplay import evaluate
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning.parallel import THREADS
from ocued_kit.models.policy import Policy
from ocued_kit.runners.fitting import fit
from ocued_kit.version import __version__

# By curriculum, the rounds to play. ACCEL learns in fewer of its rounds than the others do.
ROUNDS = {"dr": 12, "plr": 12, "accel": 20, "paired": 12}
LEAST_RETURN = 20  # A soup an episode. A chef that has not learned makes almost none.


def machine() -> dict[str, str]:
    """The device, the system and the versions, for a report of a fault."""
    device = jax.local_devices()[0]
    limit = (device.memory_stats() or {}).get("bytes_limit", psutil.virtual_memory().total)
    return {
        "device": f"{jax.device_count()} x {device.device_kind}, with {limit / 1e9:.1f} GB to use",
        "backend": " ".join(device.client.platform_version.split()),
        "system": f"{platform.platform()}, {os.cpu_count()} cores",
        "python": platform.python_version(),
        "ocued-kit": __version__,
    } | {name: version(name) for name in ("jax", "jaxlib", "flax", "optax")}


def gpu_check() -> "tuple[pd.DataFrame, list[str]]":
    """Replay and train. Returns a row for each curriculum, and a line for each fault."""
    preset = "quick" if jax.default_backend() == "cpu" else "gpu"
    print("Replaying the recorded games, and compiling.", file=sys.stderr)
    with ThreadPoolExecutor(THREADS) as threads:
        differences = threads.submit(recorded.differences)
        programs = list(threads.map(partial(_compiled, preset), ROUNDS))
    rows: list[dict[str, Any]] = []
    faults = differences.result()
    for curriculum, program in zip(ROUNDS, programs, strict=True):
        print(f"Training {curriculum}.", file=sys.stderr)
        rows.append({"preset": preset, "curriculum": curriculum} | _trained(*program))
        if not rows[-1]["finite"]:
            faults.append(f"The weights of {curriculum} turned NaN or infinite.")
        elif rows[-1]["test_return"] < LEAST_RETURN:
            faults.append(f"{curriculum} did not learn: its return is below {LEAST_RETURN}.")
    return pd.DataFrame(rows), faults


def _compiled(preset: str, curriculum: str) -> tuple[Any, ...]:
    plan = make_plan(preset, {"curriculum": curriculum})
    runner = plan.runner(plan.config.steps)
    state = quick_jit(runner.init)(jax.random.key(0))
    rounds = jax.jit(partial(fit, runner, rounds=ROUNDS[curriculum]))
    return plan.card, state, rounds.lower(state).compile()


def _trained(card: Any, state: Any, rounds: Any) -> dict[str, Any]:
    began = time.perf_counter()
    state, metrics = jax.block_until_ready(rounds(state))
    taken, params = time.perf_counter() - began, state.student.player.params
    device = jax.local_devices()[0].memory_stats()  # A CPU has none.
    return {
        "seconds": taken,
        "learned_per_second": int(state.student.steps) / taken,
        "played_per_second": int(metrics["steps_played"].sum()) / taken,
        "planned_gigabytes": planned_gigabytes(rounds),
        "peak_gigabytes": device["peak_bytes_in_use"] / 1e9 if device else own_peak(),
        "finite": all(np.isfinite(x).all() for x in jax.tree.leaves(params)),
        "test_return": evaluate(Policy(card, params), episodes=8)["return"].mean(),
    }
