"""A creature of habit: a quick partner to train beside, whose habits are drawn for each episode.

It gives each cell a worth, and heads for the one whose worth most exceeds its distance. It searches
for nothing, because the route view's table holds every distance, with no partner in the way.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.contract import View
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.route_view import NO_WAY, RouteView
from ocued_kit.envs.kitchen.rules import State, faced, flat_index
from ocued_kit.envs.stacks import look_up

NEEDED, SPARE, NEVER = 200.0, 100.0, -1e4  # Worths, in steps.
CHANCES = {  # The share of partners that have each habit.
    "skips_onions": 0.12,
    "skips_plates": 0.12,
    "leaves_soup": 0.06,  # On a counter.
    "passes": 0.1,  # It leaves onions on counters, although it could walk to a pot.
    "heeds": 0.6,  # It counts what its partner holds, and what it has passed.
    "stocks_up": 0.4,  # With nothing to do, it fetches an onion.
    "puts_down": 0.6,  # What it has no use for. The others hold on to it.
    "queues": 0.4,  # At a pot that is not ready for what it holds.
    "one_way": 0.25,  # It never steps back to where it came from.
    "sidesteps": 0.3,  # It does not walk into its partner.
    "picky": 0.35,  # Of the counters that both can reach, it looks only at its favourite.
}


class Creature(View):
    """The habits, and what they make of a state. Cells go by flat index here."""

    def draw(self, key: Array) -> dict[str, Array]:
        """One partner's habits."""
        coins, numbers, likes = jnp.split(jax.random.uniform(key, (80,)), [len(CHANCES), 20])
        habits = dict(zip(CHANCES, coins < jnp.array(list(CHANCES.values())), strict=True))
        habits["skips_plates"] &= ~habits["skips_onions"]
        return (
            habits
            | {
                "plate_first": 30 * numbers[0]
                - 8,  # How much further it goes for one than an onion.
                "plate_at": jnp.where(
                    numbers[1] < 0.15, 2, codes.FULL
                ),  # Onions in the pot by then.
                "patience": 1000
                ** (1.5 * numbers[2] - 0.25),  # Steps for which it pushes when barred.
                "fidgets": 0.5 * 0.05 ** numbers[4],  # Its chance of a random move, when idle.
                "likes": likes * 60 ** numbers[3],  # Favourite cells. Larger levels repeat these.
                "ties": numbers[5:] / 2,  # Among moves that are equally good.
            }
        )

    def blank_memory(self, count: int) -> Array:
        """int[env, 3]: its cell, the one before that, and the steps for which it was barred."""
        return jnp.zeros((count, 3), int)

    def prepare(self, level: Level) -> Array:
        return RouteView().prepare(level)

    def observe(self, context: Array, state: State, seat: Array) -> Any:
        """The state and the seat, where each move ends, and distances from there and for both."""
        chefs = flat_index(state.level, state.position[jnp.array([seat, 1 - seat])])
        strides = flat_index(state.level, jnp.asarray(codes.STEPS))
        is_floor = state.level.cells.ravel()[chefs[0] + strides] == codes.FLOOR
        lands = chefs[0] + is_floor * strides
        return state, seat, lands, look_up(context, jnp.append(lands, chefs))

    def act(self, habits: Any, key: Array, memory: Array, seen: Any) -> tuple[Array, Array]:
        """The new memory, and the kitchen's action, in one game."""
        state, seat, lands, distance = seen
        me, them = flat_index(state.level, state.position[jnp.array([seat, 1 - seat])])
        mine, theirs = distance[4:] < NO_WAY
        likes = jnp.resize(habits["likes"], mine.shape)
        shared = mine & theirs & (state.level.cells.ravel() == codes.COUNTER)
        mine &= ~(habits["picky"] & shared & (likes < jnp.max(likes * shared)))
        worth = jnp.where(mine, worths(habits, state, seat, mine, theirs), NEVER)
        distance = distance.at[4].set(distance[4] * (jnp.arange(len(mine)) != faced(state)[seat]))
        goal = jnp.argmax(worth + likes - distance[4])

        came_from = jnp.where(me == memory[0], memory[1], memory[0])
        faces = lands + flat_index(state.level, jnp.asarray(codes.STEPS))
        shunned = habits["one_way"] & (lands == came_from)
        shunned |= habits["sidesteps"] & (lands == them)
        cost = distance[:4, goal] + 20.0 * shunned + 50.0 * (lands == me)
        move = jnp.argmin(jnp.where((faces == goal) & (lands != them), 0, cost) + habits["ties"])
        has_goal, arrived = worth[goal] > 0, distance[4, goal] == 0
        barred = (memory[2] + 1) * (has_goal & ~arrived & (me == memory[0]))
        action = jnp.where(has_goal, jnp.where(arrived, codes.INTERACT, move), codes.STAY)
        # One that never stirred from a pot would leave its partner with nothing to learn.
        luck, any_move = jax.random.uniform(key, (2,))
        fidgets = (worth[goal] < SPARE) & (luck < habits["fidgets"])
        gives_up = barred > 1 + habits["patience"]
        action = jnp.where(fidgets | gives_up, jnp.int32(4 * any_move), action)
        return jnp.stack([me, came_from, barred]), action


def worths(habits: Any, state: State, seat: Array, mine: Array, theirs: Array) -> Array:
    """[cell]: what each is worth to this chef now. `mine` and `theirs` are the cells in reach."""
    cells, items, onions, timers = state.flat_grids()
    hand, pots = state.holding[seat], (cells == codes.POT) & (mine | theirs)
    free, cooks = (cells == codes.COUNTER) & (items == codes.NOTHING), jnp.any(pots & mine)
    hands_on = ~cooks | (habits["passes"] & (hand == codes.ONION))

    def fetching(item: int, pile: int, wanted: Array, passes: Array, skips: Array) -> Any:
        """Whether one more is wanted, and the cells at which to get it."""
        coming = (state.holding[1 - seat] == item) * jnp.any(pots & theirs)
        coming += passes * jnp.sum((items == item) & theirs)
        has_pile = jnp.any((cells == pile) & mine)
        sources = (cells == pile) | ((items == item) & ~(passes & has_pile))
        # It skips only what its partner can do in its place.
        skips &= cooks & jnp.any(pots & theirs) & jnp.any((cells == pile) & theirs)
        sources &= ~skips
        return (wanted > habits["heeds"] * coming) & jnp.any(sources & mine), sources

    room = jnp.sum(pots * (codes.FULL - onions))
    due = jnp.sum(pots & (onions >= habits["plate_at"]))
    passes = ~cooks | habits["passes"]
    onion, get_onion = fetching(codes.ONION, codes.ONION_PILE, room, passes, habits["skips_onions"])
    plate, get_plate = fetching(codes.PLATE, codes.PLATE_PILE, due, ~cooks, habits["skips_plates"])
    serves = jnp.any((cells == codes.HATCH) & mine) & ~habits["leaves_soup"]
    empty_handed = (
        get_onion * jnp.where(onion, NEEDED, SPARE * habits["stocks_up"])
        + get_plate * plate * (NEEDED + habits["plate_first"])
        + (items == codes.SOUP) * serves * 1.2 * NEEDED
    )
    has_onion = hand == codes.ONION
    useful = pots & jnp.where(has_onion, onions < codes.FULL, onions == codes.FULL)
    puts_down = habits["puts_down"] | jnp.where(has_onion, plate, onion)
    carrying = (
        useful * ~hands_on * (NEEDED + 3 * onions - timers / 2)
        + free * theirs * hands_on * jnp.where(has_onion, onion, plate) * NEEDED
        + free * ~useful.any() * puts_down * SPARE
        + pots * habits["queues"] * SPARE / 4
    )
    serving = jnp.where(serves, cells == codes.HATCH, free * (1 + theirs)) * NEEDED
    worth = jnp.select(
        [hand == codes.NOTHING, hand == codes.SOUP], [empty_handed, serving], carrying
    )
    return jnp.where(worth > 0, worth, NEVER)
