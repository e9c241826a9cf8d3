"""The team view: the detour view, and what a chef must know to pass things to a stranger."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.contract import VIEWS
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.own_frame import CELLS, ITEMS
from ocued_kit.envs.kitchen.route_view import COLUMNS, NO_WAY, DetourView, next_cells
from ocued_kit.envs.kitchen.rules import State, faced, flat_index

TARGETS = (
    "passed onion",
    "passed plate",
    "free for passing",
    "spare counter",
    "beside my partner",
    "before my partner",
    "next pot done",
)
WATCHED = (
    *("my cell", "partner's cell", "my hand", "partner's hand"),
    *("partner has an onion", "partner has a plate", "onions in pots", "things on counters"),
)
MANY = 3  # Counts of counters and of pots end here.
UNSEEN = codes.HATCH + 1  # A cell of no kind: it is neither floor nor a target.


@VIEWS.register("team")
class TeamView(DetourView):
    """The detour view's vector, routes to more targets, and the partner's side of the work."""

    highest = 1
    grows_from: ClassVar[tuple[str, ...]] = ("route", "detour")
    labels = (
        *DetourView.labels,
        ("more routes", TARGETS, COLUMNS),
        ("passing counters hold", ("",), ITEMS),
        ("pots in reach of", ("me", "partner"), ("wait", "onions missing", "full")),
        ("before my partner", ("",), CELLS + ITEMS[1:]),
    )

    def observe(self, context: Array, state: State, seat: Array) -> Array:
        cells, items, onions, timers = state.flat_grids()
        chefs = flat_index(state.level, state.position[jnp.array([seat, 1 - seat])])
        reaches, passing = context[chefs] < NO_WAY, passing_counters(context, state)
        index, before = jnp.arange(len(cells)), faced(state)[1 - seat]
        beside = sum(next_cells(state.level, index == chefs[1])) > 0
        wait = jnp.where(reaches & (onions == codes.FULL), timers, codes.COOKING_TIME)  # [chef]
        holds = passing & (items == jnp.arange(4)[:, None])  # [item, cell]
        targets = [
            holds[codes.ONION],
            holds[codes.PLATE],
            holds[codes.NOTHING],
            (cells == codes.COUNTER) & (items == codes.NOTHING) & ~passing,
            passing & beside,
            passing & (index == before),
            (onions == codes.FULL) & (wait[0] == wait[0].min()),
        ]
        pots = reaches & (cells == codes.POT)
        work = [
            wait.min(1) / codes.COOKING_TIME,
            _few(jnp.sum(pots * (codes.FULL - onions), 1) / codes.FULL),
            _few(jnp.sum(pots & (onions == codes.FULL), 1)),
        ]
        parts = [
            super().observe(context, state, seat),
            self.routes(context, state, seat, jnp.stack(targets)),
            _few(holds.sum(1)),
            jnp.stack(work, 1),
            cells[before] == jnp.arange(6),
            items[before] == jnp.arange(1, 4),
        ]
        return jnp.concatenate([jnp.ravel(part).astype(jnp.float32) for part in parts])

    def overlook(self, table: Array, state: State, seat: Array, draws: Array, share: Any) -> State:
        """The kitchen for a chef who never looks at about `share` of its pots and passing counters.

        `draws` is a random number for each cell. The lowest are overlooked, and never the highest.
        """
        cells = state.level.cells.ravel()
        mine = table[flat_index(state.level, state.position[seat])] < NO_WAY
        kinds = jnp.stack([passing_counters(table, state), (cells == codes.POT) & mine])
        draws = jnp.resize(draws, (len(cells),))
        highest = jnp.where(kinds, draws, 0).max(1, keepdims=True)
        unseen = (kinds & (draws < jnp.minimum(share, highest))).any(0).reshape(state.level.size)
        level = state.level.replace(cells=jnp.where(unseen, UNSEEN, state.level.cells))
        grids = {name: getattr(state, name) * ~unseen for name in ("items", "onions", "timers")}
        return state.replace(level=level, **grids)

    def alone(self, state: State, seat: Array) -> State:
        """The kitchen for a chef who believes that the other still stands idle at its start."""
        other = jnp.arange(2) != seat
        position = jnp.where(other[:, None], state.level.chefs, state.position)
        return state.replace(position=position, holding=state.holding * ~other)


@VIEWS.register("watch")
class WatchView(TeamView):
    """The team view's vector, and then the numbers whose changes the `patient` network times."""

    highest = 1
    grows_from = ("route", "detour", "team")
    labels = (*TeamView.labels, ("watched", ("",), WATCHED))

    def observe(self, context: Array, state: State, seat: Array) -> Array:
        us = jnp.array([seat, 1 - seat])
        cells, hands = flat_index(state.level, state.position[us]), state.holding[us]
        news = watched(cells, hands, state.onions.sum(), jnp.sum(state.items > 0))
        return jnp.concatenate([super().observe(context, state, seat), news])


def watched(cells: Array, hands: Array, onions: Array, items: Array) -> Array:
    """float[..., WATCHED], from 0 to 1. `cells` and `hands` are [..., 2], with mine first."""
    theirs = hands[..., 1:] == jnp.array([codes.ONION, codes.PLATE])
    numbers = jnp.concatenate([cells, hands, theirs, jnp.stack([onions, items], -1)], -1)
    return 1 / (1.0 + numbers)


def passing_counters(table: Array, state: State) -> Array:
    """bool[cell]: the counters that both chefs can reach, and that have floor on several sides."""
    cells = state.level.cells.ravel()
    shared = (table[flat_index(state.level, state.position)] < NO_WAY).all(0)
    sides = sum(next_cells(state.level, (cells == codes.FLOOR).astype(jnp.int8)))
    return (cells == codes.COUNTER) & shared & (sides > 1)


def _few(count: Array) -> Array:
    return jnp.minimum(count, MANY) / MANY
