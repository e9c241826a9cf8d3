"""The partners of `held-out-rules`. Each follows a few fixed rules, much as a new player does.

They are for testing only, so no other player shares this code. A follower is a network on the grid
view, whose weights are its `Rules`. So it is stored, loaded and played as any policy is.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.challenge.centring import CODES, codes
from ocued_kit.envs.contract import Observation
from ocued_kit.envs.kitchen import grid_view as channel
from ocued_kit.envs.kitchen.codes import FULL, INTERACT, STAY, STEPS
from ocued_kit.envs.paths import FAR, beside, flood, neighbours, until_settled
from ocued_kit.errors import KitError
from ocued_kit.models.network import NETWORKS, ActorCritic

CYCLE, SPELL = 80, 20  # One who idles or litters does so for a spell in each cycle of steps.
RETREAT = 3  # Steps for which one who gives way backs off.
LONG_WAY = 20  # The steps that a follower will walk to avoid a step that it dislikes.


class Rules(NamedTuple):
    """What sets one follower apart. Each is 0 or 1, unless it says otherwise."""

    onions: Any = 1  # It brings onions.
    plates: Any = 1  # It brings plates, and serves.
    only: Any = 0  # It uses the first (1) or the last (-1) pot, and counter for passing, alone.
    circles: Any = 0  # It goes round its room clockwise (1) or against the clock (-1).
    goes_round: Any = 0  # It takes another way if its partner stands on the shortest.
    gives_way: Any = 0  # It backs off when the two are in each other's way.
    slow: Any = 0  # It acts in every second step.
    idles: Any = 0  # Now and then it stands in a doorway, or else in front of a pot.
    litters: Any = 0  # Now and then it leaves whatever it holds on a counter.


@NETWORKS.register("rule-follower")
class RuleFollower(ActorCritic):
    """Its memory is the time, its last cell if it meant to walk, and its steps of retreat."""

    plans: ClassVar[bool] = True
    any_size: ClassVar[bool] = True

    def setup(self) -> None:
        self.actor_rules = self.param("actor_rules", lambda _: jnp.array(Rules(), float))

    def check(self) -> None:
        raise KitError("A rule follower has nothing to learn. Choose another network.architecture.")

    def blank_memory(self, shape: tuple[int, ...]) -> Any:
        return jnp.zeros((*shape, 3), int)

    def plan(self, grid: Array) -> Array:
        """[env, agent, 2, height, width]: the floor of my room, and of my partner's."""
        chefs = jnp.moveaxis(grid[..., [channel.ME, channel.OTHER]] > 0, -1, -3)
        return flood(chefs, codes(grid)[..., None, :, :] <= 0)

    def __call__(self, memory: Any, observation: Observation) -> tuple[Any, Array, None]:
        rooms = self.plan(observation.own[0]) if observation.plan is None else observation.plan
        each = jax.vmap(jax.vmap(follow, (None, 0, 0, 0)), (None, 0, 0, 0))

        def step(memory: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            return each(Rules(*self.actor_rules), memory * ~now[1][..., None], now[0], rooms)

        memory, allowed = jax.lax.scan(step, memory, (observation.own, observation.first))
        return memory, jnp.where(allowed, 0.0, -1e9), None


def follow(rules: Rules, memory: Array, grid: Array, rooms: Array) -> tuple[Array, Array]:
    """The new memory, and bool[action]: those from which it picks one at random."""
    (time, walked_from, retreat), room = memory, rooms[0]
    me, them = grid[..., channel.ME] > 0, grid[..., channel.OTHER] > 0
    in_spell, pots = time % CYCLE >= CYCLE - SPELL, grid[..., channel.POT] > 0
    goals, uses = errand(rules, grid, rooms, (rules.litters > 0) & in_spell)
    up, down, right, left = neighbours(room)
    doorways = room & (up == down) & (right == left) & (up != right)
    idles = (rules.idles > 0) & in_spell
    spots = jnp.where(idles, _first([doorways, beside(pots) & room]), beside(goals) & room)

    def around_me(values: Array) -> Array:
        return jnp.sum(values * me, (-2, -1))

    step = around_me(ways(rules, spots, room, them)).argmin()
    walks, goal_at = spots.any() & ~jnp.any(spots & me), around_me(neighbours(goals)) > 0
    facing = around_me(jnp.moveaxis(grid[..., channel.MY_FACING :][..., :4], -1, 0)).argmax()
    at_goal = jnp.where(goal_at[facing], jnp.where(uses, INTERACT, STAY), goal_at.argmax())
    action = jnp.where(walks, step, jnp.where(goal_at.any() & ~idles, at_goal, STAY))

    # They are in each other's way if my step failed, or if I wait where my partner wants to go.
    cell, their_facing = me.argmax(), grid[..., channel.OTHER_FACING :][..., :4].max((0, 1))
    is_faced = around_me(neighbours(them)) @ their_facing[np.array([1, 0, 3, 2])] > 0
    in_the_way = (walked_from == cell) | ((action == STAY) & is_faced)
    retreat = jnp.where((rules.gives_way > 0) & in_the_way & (retreat == 0), RETREAT, retreat)
    free, clear = (around_me(neighbours(room & ~x)) > 0 for x in (them, them | beside(them)))
    backs_off = (retreat > 0) & free.any()
    away = jnp.append(_first([clear, free]), jnp.array([True, False]))  # Or it stays.
    allowed = jnp.where(backs_off, away, jnp.arange(6) == action)
    allowed = jnp.where((rules.slow > 0) & (time % 2 == 1), jnp.arange(6) == STAY, allowed)
    return jnp.stack([time + 1, cell * (walks & ~backs_off), (retreat - 1).clip(0)]), allowed


def errand(rules: Rules, grid: Array, rooms: Array, litters: Array) -> tuple[Array, Array]:
    """The cells to go and face, and whether to use them or to wait there."""
    tokens = codes(grid) == CODES[:-1, None, None]
    bare, onions, plates, soups, empty, filling, cooking, ready, *stations = tokens
    (onion_piles, plate_piles, hatches), (mine, theirs) = stations, beside(rooms)
    held = grid[..., [channel.ONION, channel.PLATE, channel.SOUP]] > 0
    chefs = (grid[..., [chef]] > 0 for chef in (channel.ME, channel.OTHER))
    (onion, plate, soup), (their_onion, their_plate, _) = (jnp.any(held & x, (0, 1)) for x in chefs)

    def chosen(cells: Array) -> Array:
        order = jnp.where(cells, rules.only * jnp.arange(cells.size).reshape(cells.shape), FAR)
        return cells & (order == order.min())

    # Only chefs in separate rooms pass things, and they pass only what the other cannot get.
    counters, all_pots = tokens[:4].any(0), tokens[4:8].any(0)
    between = counters & mine & theirs & ~jnp.any(rooms[0] & rooms[1])
    passing = chosen(between) & bare
    pots = _first([chosen(all_pots & mine), all_pots & theirs & between.any()])
    supplies = ~jnp.any(pots & mine)
    open_pots, full_pots = pots & (empty | filling), pots & (cooking | ready)
    missing = jnp.sum(open_pots * (FULL - grid[..., channel.FILLING]))

    def sources(piles: Array, loose: Array, wanted: Array) -> tuple[Array, Array]:
        """Where I get one of these, and whether one more is needed from me."""
        passed = supplies * jnp.sum(loose & between)
        tidies = ~supplies & ((rules.litters == 0) | ~jnp.any(piles & mine))
        found = mine & (piles | (loose & tidies))
        return found, found.any() & (wanted > passed) & ~(supplies & jnp.any(piles & theirs))

    from_onions, needs_onion = sources(onion_piles, onions, missing - their_onion)
    from_plates, needs_plate = sources(plate_piles, plates, full_pots.sum() - their_plate)
    needs_onion, needs_plate = needs_onion & (rules.onions > 0), needs_plate & (rules.plates > 0)
    aside, free_hands = _first([bare & mine & ~between, bare & mine]), ~(onion | plate | soup)
    serves = jnp.any(hatches & mine) & (rules.plates > 0)
    errands = [  # The first that has anywhere to go is the one to do.
        (~free_hands & litters) & aside,
        soup & _first([hatches & mine, passing, aside]),
        onion & _first([open_pots & mine & filling, open_pots & mine]),
        plate & _first([full_pots & mine & ready, full_pots & mine]),
        (supplies & ((onion & needs_onion) | (plate & needs_plate))) & passing,
        ((onion & needs_plate) | (plate & needs_onion)) & aside,
        (free_hands & serves) & soups & mine,
        (free_hands & needs_plate) & from_plates,
        (free_hands & needs_onion) & from_onions,
    ]
    goals = _first(errands)
    rest = mine & jnp.where(plate | (rules.onions == 0), plate_piles, onion_piles)
    return _first([goals, rest]), goals.any() & ~jnp.any(goals & cooking)


def ways(rules: Rules, spots: Array, room: Array, them: Array) -> Array:
    """[4, height, width]: what it costs to get to one of `spots`, if each move comes first."""
    cells = np.indices(room.shape)
    row, column = cells - jnp.mean(cells, (1, 2), where=room, keepdims=True)
    clockwise = column * STEPS[:, :1, None] - row * STEPS[:, 1:, None]
    disliked = (rules.circles * clockwise < 0) | (neighbours(them) & (rules.goes_round > 0))
    costs = (1 + LONG_WAY * disliked).astype(jnp.int16)

    def relax(to_go: Array) -> Array:
        return jnp.where(room, jnp.minimum(to_go, (costs + neighbours(to_go, FAR)).min(0)), FAR)

    to_go = until_settled(relax, jnp.where(spots, 0, FAR).astype(jnp.int16))
    return costs + neighbours(to_go, FAR)


def _first(masks: list[Array]) -> Array:
    """The first of these masks that is not empty, if any."""
    found = masks[-1]
    for mask in reversed(masks[:-1]):
        found = jnp.where(mask.any(), mask, found)
    return found
