"""The route and detour views: how far each kind of target is, and which way it lies."""

from functools import partial, reduce
from operator import or_
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import VIEWS
from ocued_kit.envs.kitchen import codes, own_frame
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.own_frame import OwnFrameView, hands_and_partner_facing, own_directions
from ocued_kit.envs.kitchen.rules import State, faced, flat_index
from ocued_kit.envs.paths import FAR, distances, until_settled
from ocued_kit.envs.stacks import look_up

TARGETS = (
    "onion pile",
    "plate pile",
    "hatch",
    "empty pot",
    "filling pot",
    "cooking pot",
    "ready pot",
    "loose onion",
    "loose plate",
    "loose soup",
    "shared counter",
)
OWN_COLUMNS = ("reachable", "distance", "facing it", *own_frame.WAYS)
COLUMNS = (*OWN_COLUMNS, "partner reaches", "partner's distance", "I am nearer")
NO_WAY = 255  # The table holds bytes, in which the nearest target is found five times faster.
HORIZON = 12  # Longer distances all look alike, so that large levels look like familiar ones.
# Detours are searched at every step, so for all targets at once: each is one bit of a number.
BITS = 1 << np.arange(len(TARGETS), dtype=np.uint16)


@VIEWS.register("route")
class RouteView(OwnFrameView):
    """A float vector: `routes`, then the chef's surroundings. Cells go by flat index here."""

    highest = 1
    labels = (
        ("routes", TARGETS, COLUMNS),
        ("next to me", own_frame.WAYS, own_frame.CELLS),
        ("on the cell ahead", ("",), own_frame.ITEMS[1:]),
        ("my partner is", ("how far", "next to me", "two away"), own_frame.WAYS),
        ("pots", ("",), ("wait", "1 onion", "2 onions", "pot ahead")),
        *own_frame.HANDS,
    )

    def prepare(self, level: Level) -> Array:
        """uint8[cell, target]: the fewest moves, one or more, after which a chef faces target.

        The other chef is no obstacle in this table: getting past it is left to the policy.
        """
        floor = level.cells.reshape(-1, 1) == codes.FLOOR
        last = one_move_from(level, jnp.eye(len(floor), dtype=bool) & ~floor, floor)
        steps = distances(last, floor, partial(next_cells, level))
        return jnp.where(steps < FAR, jnp.minimum(steps + 1, NO_WAY - 1), NO_WAY).astype(jnp.uint8)

    def routes(self, table: Array, state: State, seat: Array, to: Array | None = None) -> Array:
        """float[target, column]: see TARGETS and COLUMNS. `to` is other targets, as masks."""
        to = targets(table, state) if to is None else to
        us = jnp.array([seat, 1 - seat])
        chefs, ahead = flat_index(state.level, state.position)[us], faced(state)[us]
        lands, faces = moves(state, seat, state.level.cells.ravel() == codes.FLOOR)
        # Six poses: mine, my partner's, and mine after each of the four moves.
        to_cell = look_up(table, jnp.concatenate([chefs, lands]))
        is_facing = look_up(to.T, jnp.concatenate([ahead, faces]))

        # [pose, target]. Another cell than a target counts as NO_WAY, which has all its bits set.
        to_target = ~is_facing * _least(to_cell[:, None] | NO_WAY * (~to).astype(jnp.uint8))
        mine, theirs, after_move = to_target[0], to_target[1], to_target[2:]
        own = [mine < NO_WAY, scaled(mine), mine == 0, *(after_move < mine)]
        return jnp.stack([*own, theirs < NO_WAY, scaled(theirs), mine < theirs], axis=1)

    def observe(self, context: Array, state: State, seat: Array) -> Array:
        directions = jnp.asarray(codes.STEPS)[own_directions(state, seat)]
        row, column = (state.position[seat] + directions).T  # The first is the cell faced.
        neighbours = state.level.cells[row, column][:, None] == jnp.arange(6)
        faced_item = state.items[row[0], column[0]] == jnp.arange(1, 4)

        # How far my partner is ahead, behind, to the right and to the left.
        offset = (directions * (state.position[1 - seat] - state.position[seat])).sum(1)
        apart = jnp.abs(offset).sum() // 2
        partner = [jnp.clip(offset, 0, 4) / 4, *((offset > 0) & (apart == n) for n in (1, 2))]

        distance = context[flat_index(state.level, state.position[seat])].reshape(state.level.size)
        onions = jnp.where(distance < NO_WAY, state.onions, 0)
        wait = jnp.where(onions == codes.FULL, state.timers, codes.COOKING_TIME).min()
        fullest = jnp.where(onions < codes.FULL, onions, 0).max()
        pots = [wait / codes.COOKING_TIME, fullest == 1, fullest == 2]
        pots.append(state.onions[row[0], column[0]] / codes.FULL)

        parts = [self.routes(context, state, seat), neighbours, faced_item, *partner, *pots]
        parts.append(hands_and_partner_facing(state, seat))
        return jnp.concatenate([jnp.ravel(part).astype(jnp.float32) for part in parts])


@VIEWS.register("detour")
class DetourView(RouteView):
    """The route view's vector, and then the way round a partner who will not move."""

    highest = 1
    grows_from: ClassVar[tuple[str, ...]] = ("route",)
    labels = (*RouteView.labels, ("round my partner", TARGETS, (*COLUMNS[:2], *own_frame.WAYS)))

    def detours(self, table: Array, state: State, seat: Array) -> Array:
        """float[target, column]: like the first columns of `routes`, with my partner as a wall."""
        level = state.level
        me, partner = flat_index(level, state.position[jnp.array([seat, 1 - seat])])
        is_free = (level.cells.ravel() == codes.FLOOR) & (jnp.arange(len(table)) != partner)
        free = is_free * BITS.sum(dtype=np.uint16)
        goals = jnp.sum(targets(table, state) * BITS[:, None], 0, jnp.uint16)
        last = one_move_from(level, goals, free)

        def grow(search: tuple[Array, Array]) -> tuple[Array, Array]:
            """One more ring of cells around each target, unless I stand in that ring."""
            nearer, distance = search
            wider = reduce(or_, next_cells(level, nearer), last) & free
            ring = wider & ~wider[me] & ~nearer
            return nearer | ring, distance + _each(jax.lax.reduce_or(ring, [0]))

        start = jnp.zeros_like(goals), jnp.ones(len(TARGETS), jnp.int16)
        nearer, distance = until_settled(grow, start, (level.size[0] - 2) * (level.size[1] - 2))
        lands, faces = moves(state, seat, is_free)
        is_found = _each(reduce(or_, nearer[lands], last[me]))
        distance = jnp.where(is_found, jnp.minimum(distance, NO_WAY - 1), NO_WAY)
        distance = jnp.where(_each(goals[faced(state)[seat]]), 0, distance)
        helps = _each(nearer[lands] | goals[faces]) & (distance > 0)
        return jnp.stack([distance < NO_WAY, scaled(distance), *helps], axis=1)

    def observe(self, context: Array, state: State, seat: Array) -> Array:
        detours = self.detours(context, state, seat)
        return jnp.concatenate([super().observe(context, state, seat), detours.ravel()])


def _least(x: Array) -> Array:
    """`x.min(-1)` for bytes. A CPU takes 32 at once, and XLA is ten times slower with any more."""
    starts = (max(min(start, x.shape[-1] - 32), 0) for start in range(0, x.shape[-1], 32))
    return reduce(jnp.minimum, (x[..., start : start + 32] for start in starts)).min(-1)


def _each(bits: Array) -> Array:
    """bool[..., target]: the bits of a number, one by one."""
    return bits[..., None] & BITS > 0


def moves(state: State, seat: Array, free: Array) -> tuple[Array, Array]:
    """int[4] each: where each of a chef's moves ends, and the cell that it then faces."""
    me = flat_index(state.level, state.position[seat])
    strides = flat_index(state.level, jnp.asarray(codes.STEPS))[own_directions(state, seat)]
    lands = jnp.where(free[me + strides], me + strides, me)
    return lands, lands + strides


def next_cells(level: Level, values: Array, outside: int = 0) -> list[Array]:
    """`neighbours` for `[cell, ...]`. A row's end meets the next row, but neither is floor."""
    width, others = level.size[1], [(0, 0)] * (values.ndim - 1)
    padded = jnp.pad(values, [(width, width), *others], constant_values=outside)
    return [padded[width + way :][: len(values)] for way in (-width, width, 1, -1)]


def one_move_from(level: Level, goals: Array, free: Array) -> Array:
    """The cells beside a goal, or one further back in a straight line. One move then faces it."""
    beside = [cells & free for cells in next_cells(level, goals)]
    return reduce(or_, (own | next_cells(level, own)[way] for way, own in enumerate(beside))) & free


def targets(table: Array, state: State) -> Array:
    """bool[target, cell], in the order of TARGETS."""
    cells, items, onions, timers = state.flat_grids()
    shared = (table[flat_index(state.level, state.position)] < NO_WAY).all(0)
    return jnp.stack(
        [
            cells == codes.ONION_PILE,
            cells == codes.PLATE_PILE,
            cells == codes.HATCH,
            (cells == codes.POT) & (onions == 0),
            (onions > 0) & (onions < codes.FULL),
            timers > 0,
            (onions == codes.FULL) & (timers == 0),
            items == codes.ONION,
            items == codes.PLATE,
            items == codes.SOUP,
            (cells == codes.COUNTER) & (items == codes.NOTHING) & shared,
        ]
    )


def scaled(distance: Array) -> Array:
    """From 0 to 1, and 0 for what is out of reach."""
    return jnp.where(distance < NO_WAY, jnp.minimum(distance, HORIZON) / HORIZON, 0.0)
