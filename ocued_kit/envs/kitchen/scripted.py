"""A hand-written chef, as a baseline and a partner. It plans its route and gives way."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Decision, Observation, Player, View
from ocued_kit.envs.kitchen.analysis import reach
from ocued_kit.envs.kitchen.bitboards import (
    beside,
    count,
    flood,
    holds,
    packed,
    search,
    shortest_paths,
)
from ocued_kit.envs.kitchen.chores import chore
from ocued_kit.envs.kitchen.codes import FLOOR, HATCH, INTERACT, STATIONS, STAY, STEPS
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.rules import State
from ocued_kit.envs.paths import FAR, mark, neighbours

PATIENCE = 6  # Steps for which a partner with work to do may stand still before it is given up on.
TRUST = 40  # Steps for which it may walk about and do nothing.


class Map(struct.PyTreeNode):
    """What the script knows of a level. Here every set of cells is a bitboard."""

    kinds: Array  # The cells of each code.
    hands: Array  # By seat: the cells that each chef can touch.
    forks: Array


class WholeState(View):
    """The script sees its map, the state itself, and its seat."""

    def prepare(self, level: Level) -> Map:
        kinds = packed(level.cells == jnp.arange(HATCH + 1)[:, None, None])
        forks = neighbours(level.cells == FLOOR).sum(0) > 2
        return Map(kinds, beside(packed(reach(level))), packed(forks))

    def observe(self, context: Map, state: State, seat: Array) -> tuple[Map, State, Array]:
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
    draws: Array, notes: Notes, first: Array, known: Map, state: State, seat: Array
) -> tuple[Notes, Array]:
    """One chef's action. Arrays that begin `[2]` hold my value and then my partner's."""
    us, floor = jnp.array([seat, 1 - seat]), known.kinds[FLOOR]
    chefs = packed(mark(state.level.size, state.position[us]))
    sides = flood(chefs, floor & ~chefs[::-1])
    (me, them), nothing = chefs, jnp.zeros_like(floor)

    # Three chores: mine, my partner's, and mine if I were to cook alone.
    mine, theirs = known.hands[us]
    hands = jnp.stack([mine, theirs, beside(sides[0])]), jnp.stack([theirs, mine, nothing])
    goals, uses = jax.vmap(partial(chore, known.kinds, state))(jnp.append(us, seat), *hands)
    was_there = ~first & jnp.all(state.position == notes.positions, axis=-1)[:, us]
    same_hands = ~first & (state.holding[1 - seat] == notes.their_hand)
    notes = Notes(
        positions=jnp.stack([state.position, notes.positions[0]]),
        their_hand=state.holding[1 - seat],
        still=jnp.where(same_hands & was_there[0, 1] & uses[1], notes.still + 1, 0),
        unhelpful=jnp.where(same_hands, notes.unhelpful + goals[1].any(), 0),
    )

    # A partner who is no help becomes a mere obstacle, provided that I can manage without it.
    can_manage = jnp.all(count(known.kinds[jnp.array(list(STATIONS))] & beside(sides[0])))
    solo = can_manage & ((notes.still > PATIENCE) | (notes.unhelpful > TRUST))
    goals = jnp.where(solo, jnp.stack([goals[2], nothing]), goals[:2])
    use = jnp.where(solo, uses[2], uses[0])

    next_door = state.position[seat] + STEPS
    goal_at = holds(goals[0], next_door)  # For each direction.
    rank = 2 * state.holding[us] + us  # Soup goes before a plate, and a plate before an onion.
    waiting, polite = goal_at.any() & ~use, rank[0] < rank[1]
    onward, left, gives_way = way(known, chefs, sides, goals, waiting, polite)
    leads_on = holds(onward, next_door)
    step = jnp.argmin(jnp.where(leads_on, left, FAR) + draws[:4] / 2)
    # Two chefs who bump, or dodge in step, would do so for ever, so each pauses at random.
    both_turn_back = jnp.all(was_there[1] & ~was_there[0])
    dithers = both_turn_back | (was_there[1, 0] & jnp.any(beside(beside(me) | me) & them))
    walks = leads_on.any() & ~(dithers & (draws[4] < 0.4))

    facing_goal = goal_at[state.facing[seat]]
    on_arrival = jnp.where(facing_goal, jnp.where(use, INTERACT, STAY), goal_at.argmax())
    arrived = goal_at.any() & ~gives_way
    return notes, jnp.where(arrived, on_arrival, jnp.where(walks, step, STAY))


def way(
    known: Map, chefs: Array, sides: Array, goals: Array, waiting: Array, polite: Array
) -> tuple[Array, Array, Array]:
    """Cells for me to step onto, the distance that is then left, and whether I am giving way.

    Arrays that begin `[2]` hold my value and then my partner's.

    Args:
        chefs: [2, height], where each stands.
        sides: [2, height], the floor that each can get to without passing the other.
        goals: [2, height], the cells that each wants to face. An idle chef has none.
        waiting: I am at my goal, but cannot use it yet.
        polite: I am the one to back out if either of us could.
    """
    (me, them), spots, floor, busy = chefs, beside(goals), known.kinds[FLOOR], goals.any(1)
    paths = busy[:, None] * jax.vmap(shortest_paths, (0, None, 0))(spots, floor, chefs)
    refuges = sides & ~paths[::-1]

    i_am_barred, i_bar_them = busy & ~jnp.any(sides & spots, axis=1)
    i_have_refuge, they_have_refuge = refuges.any(1)
    on_their_path = jnp.any(me & paths[1])
    rooms = count(sides)
    outside = rooms[0] + polite > rooms[1]  # There is more room behind me than behind them.
    # If neither can step aside, both go to a fork. Unlike room, forks stay as the chefs walk.
    my_fork, their_fork = jnp.any(sides & known.forks, axis=1)
    leads = jnp.where(my_fork == their_fork, polite, my_fork)

    steps_aside = on_their_path & (~busy[0] | (i_bar_them & waiting & i_have_refuge))
    either_could = i_have_refuge & they_have_refuge
    my_turn = jnp.where(either_could, polite, i_have_refuge | (~they_have_refuge & leads))
    backs_out = i_am_barred & i_bar_them & my_turn
    lets_out = i_am_barred & leads & ~busy[1] & ~they_have_refuge  # Of a dead end that I need.
    gives_way = steps_aside | backs_out | lets_out

    # With no refuge, the chef who leads walks away from the other, who follows.
    takes_refuge, queues = i_have_refuge & ~lets_out, i_am_barred & ~gives_way
    by_them = gives_way & ~takes_refuge
    target = jnp.where(gives_way, jnp.where(takes_refuge, refuges[0], them), spots[0])
    left, (_, nearer, _) = search(target, jnp.where(by_them | queues, floor, floor & ~them), me)
    # Queueing, I keep off my partner's path and leave it room to come out.
    keep_off = (queues & ~i_bar_them) * (paths[1] * ~on_their_path | outside * beside(them))
    onward = jnp.where(by_them & leads, sides[0] & ~nearer, nearer & ~keep_off) * (left > 0)
    return onward, jnp.where(by_them & leads, -left, left) - 1, gives_way
