"""Measuring time and memory, and naming the machine on which they were measured."""

import math
import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ocued_kit.experiment.plan import make_plan

PEERS = ("jaxmarl", "jaxued")
# Python gives a peak of memory in bytes on macOS, and in units of 1,024 bytes on Linux.
GIGABYTES_PER_UNIT = (1 if sys.platform == "darwin" else 1024) / 1e9


def a_round(preset: str | Path, **changes: Any) -> partial[Any]:
    """A function that plays and learns a run's first round."""
    runner = make_plan(preset, changes).runner(1)
    return partial(jax.jit(runner.update), jax.jit(runner.init)(jax.random.key(0)))


def median_seconds(jobs: Sequence[Callable[[], Any]], repeats: int = 11) -> np.ndarray:
    """The median time of each job, once compiled. Jobs take turns, so noise hits them alike."""
    times = [[seconds(job) for job in jobs] for _ in range(1 + repeats)]
    return np.median(times[1:], axis=0)


def seconds(job: Callable[[], Any]) -> float:
    """How long a job takes, until its results are there."""
    began = time.perf_counter()
    jax.block_until_ready(job())
    return time.perf_counter() - began


def planned_gigabytes(compiled: Any) -> float:
    """The memory that the compiler sets aside for a program's arguments, results and work."""
    plan = compiled.memory_analysis()
    return (plan.argument_size_in_bytes + plan.output_size_in_bytes + plan.temp_size_in_bytes) / 1e9


def own_peak() -> float:
    """The most memory that this process has held, in gigabytes. On Windows it is NaN."""
    if not find_spec("resource"):
        return math.nan
    import resource

    return GIGABYTES_PER_UNIT * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def describe_machine() -> str:
    """The device, and the versions of JAX and the peers."""
    packages = [f"{name} {version(name)}" for name in filter(find_spec, ("jax", *PEERS))]
    return ", ".join([jax.devices()[0].device_kind, f"{os.cpu_count()} cores", *packages])
