"""Practice: a clone plays with itself until it earns about what the people did.

A clone's slips lead to states that people never reached, where it has learned nothing and stands
still. Here a policy gradient teaches it the way out. Three terms keep it a model of people: its
distance from the plain clone, its log-loss on the games, and a price that holds its share of
`stay` at theirs. The gradient's weight in a kitchen falls to 0 as it nears their return there.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tqdm.auto import trange

import ocued_kit.lazy_pandas as pd
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.kitchen.codes import STAY
from ocued_kit.envs.stacks import join_stacks, stack, take
from ocued_kit.learning.ppo import advantages
from ocued_kit.learning.rollout import prepare, rollout, self_play, start
from ocued_kit.models.player import NetworkPlayer, chosen
from ocued_kit.people.demonstrations import OPTIMISER, Demonstration, descend, minibatches
from ocued_kit.people.games import RecordedGame

KNOWN, GENERATED = 32, 8  # A round's episodes in the games' kitchens, and in new ones.
GENERATED_GOAL = 0.5  # Of the games' mean return. Some new kitchens are hard, or cannot be solved.
STRETCH, LANES = 25, 32  # Each update learns from this many steps, and this many lanes of people.
REWARD_SCALE, DISCOUNT, GAE_LAMBDA = 0.05, 0.98, 0.8
REWARD_WEIGHT, IMITATION_WEIGHT, VALUE_WEIGHT = 500.0, 20.0, 100.0  # The distance has weight 1.
RETURN_RATE, PRICE_RATE = 0.3, 3.0  # How quickly the two controls follow what a round shows.


class Carry(NamedTuple):
    """What one update hands to the next."""

    model: NetworkPlayer
    optimiser: Any
    memories: tuple[Any, ...]  # The clone's in play, the clone's on people, the model's on people.


def practise(
    env: Environment,
    clone: NetworkPlayer,
    games: Sequence[RecordedGame],
    player: str,
    steps: Demonstration,
    rounds: int,
    rng: np.random.Generator,
    progress: bool,
) -> NetworkPlayer:
    """The clone after `rounds` rounds of practice. `steps` are those of `player` in `games`."""
    known, goal, stay_goal = _goals(env, games, player)
    earned, price = np.zeros_like(goal), np.zeros_like(goal)  # By kitchen. The last is a new one.
    shapes = (KNOWN + GENERATED, env.agents), (LANES, 1), (LANES, 1)
    memories = tuple(map(clone.blank_memory, shapes))
    carry = Carry(clone, quick_jit(OPTIMISER.init)(clone.params), memories)
    batches, updates = minibatches(steps, LANES, rng), env.time_limit // STRETCH
    for number in trange(rounds, desc="practice", disable=not progress):
        shortfall = np.maximum(goal - earned, 0) / np.maximum(goal, 1)
        need = shortfall[:-1] + 0.05  # Most episodes go where it is furthest behind.
        drawn = rng.choice(len(need), KNOWN, p=need / need.sum())
        kitchens = np.append(drawn, [len(need)] * GENERATED)
        key, *keys = jax.random.split(jax.random.key(rng.integers(2**31)), 1 + updates)
        playing = _begin(env, clone, key, known, drawn)
        weights = REWARD_WEIGHT * np.minimum(2 * shortfall, 1)[kitchens], price[kitchens]
        rate, results = min(1.0, 2 * (1 - number / rounds)), []
        for key in keys:
            shown = next(batches)
            carry, playing, result = _update(env, clone, carry, key, playing, shown, weights, rate)
            results.append(result)
        means = pd.DataFrame(np.mean(results, axis=0)).groupby(kitchens).mean()
        played, (reward, stay) = means.index, means.to_numpy().T
        earned[played] += RETURN_RATE * (reward * env.time_limit - earned[played])
        price[played] += PRICE_RATE * (stay_goal[played] - stay)
    return carry.model


def _goals(env: Environment, games: Sequence[RecordedGame], player: str) -> tuple[Any, Any, Any]:
    """The games' levels, and two goals for each and for a new level: return and share of stay."""
    by_level: dict[Any, list[tuple[float, float]]] = {}
    for game in games:
        stay = np.mean(game.actions[:, game.seats_of(player)] == STAY)
        own = by_level.setdefault(env.fit(game.level, env.generated_size()), [])
        own.append((game.replayed[1].mean() * env.time_limit, float(stay)))
    goals = np.array([np.mean(own, axis=0) for own in by_level.values()])
    return stack(list(by_level)), *np.vstack([goals, goals.mean(0) * [GENERATED_GOAL, 1]]).T


@partial(jax.jit, static_argnames="env")
def _begin(env: Environment, model: NetworkPlayer, key: Array, known: Any, drawn: Array) -> Any:
    """The levels of a round, their contexts for the view, and a new game on each."""
    start_key, level_key = jax.random.split(key)
    new = jax.vmap(env.random_level)(jax.random.split(level_key, GENERATED))
    levels, seats = join_stacks(take(known, drawn), new), self_play(env, model, KNOWN + GENERATED)
    return levels, prepare(levels, seats), start(env, start_key, levels, seats)


@partial(jax.jit, static_argnames="env")
def _update(
    env: Environment,
    clone: NetworkPlayer,
    carry: Carry,
    key: Array,
    playing: Any,
    shown: Demonstration,
    weights: tuple[Array, Array],
    rate: float,
) -> tuple[Carry, Any, Array]:
    """Play some steps and learn. The last result is [env, 2]: mean reward, and share of stay."""
    (levels, contexts, games), (model, optimiser, memories) = playing, carry
    seats = self_play(env, model, KNOWN + GENERATED, learns=True)
    games, played = rollout(env, key, levels, contexts, seats, games, STRETCH)
    own, outcome, (reward_weight, price) = played.learner, played.outcome, weights
    reward = REWARD_SCALE * (outcome.reward + outcome.shaped.sum(-1))[..., None]
    value = own.decision.value
    advantage = advantages(reward, value, own.next_value, outcome.done, DISCOUNT, GAE_LAMBDA)
    centred = advantage - advantage.mean((0, 2), keepdims=True)

    in_play, cloned, _ = clone.unroll(memories[0], own.observation)
    on_people, expected, _ = clone.unroll(memories[1], shown.observation)
    # Half of each label is the clone's prediction, so that more passes do not overfit the games.
    labels = (jax.nn.one_hot(shown.action, env.actions) + jnp.exp(expected)) / 2

    def loss(params: Any) -> tuple[Array, Any]:
        trying = model.replace(params=params)
        _, log_probs, values = trying.unroll(own.memory, own.observation)
        after, predicted, _ = trying.unroll(memories[2], shown.observation)
        gain = reward_weight[:, None] * centred * chosen(log_probs, own.decision.action)
        gain += price[:, None] * jnp.exp(log_probs[..., STAY])
        distance = jnp.sum(jnp.exp(log_probs) * (log_probs - cloned), -1).mean()
        imitation = -jnp.sum(labels * predicted, -1).mean()
        value_error = jnp.mean((values - (value + advantage)[..., None]) ** 2)
        total = distance + IMITATION_WEIGHT * imitation + VALUE_WEIGHT * value_error - gain.mean()
        return total, after

    gradient, after = jax.grad(loss, has_aux=True)(model.params)
    model, optimiser = descend(model, optimiser, gradient, rate, decay=0.0)
    result = jnp.stack([outcome.reward.mean(0), (played.actions == STAY).mean((0, 2))], axis=1)
    return Carry(model, optimiser, (in_play, on_people, after)), (levels, contexts, games), result
