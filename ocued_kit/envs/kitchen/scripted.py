"""A hand-written chef, as a baseline and a partner. It plans its route and gives way."""

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Decision, Observation, Player, View
from ocued_kit.envs.kitchen.analysis import reach
from ocued_kit.envs.kitchen.chores import chore
from ocued_kit.envs.kitchen.codes import FLOOR, INTERACT, STATIONS, STAY
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.rules import State
from ocued_kit.envs.paths import FAR, beside, distances, flood, mark, neighbours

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

    def act(self, key: Array, memory: Notes, observation: Observation) -> tuple[Notes, Decision]:
        draws = jax.random.uniform(key, (*observation.first.shape, 5))
        memory, action = jax.vmap(jax.vmap(_act))(
            draws, memory, observation.first, *observation.own
        )
        return memory, Decision(action)


def _act(
    draws: Array, notes: Notes, first: Array, stands: Array, state: State, seat: Array
) -> tuple[Notes, Array]:
    """One chef's action. Arrays that begin `[2]` hold my value and then my partner's."""
    us, floor = jnp.array([seat, 1 - seat]), state.level.cells == FLOOR
    chefs = mark(state.level.size, state.position[us])
    sides = flood(chefs, floor & ~chefs[::-1])
    (me, them), hands = chefs, beside(stands[us])

    goals, uses = jax.vmap(chore, (None, 0, 0, 0))(state, us, hands, hands[::-1])
    was_there = ~first & jnp.all(state.position == notes.positions, axis=-1)[:, us]
    same_hands = ~first & (state.holding[1 - seat] == notes.their_hand)
    notes = Notes(
        positions=jnp.stack([state.position, notes.positions[0]]),
        their_hand=state.holding[1 - seat],
        still=jnp.where(same_hands & was_there[0, 1] & uses[1], notes.still + 1, 0),
        unhelpful=jnp.where(same_hands, notes.unhelpful + goals[1].any(), 0),
    )

    # A partner who is no help becomes a mere obstacle, provided that I can manage without it.
    in_reach = jnp.where(beside(sides[0]), state.level.cells, FLOOR)
    can_manage = jnp.isin(jnp.array(list(STATIONS)), in_reach).all()
    solo = can_manage & ((notes.still > PATIENCE) | (notes.unhelpful > TRUST))
    nothing = jnp.zeros_like(me)
    own_goal, own_use = chore(state, seat, beside(sides[0]), nothing)
    goals = jnp.where(solo, jnp.stack([own_goal, nothing]), goals)
    use = jnp.where(solo, own_use, uses[0])

    goal_at = jnp.any(neighbours(goals[0]) & me, axis=(1, 2))  # For each direction.
    rank = 2 * state.holding[us] + us  # Soup goes before a plate, and a plate before an onion.
    way, gives_way = slope(floor, chefs, sides, goals, goal_at.any() & ~use, rank[0] < rank[1])
    next_door = at(neighbours(way, FAR), me)
    step = jnp.argmin(next_door + draws[:4] / 2)
    # Two chefs who bump, or dodge in step, would do so for ever, so each pauses at random.
    both_turn_back = jnp.all(was_there[1] & ~was_there[0])
    dithers = both_turn_back | (was_there[1, 0] & jnp.any(beside(beside(me) | me) & them))
    walks = (next_door[step] < at(way, me)) & ~(dithers & (draws[4] < 0.4))

    facing_goal = goal_at[state.facing[seat]]
    on_arrival = jnp.where(facing_goal, jnp.where(use, INTERACT, STAY), goal_at.argmax())
    arrived = goal_at.any() & ~gives_way
    return notes, jnp.where(arrived, on_arrival, jnp.where(walks, step, STAY))


def slope(
    floor: Array, chefs: Array, sides: Array, goals: Array, waiting: Array, polite: Array
) -> tuple[Array, Array]:
    """Distances for me to walk down, and whether they lead out of my partner's way.

    Arrays that begin `[2]` hold my value and then my partner's. Cells are given as masks.

    Args:
        chefs: [2, height, width], where each stands.
        sides: [2, height, width], the floor that each can get to without passing the other.
        goals: [2, height, width], the cells that each wants to face. An idle chef has none.
        waiting: I am at my goal, but cannot use it yet.
        polite: I am the one to back out if either of us could.
    """
    (me, them), spots = chefs, beside(goals)
    to_chef, to_goal = distances(jnp.stack([chefs, spots]), floor)
    busy = goals.any((1, 2))
    paths = busy[:, None, None] & (to_chef + to_goal == at(to_goal, chefs)[:, None, None])
    refuges = sides & ~paths[::-1]
    around, to_refuge = distances(jnp.stack([spots[0], refuges[0]]), floor & ~them)

    i_am_barred, i_bar_them = busy & ~jnp.any(sides & spots, axis=(1, 2))
    i_have_refuge, they_have_refuge = refuges.any((1, 2))
    on_their_path = jnp.any(me & paths[1])
    rooms = sides.sum((1, 2))
    outside = rooms[0] + polite > rooms[1]  # There is more room behind me than behind them.
    # If neither can step aside, both go to a fork. Unlike room, forks stay as the chefs walk.
    my_fork, their_fork = jnp.any(sides & (neighbours(floor).sum(0) > 2), axis=(1, 2))
    leads = jnp.where(my_fork == their_fork, polite, my_fork)

    steps_aside = on_their_path & (~busy[0] | (i_bar_them & waiting & i_have_refuge))
    either_could = i_have_refuge & they_have_refuge
    my_turn = jnp.where(either_could, polite, i_have_refuge | (~they_have_refuge & leads))
    backs_out = i_am_barred & i_bar_them & my_turn
    lets_out = i_am_barred & leads & ~busy[1] & ~they_have_refuge  # Of a dead end that I need.
    gives_way = steps_aside | backs_out | lets_out

    away = jnp.where(sides[0], -to_chef[1], FAR)
    aside = jnp.where(i_have_refuge & ~lets_out, to_refuge, jnp.where(leads, away, to_chef[1]))
    # Queueing, I keep off my partner's path and leave it room to come out.
    keep_off = ~i_bar_them & ((paths[1] & ~on_their_path) | (outside & beside(them)))
    queue = jnp.where(keep_off & ~me, FAR, to_goal[0])
    return jnp.where(gives_way, aside, jnp.where(i_am_barred, queue, around)), gives_way


def at(values: Array, cell: Array) -> Array:
    """The value at the one marked `cell`."""
    return jnp.sum(jnp.where(cell, values, 0), axis=(-2, -1))
