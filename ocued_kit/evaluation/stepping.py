"""A batch of episodes: in one compiled program, or step by step if a Python function plays."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from ocued_kit.compiler import quick_jit
from ocued_kit.envs.contract import Environment, Player
from ocued_kit.evaluation.functions import Caller, StandIn, shown_to
from ocued_kit.evaluation.matches import Match
from ocued_kit.learning import rollout
from ocued_kit.learning.rollout import Episodes, Rollout, Seat

Setup = tuple[Array, Any, list[Any], list[Seat]]  # The key, the levels, the contexts and the seats.


def first_episodes(env: Environment, *game: Any) -> tuple[Any, Rollout]:
    """The first state on each level, and one time limit of play. `game` is as to `_opening`."""
    setup, games = _opening(env, *game)
    return games.state, rollout.rollout(env, *setup, games, env.time_limit)[1]


def stepped_episodes(match: Match, key: Array, levels: Any, agent: Array, count: int) -> Any:
    """`first_episodes` with a function, which is called only in the first `count` games."""
    setup, games, seen = _begin(match.env, match.player, match.partner, key, levels, agent)
    callers = {i: Caller(match.who[i], match.env, count, x.shape[1]) for i, x in seen.items()}
    first, playing, steps = games.state, np.arange(count), list[Rollout]()
    while playing.size and len(steps) < match.env.time_limit:
        chosen = {index: caller.choose(seen[index], playing) for index, caller in callers.items()}
        games, seen, played = _step(match.env, len(steps), setup, games, chosen)
        steps.append(jax.tree.map(np.asarray, played))
        playing = playing[~steps[-1].outcome.done[0, playing]]
    steps += steps[-1:] * (match.env.time_limit - len(steps))  # So that readers compile once.
    return first, jax.tree.map(lambda *parts: np.concatenate(parts), *steps)


def _opening(
    env: Environment, player: Player, partner: Player | None, key: Array, levels: Any, agent: Array
) -> tuple[Setup, Episodes]:
    """A new game on each level, with `player` as `agent`, int[env], or else in every seat."""
    start_key, play_key = jax.random.split(key)
    if partner:
        seats = rollout.side_by_side(player, partner, agent)
    else:
        seats = rollout.self_play(env, player, len(agent))
    games = rollout.start(env, start_key, levels, seats)
    return (play_key, levels, rollout.prepare(levels, seats), seats), games


@partial(quick_jit, static_argnames="env")
def _begin(env: Environment, *game: Any) -> Any:
    setup, games = _opening(env, *game)
    return setup, games, _shown(setup, games)


@partial(quick_jit, static_argnames="env")
def _step(
    env: Environment, time: int, setup: Setup, games: Episodes, chosen: dict[int, Array]
) -> Any:
    """One step, in which each function's seat takes the actions that it has `chosen`."""
    key, levels, contexts, seats = setup
    for index, actions in chosen.items():
        seats[index] = seats[index].replace(player=StandIn(seats[index].player.view, actions))
    key = jax.random.fold_in(key, time)
    games, played = rollout.rollout(env, key, levels, contexts, seats, games, 1)
    return games, _shown(setup, games), played.replace(levels=None)


def _shown(setup: Setup, games: Episodes) -> dict[int, Array]:
    """The observations of each seat in which a function plays."""
    *_, contexts, seats = setup
    functions = [index for index, seat in enumerate(seats) if isinstance(seat.player, StandIn)]
    return {index: shown_to(seats[index], contexts[index], games) for index in functions}
