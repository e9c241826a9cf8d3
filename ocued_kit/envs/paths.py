"""Flood fills and walking distances, by default on masks of shape `[..., height, width]`."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

T = TypeVar("T")
FAR = 9999  # The distance to what cannot be reached.


def mark(size: tuple[int, ...], cell: Array) -> Array:
    """bool[..., height, width], true at `cell`, int[..., 2], alone."""
    index = cell[..., 0] * size[1] + cell[..., 1]
    return jnp.arange(size[0] * size[1]).reshape(size) == index[..., None, None]


def neighbours(grid: Array, outside: int = 0) -> Array:
    """[4, ..., height, width]: for each cell, the value above, below, right and left of it."""
    padding = [(0, 0)] * (grid.ndim - 2) + [(1, 1), (1, 1)]
    p = jnp.pad(grid, padding, constant_values=outside)
    return jnp.stack([p[..., :-2, 1:-1], p[..., 2:, 1:-1], p[..., 1:-1, 2:], p[..., 1:-1, :-2]])


def beside(mask: Array) -> Array:
    """The cells next to any cell of `mask`."""
    return neighbours(mask).any(0)


def until_settled(improve: Callable[[T], T], value: T, most: int | None = None) -> T:
    """Apply `improve` to an array until that stays the same, or to a tuple until its last does.

    A GPU waits for the host at each such test. So if `most` passes are sure to be enough, it
    makes that many and no test.
    """

    def again(carry: tuple[T, Array]) -> tuple[T, Array]:
        better = improve(carry[0])
        return better, jnp.any(jax.tree.leaves(better)[-1] != jax.tree.leaves(carry[0])[-1])

    def tested() -> T:
        return jax.lax.while_loop(lambda carry: carry[1], again, (value, jnp.array(True)))[0]

    def counted() -> T:
        return jax.lax.fori_loop(0, most, lambda _, value: improve(value), value)

    return tested() if most is None else jax.lax.platform_dependent(cpu=tested, default=counted)


def flood(start: Array, floor: Array) -> Array:
    """The cells that can be walked to from `start` over `floor`."""
    return until_settled(lambda wet: wet | (beside(wet) & floor), start)


def distances(goals: Array, floor: Array, ahead: Callable[[Array, int], Any] = neighbours) -> Array:
    """Steps from each `floor` cell to the nearest of `goals`, or FAR.

    `ahead` is like `neighbours`, for other moves: the values at the places that each leads to.
    """

    def relax(steps: Array) -> Array:
        nearest = reduce(jnp.minimum, ahead(steps, FAR))
        return jnp.where(floor, jnp.minimum(steps, nearest + 1), FAR)

    return until_settled(relax, jnp.where(goals & floor, 0, FAR).astype(jnp.int16))
