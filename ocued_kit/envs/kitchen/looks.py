"""Everything that a cell can look like, numbered. A view of cells is then one table look-up."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.rules import State, flat_index


class Look(NamedTuple):
    """What is at one cell."""

    cell: int
    item: int = codes.NOTHING  # On the counter, or in the chef's hands.
    onions: int = 0
    timer: int = 0
    chef: int | None = None
    facing: int = 0


LOOKS = [Look(cell) for cell in range(6)]
ITEMS = len(LOOKS)
LOOKS += [Look(codes.COUNTER, item) for item in (codes.ONION, codes.PLATE, codes.SOUP)]
POTS = len(LOOKS)
LOOKS += [Look(codes.POT, onions=onions) for onions in range(1, codes.FULL)]
LOOKS += [Look(codes.POT, onions=codes.FULL, timer=t) for t in range(codes.COOKING_TIME + 1)]
CHEFS = len(LOOKS)
LOOKS += [
    Look(codes.FLOOR, item, chef=chef, facing=facing)
    for chef in range(2)
    for facing in range(4)
    for item in range(4)
]


def look_numbers(state: State, page: ArrayLike) -> Array:
    """uint8[height * width]: each cell's row in a table of up to four pages, each one of LOOKS."""
    cells, items, onions, timers = state.flat_grids()
    number = jnp.where(items > 0, ITEMS + items - 1, cells)
    number = jnp.where(onions > 0, POTS + onions - 1 + timers, number).astype(jnp.uint8)
    chefs = (CHEFS + 16 * jnp.arange(2) + 4 * state.facing + state.holding).astype(jnp.uint8)
    start = jnp.asarray(page * len(LOOKS), jnp.uint8)
    # An indexed write makes XLA store the numbers. After a `where` it would work them out again
    # inside each look-up, at three times the cost.
    return (start + number).at[flat_index(state.level, state.position)].set(start + chefs)
