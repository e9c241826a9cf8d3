"""Sets of cells as bitboards, as in chess programs: uint32[..., height], with a bit a column.

`&`, `|`, `~` and `any` work as they do on masks, but on a whole row at once. The scripted chef
searches for paths in every step, and is several times quicker for it.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.paths import until_settled

Rings = tuple[Array, Array, Array]  # Cells by their distance from some goals, modulo 3.


def packed(mask: Array) -> Array:
    """The bitboard of a mask, bool[..., height, width]."""
    return jnp.sum(mask << jnp.arange(mask.shape[-1], dtype=jnp.uint32), axis=-1)


def unpacked(board: Array, width: int) -> Array:
    """The mask of a bitboard."""
    return board[..., None] >> jnp.arange(width, dtype=jnp.uint32) & 1 > 0


def holds(board: Array, cells: Array) -> Array:
    """Whether each of `cells`, int[..., 2], is in the set."""
    return board[cells[..., 0]] >> cells[..., 1].astype(jnp.uint32) & 1 > 0


def count(board: Array) -> Array:
    """How many cells are in the set."""
    return jnp.bitwise_count(board).sum(-1, int)


def beside(board: Array) -> Array:
    """The cells next to any cell of the set."""
    rows = jnp.pad(board, [(0, 0)] * (board.ndim - 1) + [(1, 1)])
    return rows[..., :-2] | rows[..., 2:] | board << 1 | board >> 1


def flood(start: Array, floor: Array) -> Array:
    """The cells that can be walked to from `start` over `floor`."""
    return until_settled(lambda wet: wet | (beside(wet) & floor), start)


def search(goals: Array, floor: Array, chef: Array) -> tuple[Array, Rings]:
    """Go out from `goals` over `floor`, ring by ring, to the chef: its distance, and the rings.

    The last set holds the chef's ring, and the one before it the ring that is a step nearer. Every
    third ring shares a set, which is enough to tell a step nearer from a step further.
    If there is no way, the distance is 0.
    """

    def grow(carry: tuple[Any, Rings, Array]) -> tuple[Any, Rings, Array]:
        distance, (oldest, older, last), ring = carry
        ring = beside(ring) & floor & ~(older | last)
        return distance + 1, (older, last, oldest | ring), ring

    def goes_on(carry: tuple[Any, Rings, Array]) -> Array:
        return carry[2].any() & ~jnp.any(carry[2] & chef)

    ring, nothing = goals & floor, jnp.zeros_like(goals)
    distance, rings, ring = jax.lax.while_loop(goes_on, grow, (0, (nothing, nothing, ring), ring))
    return distance * ring.any(), rings


def shortest_paths(goals: Array, floor: Array, chef: Array) -> Array:
    """Every cell that lies on a shortest way from the chef to the nearest of `goals`."""
    distance, rings = search(goals, floor, chef)

    def step_nearer(_: Any, carry: tuple[Array, Array, Rings]) -> tuple[Array, Array, Rings]:
        paths, front, (oldest, older, last) = carry
        front = beside(front) & older
        return paths | front, front, (last, oldest, older)

    return jax.lax.fori_loop(0, distance, step_nearer, (chef, chef, rings))[0]
