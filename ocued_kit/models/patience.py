"""A memory with nothing to learn: how long each of a few things has stayed the same.

A jam looks like any other moment, until it lasts. With no memory, a chef who waits once for a
partner to move will wait for ever.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import Observation
from ocued_kit.models.network import NETWORKS, ActorCritic

WATCHED = 8  # So many numbers, at the end of the observation.
SPANS = np.array([2.0, 10.0, 50.0])  # A wait is measured against each of these, in steps.


@NETWORKS.register("patient")
class PatientNetwork(ActorCritic):
    """The usual actor and critic. In place of the watched numbers, they see the age of each."""

    grows_from: ClassVar[tuple[str, ...]] = ("actor-critic",)
    needs_view: ClassVar[str] = "watch"

    def blank_memory(self, shape: tuple[int, ...]) -> dict[str, Any]:
        zeros = jnp.zeros((*shape, WATCHED))
        return super().blank_memory(shape) | {"watched": (zeros, zeros)}

    def __call__(self, memory: Any, observation: Observation) -> tuple[Any, Array, Array | None]:
        def step(before: tuple[Array, Array], now: tuple[Array, Array]) -> Any:
            (old, ages), (new, first) = before, now
            ages = jnp.where((new == old) & ~first[..., None], ages + 1, 0)
            return (new, ages), ages

        seen, new = observation.own[..., :-WATCHED], observation.own[..., -WATCHED:]
        watched, ages = jax.lax.scan(step, memory["watched"], (new, observation.first))
        waits = jax.lax.collapse(1 - jnp.exp(-ages[..., None] / SPANS), -2)
        observation = observation.replace(own=jnp.concatenate([seen, waits], -1))
        return super().__call__(memory | {"watched": watched}, observation)
