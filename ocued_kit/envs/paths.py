"""Flood fills and walking distances on masks of shape `[..., height, width]`."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

T = TypeVar("T")
FAR = 9999  # The distance to what cannot be reached.


def neighbours(grid: Array, outside: int = 0) -> Array:
    """[4, ..., height, width]: for each cell, the value above, below, right and left of it."""
    padding = [(0, 0)] * (grid.ndim - 2) + [(1, 1), (1, 1)]
    p = jnp.pad(grid, padding, constant_values=outside)
    return jnp.stack([p[..., :-2, 1:-1], p[..., 2:, 1:-1], p[..., 1:-1, 2:], p[..., 1:-1, :-2]])


def beside(mask: Array) -> Array:
    """The cells next to any cell of `mask`."""
    return neighbours(mask).any(0)


def until_settled(improve: Callable[[T], T], value: T) -> T:
    """Apply `improve` to an array or a pytree until it changes nothing."""

    def again(carry: tuple[T, Array]) -> tuple[T, Array]:
        better = improve(carry[0])
        changes = jax.tree.map(lambda new, old: jnp.any(new != old), better, carry[0])
        return better, jax.tree.reduce(jnp.logical_or, changes)

    return jax.lax.while_loop(lambda carry: carry[1], again, (value, jnp.array(True)))[0]


def flood(start: Array, floor: Array) -> Array:
    """The cells that can be walked to from `start` over `floor`."""
    return until_settled(lambda wet: wet | (beside(wet) & floor), start)


def distances(goals: Array, floor: Array) -> Array:
    """Steps from each `floor` cell to the nearest of `goals`, or FAR."""

    def relax(steps: Array) -> Array:
        return jnp.where(floor, jnp.minimum(steps, neighbours(steps, FAR).min(0) + 1), FAR)

    return until_settled(relax, jnp.where(goals & floor, 0, FAR).astype(jnp.int16))
