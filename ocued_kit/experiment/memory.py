"""Refusing a run that cannot fit in memory, before the system ends it without a word."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
import psutil

from ocued_kit.errors import KitError
from ocued_kit.experiment.config import Config
from ocued_kit.models.building import observation_shape
from ocued_kit.runners.runner import Runner


def least_bytes(runner: Runner) -> int:
    """What the observations of one rollout take. It is known before anything compiles."""
    parts = jax.tree.leaves(observation_shape(runner.env, runner.player.view))
    learners = runner.env.agents if runner.partner is None else 1
    one = sum(part.size * part.dtype.itemsize for part in parts)
    return one * learners * runner.envs * runner.rollout_steps


def require_memory(needed: int, config: Config) -> None:
    """Raise a `KitError` if one device has fewer than `needed` bytes."""
    own = jax.local_devices()[0].memory_stats() or {}  # A CPU reports nothing.
    there_is = own.get("bytes_limit", psutil.virtual_memory().total)
    if needed > there_is:
        raise KitError(
            f"A round needs {needed / 1e9:,.1f} GB of memory or more, and there are "
            f"{there_is / 1e9:,.1f} GB. {_advice(config)}"
        )


@contextmanager
def within_memory(config: Config) -> Iterator[None]:
    """Other programs, or a limit on this one, may leave less than `require_memory` counts on."""
    try:
        yield
    except (MemoryError, jax.errors.JaxRuntimeError) as error:
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            raise KitError(f"The run ran out of memory. {_advice(config)}") from None
        raise


def _advice(config: Config) -> str:
    """The settings that decide how large a run's arrays are."""
    sizes = {
        "envs": config.envs,
        "rollout_steps": config.rollout_steps,
        "env.time_limit": config.env.build().time_limit,
        "network.hidden": list(config.network.hidden),
    }
    shown = ", ".join(f"{key} ({value})" for key, value in sizes.items())
    return f"Lower {shown}, the curriculum's buffer, or the seeds trained at once."
