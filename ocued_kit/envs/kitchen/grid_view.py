"""The paper's view: the whole kitchen, as 26 channels a cell."""

from typing import Any

import jax
import numpy as np
from jax import Array

from ocued_kit.envs.contract import VIEWS, View
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.looks import LOOKS, Look, look_numbers
from ocued_kit.envs.kitchen.rules import State
from ocued_kit.envs.stacks import look_up

CHANNELS = 26
ME, OTHER, MY_FACING, OTHER_FACING = 0, 1, 2, 6
POT, BARE_COUNTER, ONION_PILE, PLATE_PILE, HATCH = 10, 11, 12, 14, 15
FILLING, SOUP, TIMER, READY, PLATE, ONION, HURRY = 16, 18, 20, 21, 22, 23, 25
# The name of each channel. The others are always 0.
NAMES = {ME: "me", OTHER: "partner"}
for first, who in ((MY_FACING, "me"), (OTHER_FACING, "partner")):
    NAMES |= {first + n: f"{who} {way}" for n, way in enumerate(("up", "down", "right", "left"))}
NAMES |= {POT: "pot", BARE_COUNTER: "bare counter", ONION_PILE: "onion pile"}
NAMES |= {PLATE_PILE: "plate pile", HATCH: "hatch", FILLING: "filling", SOUP: "soup"}
NAMES |= {TIMER: "timer", READY: "ready", PLATE: "plate", ONION: "onion", HURRY: "hurry"}
LAST_STEPS = 40


def channels(look: Look, seat: int, hurry: int) -> np.ndarray:
    """uint8[26]: one cell, as the chef in `seat` sees it."""
    full, loose_soup = look.onions == codes.FULL, look == Look(codes.COUNTER, codes.SOUP)
    seen = np.zeros(CHANNELS, np.uint8)
    seen[[ME, MY_FACING + look.facing]] = look.chef == seat
    seen[[OTHER, OTHER_FACING + look.facing]] = look.chef == 1 - seat
    seen[POT] = look.cell == codes.POT
    seen[BARE_COUNTER] = look == Look(codes.COUNTER)
    seen[ONION_PILE] = look.cell == codes.ONION_PILE
    seen[PLATE_PILE] = look.cell == codes.PLATE_PILE
    seen[HATCH] = look.cell == codes.HATCH
    seen[FILLING] = 0 if full else look.onions
    seen[SOUP] = codes.FULL * (full or look.item == codes.SOUP)
    seen[TIMER] = look.timer
    seen[READY] = (full and look.timer == 0) or loose_soup
    seen[PLATE] = look.item == codes.PLATE
    seen[ONION] = look.item == codes.ONION
    seen[HURRY] = hurry
    return seen


TABLE = np.array([channels(x, seat, hurry) for hurry in (0, 1) for seat in (0, 1) for x in LOOKS])
# XLA copies a row entry by entry, so each entry that it looks up is made of four bytes.
WORDS = np.pad(TABLE, [(0, 0), (0, -CHANNELS % 4)]).view(np.uint32)


@VIEWS.register("grid")
class GridView(View):
    """uint8[height, width, 26]. A policy on this view plays levels up to its training size."""

    env_name = "kitchen"
    shows_clock = True
    fixed_size = True
    highest = np.maximum(TABLE.max(0), 1)  # It is never 0, because wrappers divide by the range.
    labels = NAMES

    def observe(self, context: Any, state: State, seat: Array) -> Array:
        page = 2 * (state.steps_left < LAST_STEPS) + seat
        words = look_up(WORDS, look_numbers(state, page).reshape(state.level.size))
        seen = jax.lax.bitcast_convert_type(words, np.uint8)
        return seen.reshape(*state.level.size, -1)[..., :CHANNELS]
