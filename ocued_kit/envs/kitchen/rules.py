"""The rules of the kitchen. Every step is: move, interact, cook."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from ocued_kit.envs.contract import as_png
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.codes import DOWN, FULL, LEFT, NOTHING, ONION, PLATE, RIGHT, SOUP, UP
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.stacks import look_up


class State(struct.PyTreeNode):
    """A moment in an episode."""

    level: Level
    position: Array  # int[seat, 2]: row and column.
    facing: Array  # int[seat]: UP, DOWN, RIGHT or LEFT.
    holding: Array  # int[seat]: NOTHING, ONION, PLATE or SOUP.
    items: Array  # int8[height, width]: what lies on each counter.
    onions: Array  # int8[height, width]: how many are in each pot.
    timers: Array  # int8[height, width]: steps until each pot is done.
    time: Array  # int[]: steps taken.
    steps_left: Array  # int[]

    def flat_grids(self) -> list[Array]:
        """Cells, items, onions and timers as vectors, on which a CPU is quicker than on grids."""
        return [grid.ravel() for grid in (self.level.cells, self.items, self.onions, self.timers)]

    def _repr_png_(self) -> bytes | None:
        return as_png("kitchen", self)


def start(level: Level, facing: ArrayLike, time_limit: int) -> State:
    """Empty hands, counters and pots."""
    empty = jnp.zeros(level.size, jnp.int8)
    hands, time = jnp.zeros(2, jnp.int32), jnp.zeros((), jnp.int32)
    position, facing = jnp.asarray(level.chefs), jnp.asarray(facing, jnp.int32)
    return State(level, position, facing, hands, empty, empty, empty, time, time + time_limit)


def move(state: State, actions: Array) -> State:
    """A chef who moves turns that way, and advances onto floor unless the two would clash."""
    moves = actions < codes.STAY
    state = state.replace(facing=jnp.where(moves, actions, state.facing))
    old, ahead = flat_index(state.level, state.position), faced(state)
    advances = moves & (look_up(jnp.ravel(state.level.cells), ahead) == codes.FLOOR)
    new = jnp.where(advances, ahead, old)
    same_cell = new[0] == new[1]
    trade_places = (new[0] == old[1]) & (new[1] == old[0])
    moved = (advances & ~(same_cell | trade_places))[:, None]
    facing = state.facing[:, None]  # `STEPS[facing]` would be one more look-up.
    step = (facing == np.array([DOWN, RIGHT])).astype(int) - (facing == np.array([UP, LEFT]))
    return state.replace(position=jnp.where(moved, state.position + step, state.position))


class Effect(NamedTuple):
    """What one chef's interaction does."""

    hand: Any  # What it then holds.
    item: Any = 0  # The change in what lies on the counter,
    onions: Any = 0  # and in how many onions are in the pot.
    lights: Any = 0  # 1 if the pot starts to cook.
    reward: Any = 0
    shaped: Any = 0


def use(cell: int, hand: int, item: int, onions: int, cooking: int, plate_helps: int) -> Effect:
    """The rules of interaction. They are worked out once for every case, into EFFECTS."""
    if cell == codes.ONION_PILE and hand == NOTHING:
        return Effect(ONION)
    if cell == codes.PLATE_PILE and hand == NOTHING:
        return Effect(PLATE, shaped=5 * plate_helps)
    if cell == codes.COUNTER and NOTHING in (hand, item):
        return Effect(item, item=hand - item)
    if cell == codes.POT and hand == ONION and onions < FULL:
        return Effect(NOTHING, onions=1, lights=onions + 1 == FULL, shaped=3)
    if cell == codes.POT and hand == PLATE and onions == FULL and not cooking:
        return Effect(SOUP, onions=-FULL, shaped=5)
    if cell == codes.HATCH and hand == SOUP:
        return Effect(NOTHING, reward=codes.SOUP_REWARD)
    return Effect(hand)


CASES = (codes.HATCH + 1, SOUP + 1, SOUP + 1, FULL + 1, 2, 2)  # Each argument's number of values.
EFFECTS = np.array([use(*case) for case in np.ndindex(CASES)], np.int8)


def interact(state: State, actions: Array) -> tuple[State, Effect]:
    """Chef 1 and then chef 2 use the cell faced. Each part of the effect is int8[seat]."""
    at, (_, items, onions, _) = faced(state), state.flat_grids()
    # One look-up costs less than four, so the four grids go into the four bytes of one.
    packed = sum(grid.astype(int) << 8 * byte for byte, grid in enumerate(state.flat_grids()))
    cell, item, onion, timer = (look_up(packed, at) >> 8 * byte & 255 for byte in range(4))
    cell, held = jnp.where(actions == codes.INTERACT, cell, codes.FLOOR), state.holding

    def effect(seat: int, item: Array, onion: Array, cooking: Array, waiting: Array) -> Array:
        plate_helps = waiting > (held[1 - seat] == SOUP)
        case = cell[seat], held[seat], item, onion, cooking, plate_helps
        return look_up(EFFECTS, jnp.ravel_multi_index([x.astype(int) for x in case], CASES, "clip"))

    waiting = _soups_waiting(items, onions).sum()
    effect_0 = effect(0, item[0], onion[0], timer[0] > 0, waiting)
    # Chef 2 finds the kitchen as chef 1 left it.
    first, shared = Effect(*effect_0), at[0] == at[1]
    waiting -= _soups_waiting(item[0], onion[0])
    waiting += _soups_waiting(item[0] + first.item, onion[0] + first.onions)
    found = item[1] + shared * first.item, onion[1] + shared * first.onions
    effect_1 = effect(1, *found, timer[1] + shared * first.lights > 0, waiting)

    both = Effect(*jnp.stack([effect_0, effect_1], axis=1))
    return state.replace(
        holding=both.hand.astype(jnp.int32),
        items=_added(state, items, both.item),
        onions=_added(state, onions, both.onions),
    ), both


def cook(state: State, lights: Array) -> State:
    """Every running timer drops by one, even that of a pot just lit, and so does the clock."""
    running = jnp.maximum(state.timers.ravel() - 1, 0)
    timers = _added(state, running, lights * (codes.COOKING_TIME - 1))
    return state.replace(timers=timers, time=state.time + 1, steps_left=state.steps_left - 1)


def _soups_waiting(items: Array, onions: Array) -> Array:
    """Added up over a kitchen: its full pots, or at most 0 if a plate lies on any counter."""
    return (onions == FULL) - codes.MAX_SIDE**2 * (items == PLATE)


def _added(state: State, flat: Array, amounts: Array) -> Array:
    """A grid, with each chef's amount added at the cell that it faces."""
    added = flat.at[faced(state)].add(amounts, wrap_negative_indices=False)
    return added.reshape(state.level.size)


def faced(state: State) -> Array:
    """int[seat]: the flat index of the cell in front of each chef."""
    stride = jnp.where(state.facing < RIGHT, state.level.size[1], 1)
    backwards = (state.facing == UP) | (state.facing == LEFT)
    return flat_index(state.level, state.position) + jnp.where(backwards, -stride, stride)


def flat_index(level: Level, cell: Array) -> Array:
    """Where `cell`, int[..., 2], is in a flattened grid."""
    return cell[..., 0] * level.size[1] + cell[..., 1]
