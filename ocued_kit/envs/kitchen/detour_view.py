"""The detour view: the route view, and also the way round a partner who will not move."""

from functools import reduce
from operator import or_

import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.bitboards import Bitboard
from ocued_kit.envs.contract import VIEWS
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.own_frame import own_directions
from ocued_kit.envs.kitchen.route_view import FAR, TARGETS, RouteView, scaled, targets
from ocued_kit.envs.kitchen.rules import State, flat_index
from ocued_kit.envs.paths import until_settled
from ocued_kit.envs.stacks import where

COLUMNS = ("reachable", "distance", "ahead", "back", "right", "left")


@VIEWS.register("detour")
class DetourView(RouteView):
    """The route view's vector, and then `detours`."""

    def detours(self, table: Array, state: State, seat: Array) -> Array:
        """float[target, column]: like the first columns of `routes`, with my partner as a wall."""
        cells, wanted = jnp.arange(len(table)), targets(table, state)
        me, partner = flat_index(state.level, state.position[jnp.array([seat, 1 - seat])])
        free = (state.level.cells.ravel() == codes.FLOOR) & (cells != partner)
        strides = flat_index(state.level, jnp.asarray(codes.STEPS))[own_directions(state, seat)]
        lands = jnp.where(free[me + strides], me + strides, me)
        here, goals = Bitboard.of(cells == me), Bitboard.of(wanted)
        nearer, distance = _search(goals, here, Bitboard.of(free), state.level.size[1])

        def holds(sets: Bitboard, cell: Array) -> Array:
            return (sets & Bitboard.of(cells == cell)).any()

        distance = jnp.where(holds(goals, me + strides[0]), 0, distance)
        helps = [
            (holds(nearer, lands[move]) | holds(goals, lands[move] + strides[move]))
            & (distance > 0)
            for move in range(4)
        ]
        return jnp.stack([distance < FAR, scaled(distance), *helps], axis=1)

    def observe(self, context: Array, state: State, seat: Array) -> Array:
        detours = self.detours(context, state, seat)
        return jnp.concatenate([super().observe(context, state, seat), detours.ravel()])


def _search(goals: Bitboard, here: Bitboard, free: Bitboard, width: int) -> tuple[Bitboard, Array]:
    """For each set of goals: the cells nearer to facing one than `here` is, and its distance."""
    ways = (-width, width, 1, -1)  # No shift wraps floor round an edge, for the border has none.
    # One move is enough from beside a goal, or from one cell further back in a straight line.
    beside = [goals.shifted(way) & free for way in ways]
    last = reduce(or_, (own | own.shifted(way) for own, way in zip(beside, ways, strict=True)))

    def grow(search: tuple[Bitboard, Array]) -> tuple[Bitboard, Array]:
        nearer, distance = search
        wider = reduce(or_, map(nearer.shifted, ways), nearer | last) & free
        arrived, stuck = (wider & here).any(), ~(wider ^ nearer).any()
        distance = jnp.where(arrived, distance, jnp.minimum(distance + 1, FAR - 1))
        return where(arrived, nearer, wider), jnp.where(stuck, FAR, distance)

    return until_settled(grow, (goals ^ goals, jnp.ones(len(TARGETS), jnp.int32)))
