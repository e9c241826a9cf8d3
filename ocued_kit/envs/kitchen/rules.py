"""The rules of the kitchen. Every step is: move, interact, cook."""

import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from ocued_kit.envs.kitchen.codes import (
    COOKING_TIME,
    COUNTER,
    FLOOR,
    FULL,
    HATCH,
    INTERACT,
    NOTHING,
    ONION,
    ONION_PILE,
    PLATE,
    PLATE_PILE,
    POT,
    SOUP,
    SOUP_REWARD,
    STAY,
    STEPS,
)
from ocued_kit.envs.kitchen.level import Level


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
        from ocued_kit.envs.kitchen.drawing import draw

        return draw(self)._repr_png_()


def start(level: Level, facing: ArrayLike, time_limit: int) -> State:
    """Empty hands, counters and pots."""
    empty = jnp.zeros(level.size, jnp.int8)
    hands, time = jnp.zeros(2, jnp.int32), jnp.zeros((), jnp.int32)
    position, facing = jnp.asarray(level.chefs), jnp.asarray(facing, jnp.int32)
    return State(level, position, facing, hands, empty, empty, empty, time, time + time_limit)


def move(state: State, actions: Array) -> State:
    """A chef who moves turns that way, and advances onto floor unless the two would clash."""
    moves = actions < STAY
    facing = jnp.where(moves, actions, state.facing)
    ahead = state.position + jnp.asarray(STEPS)[facing]
    advances = moves & (jnp.asarray(state.level.cells)[ahead[:, 0], ahead[:, 1]] == FLOOR)
    target = jnp.where(advances[:, None], ahead, state.position)
    old, new = (flat_index(state.level, cells) for cells in (state.position, target))
    same_cell = new[0] == new[1]
    trade_places = (new[0] == old[1]) & (new[1] == old[0])
    position = jnp.where(same_cell | trade_places, state.position, target)
    return state.replace(position=position, facing=facing)


def interact(
    state: State, seat: int, action: Array, other_held: Array
) -> tuple[State, Array, Array]:
    """One chef uses the cell that it faces. Returns the state, the reward and its shaped reward.

    `other_held` is what the other chef held at the start of the step.
    """
    row, column = faced_cell(state, seat)
    cell = jnp.where(action == INTERACT, jnp.asarray(state.level.cells)[row, column], FLOOR)
    hand, item, onions = state.holding[seat], state.items[row, column], state.onions[row, column]

    takes_onion = (cell == ONION_PILE) & (hand == NOTHING)
    takes_plate = (cell == PLATE_PILE) & (hand == NOTHING)
    uses_counter = (cell == COUNTER) & ((hand == NOTHING) | (item == NOTHING))
    adds_onion = (cell == POT) & (hand == ONION) & (onions < FULL)
    is_ready = (onions == FULL) & (state.timers[row, column] == 0)
    takes_soup = (cell == POT) & (hand == PLATE) & is_ready
    delivers = (cell == HATCH) & (hand == SOUP)

    new_hand = jnp.where(adds_onion | delivers, NOTHING, jnp.where(uses_counter, item, hand))
    new_hand += ONION * takes_onion + PLATE * takes_plate + (SOUP - PLATE) * takes_soup
    soups_to_fetch = jnp.sum(state.onions == FULL) > (other_held == SOUP)
    plate_is_useful = soups_to_fetch & ~jnp.any(state.items == PLATE)
    shaped = 3.0 * adds_onion + 5.0 * takes_soup + 5.0 * (takes_plate & plate_is_useful)

    starts = adds_onion & (onions == FULL - 1)
    state = state.replace(
        holding=jnp.where(jnp.arange(2) == seat, new_hand, state.holding),
        items=state.items.at[row, column].set(jnp.where(uses_counter, hand.astype(jnp.int8), item)),
        onions=state.onions.at[row, column].set(jnp.where(takes_soup, 0, onions + adds_onion)),
        timers=state.timers.at[row, column].add(starts * jnp.int8(COOKING_TIME)),
    )
    return state, SOUP_REWARD * delivers, shaped


def cook(state: State) -> State:
    """Every running timer drops by one, and so does the clock."""
    timers = jnp.maximum(state.timers - 1, 0)
    return state.replace(timers=timers, time=state.time + 1, steps_left=state.steps_left - 1)


def faced_cell(state: State, seat: ArrayLike) -> Array:
    """int[2]: the row and column in front of a chef."""
    return state.position[seat] + jnp.asarray(STEPS)[state.facing[seat]]


def flat_index(level: Level, cell: Array) -> Array:
    """Where `cell`, int[..., 2], is in a flattened grid."""
    return cell[..., 0] * level.size[1] + cell[..., 1]


def mark(level: Level, cell: Array) -> Array:
    """bool[height, width], true at `cell` alone."""
    return jnp.arange(level.cells.size).reshape(level.size) == flat_index(level, cell)
