"""A hand-written chef, as a baseline and a partner. It plans its route and gives way."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Decision, Player, Sight, View
from ocued_kit.envs.kitchen.analysis import reach
from ocued_kit.envs.kitchen.chores import chore
from ocued_kit.envs.kitchen.codes import FLOOR, INTERACT, STAY
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.paths import FAR, beside, distances, flood, neighbours
from ocued_kit.envs.kitchen.rules import State, mark

PATIENCE = 6  # Steps for which a partner with work to do may stand still before it is given up on.
TRUST = 40  # Steps for which it may walk about and do nothing.


class WholeState(View):
    """The script sees the state itself, its seat, and where each chef can get to."""

    def prepare(self, level: Level) -> Array:
        return reach(level)

    def observe(self, context: Array, state: State, seat: Array) -> tuple[Array, State, Array]:
        return context, state, seat


class Notes(struct.PyTreeNode):
    """What the script remembers."""

    positions: Array  # int[2, seat, 2]: one step ago, and two.
    their_hand: Array
    still: Array  # Steps since the partner last moved, used its hands, or had a pot to wait for.
    unhelpful: Array  # Steps since it last used its hands.


class ScriptedChef(Player):
    """Picks a chore, takes the shortest way there, and steps aside when it is in the way."""

    view: View = struct.field(pytree_node=False, default=WholeState())

    def blank_memory(self, shape: tuple[int, ...]) -> Notes:
        zeros = jnp.zeros(shape, jnp.int32)
        return Notes(jnp.zeros((*shape, 2, 2, 2), jnp.int32), zeros, zeros, zeros)

    def act(self, key: Array, memory: Notes, sight: Sight) -> tuple[Notes, Decision]:
        luck = jax.random.uniform(key, (*sight.first.shape, 5))
        memory, action = jax.vmap(jax.vmap(_act))(luck, memory, sight.first, *sight.own)
        return memory, Decision(action)


def _act(
    luck: Array, notes: Notes, first: Array, stands: Array, state: State, seat: Array
) -> tuple[Notes, Array]:
    floor = state.level.cells == FLOOR
    me, them = (mark(state.level, state.position[chef]) for chef in (seat, 1 - seat))
    sides = flood(jnp.stack([me, them]), floor & ~jnp.stack([them, me]))
    mine, theirs = beside(stands[seat]), beside(stands[1 - seat])

    # My chore, my partner's as I would do it, and mine if I had to do without my partner.
    (shared, their_goal, alone), (use_shared, they_use, use_alone) = jax.vmap(
        chore, (None, 0, 0, 0)
    )(
        state,
        jnp.array([seat, 1 - seat, seat]),
        jnp.stack([mine, theirs, beside(sides[0])]),
        jnp.stack([theirs, mine, jnp.zeros_like(mine)]),
    )
    was_there = ~first & jnp.all(state.position == notes.positions, axis=-1)  # [steps ago, seat]
    same_hands = ~first & (state.holding[1 - seat] == notes.their_hand)
    notes = Notes(
        positions=jnp.stack([state.position, notes.positions[0]]),
        their_hand=state.holding[1 - seat],
        still=jnp.where(same_hands & was_there[0, 1 - seat] & they_use, notes.still + 1, 0),
        unhelpful=jnp.where(same_hands, notes.unhelpful + 1, 0),
    )
    is_absent = (notes.still > PATIENCE) | (notes.unhelpful > TRUST)
    solo = is_absent & alone.any()
    goal, use = jnp.where(solo, alone, shared), jnp.where(solo, use_alone, use_shared)

    way, gives_way = _route(floor, me, them, sides, goal, use, their_goal, solo, seat)
    next_door = _at(neighbours(way, FAR), me)
    step = jnp.argmin(next_door + luck[:4] / 2)
    # Two chefs who bump, or dodge in step, would do so for ever, so each pauses at random.
    dithers = was_there[1, seat] & jnp.any(beside(beside(me) | me) & them)
    walks = (next_door[step] < _at(way, me)) & ~(dithers & (luck[4] < 0.4))

    goal_at = jnp.any(neighbours(goal) & me, axis=(1, 2))  # For each direction.
    at_goal = jnp.where(
        goal_at[state.facing[seat]], jnp.where(use, INTERACT, STAY), goal_at.argmax()
    )
    return notes, jnp.where(goal_at.any() & ~gives_way, at_goal, jnp.where(walks, step, STAY))


def _route(
    floor: Array,
    me: Array,
    them: Array,
    sides: Array,
    goal: Array,
    use: Array,
    their_goal: Array,
    solo: Array,
    seat: Array,
) -> tuple[Array, Array]:
    """A slope to walk down, and whether it leads out of my partner's way and not to my goal."""
    spots, their_spots = beside(goal), beside(their_goal)
    around, through, their_through, to_me, to_them = distances(
        jnp.stack([spots, spots, their_spots, me, them]), jnp.stack([floor & ~them, *[floor] * 4])
    )
    my_path = to_me + through == _at(through, me)
    their_path = their_goal.any() & (to_them + their_through == _at(their_through, them))
    refuge = distances(sides[0] & ~their_path, floor & ~them)
    has_refuge = _at(refuge, me) < FAR
    i_am_barred = goal.any() & ~jnp.any(sides[0] & spots)
    i_bar_them = their_goal.any() & ~jnp.any(sides[1] & their_spots)
    # Where each is in the other's way, the one with more room behind it backs out.
    outside = sides[0].sum() + seat / 2 > sides[1].sum() + (1 - seat) / 2
    waiting = ~use & jnp.any(me & spots)

    steps_aside = jnp.any(me & their_path) & (~goal.any() | (i_bar_them & waiting & has_refuge))
    backs_out = i_am_barred & i_bar_them & outside
    lets_out = i_am_barred & outside & ~their_goal.any() & ~jnp.any(sides[1] & ~my_path)
    hangs_back = i_am_barred & outside & (_at(to_them, me) <= 2)
    gives_way = (steps_aside | backs_out | lets_out) & ~solo

    away = jnp.where(sides[0], -to_them, FAR)
    aside = jnp.where(has_refuge & ~lets_out, refuge, jnp.where(outside, away, to_them))
    onward = jnp.where(i_am_barred, jnp.where(hangs_back, FAR, through), around)
    return jnp.where(gives_way, aside, onward), gives_way


def _at(values: Array, cell: Array) -> Any:
    """The value at the one marked `cell`."""
    return jnp.sum(jnp.where(cell, values, 0), axis=(-2, -1))
