"""The paper's view: the whole kitchen, as 26 channels a cell."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import VIEWS, View
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.rules import State, mark

CHANNELS = 26
ME, OTHER, MY_FACING, OTHER_FACING = 0, 1, 2, 6
POT, BARE_COUNTER, ONION_PILE, PLATE_PILE, HATCH = 10, 11, 12, 14, 15
FILLING, SOUP, TIMER, READY, PLATE, ONION, HURRY = 16, 18, 20, 21, 22, 23, 25
LAST_STEPS = 40


def _looks() -> np.ndarray:
    """uint8[2, look, channel]: everything that a cell can look like, without and with HURRY."""
    item = [{}, {ONION: 1}, {PLATE: 1}, {SOUP: codes.FULL}]
    looks: list[dict[int, int]] = [{}, {BARE_COUNTER: 1}]
    looks += [{ONION_PILE: 1}, {PLATE_PILE: 1}, {POT: 1}, {HATCH: 1}]
    looks += [item[codes.ONION], item[codes.PLATE], item[codes.SOUP] | {READY: 1}]
    looks += [{POT: 1, FILLING: onions} for onions in range(1, codes.FULL)]
    for timer in range(codes.COOKING_TIME + 1):
        looks.append({POT: 1, SOUP: codes.FULL, TIMER: timer, READY: timer == 0})
    for chef, facings in ((ME, MY_FACING), (OTHER, OTHER_FACING)):
        looks += [{chef: 1, facings + facing: 1} | held for facing in range(4) for held in item]
    table = np.zeros((2, len(looks), CHANNELS), np.uint8)
    for index, look in enumerate(looks):
        table[:, index, list(look)] = list(look.values())
    table[1, :, HURRY] = 1
    return table


LOOKS = _looks()
# Where each group begins in LOOKS. The first six are the plain cells, in the order of their codes.
ITEM_LOOKS, POT_LOOKS, CHEF_LOOKS = 6, 9, 32


@VIEWS.register("grid")
class GridView(View):
    """uint8[height, width, 26]. A policy on this view plays levels up to its training size."""

    shows_clock = True
    fixed_size = True

    def observe(self, context: Any, state: State, seat: Array) -> Array:
        """Number each cell's look, then write all its channels with one table look-up."""
        look = state.level.cells.astype(jnp.int32)
        look = jnp.where(state.items > 0, ITEM_LOOKS + state.items - 1, look)
        look = jnp.where(state.onions > 0, POT_LOOKS + state.onions - 1 + state.timers, look)
        for chef in range(2):
            chef_look = 16 * (chef != seat) + 4 * state.facing[chef] + state.holding[chef]
            look = jnp.where(mark(state.level, state.position[chef]), CHEF_LOOKS + chef_look, look)
        look += LOOKS.shape[1] * (state.steps_left < LAST_STEPS)
        return jnp.asarray(LOOKS.reshape(-1, CHANNELS)).at[look].get(mode="promise_in_bounds")
