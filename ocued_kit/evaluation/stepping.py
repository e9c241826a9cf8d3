"""A batch of episodes: in one compiled program, or step by step if a Python function plays."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from ocued_kit.envs.contract import Environment, Player
from ocued_kit.evaluation.functions import Caller, StandIn, shown_to
from ocued_kit.evaluation.matches import Match
from ocued_kit.learning.rollout import (
    Games,
    Rollout,
    Seat,
    prepare,
    rollout,
    self_play,
    side_by_side,
    start,
)


def first_episodes(
    env: Environment, player: Player, partner: Player | None, key: Array, levels: Any, agent: Array
) -> tuple[Any, Rollout]:
    """The first state on each level, and one time limit of play with `player` as `agent`."""
    key, contexts, seats, games = _opening(env, player, partner, key, levels, agent)
    return games.state, rollout(env, key, levels, contexts, seats, games, env.time_limit)[1]


def stepped_episodes(
    match: Match, key: Array, levels: Any, agent: Array, count: int
) -> tuple[Any, Rollout]:
    """`first_episodes` with a function, which is called only in the first `count` games."""
    env, levels = match.env, jax.device_put(levels)
    key, contexts, seats, games, seen = _begin(env, match.player, match.partner, key, levels, agent)
    callers = {
        index: Caller(who, env, count, seat.agents.shape[1])
        for index, (who, seat) in enumerate(zip(match.who, seats, strict=False))
        if callable(who)
    }
    first, playing, steps = games.state, np.arange(count), []
    for time in range(env.time_limit):
        chosen = {index: caller.choose(seen[index], playing) for index, caller in callers.items()}
        games, seen, played = _step(env, key, time, levels, contexts, seats, games, chosen)
        steps.append(jax.tree.map(np.asarray, played))
        playing = playing[~steps[-1].outcome.done[0, playing]]
        if not playing.size:
            break
    steps += steps[-1:] * (env.time_limit - len(steps))  # One length, so that readers compile once.
    return first, jax.tree.map(lambda *parts: np.concatenate(parts), *steps)


def _opening(
    env: Environment, player: Player, partner: Player | None, key: Array, levels: Any, agent: Array
) -> tuple[Array, list[Any], list[Seat], Games]:
    start_key, play_key = jax.random.split(key)
    seats = side_by_side(player, partner, agent) if partner else self_play(env, player, len(agent))
    games = start(env, start_key, levels, seats)
    return play_key, prepare(levels, seats), seats, games


@partial(jax.jit, static_argnames="env")
def _begin(env: Environment, *arguments: Any) -> Any:
    key, contexts, seats, games = _opening(env, *arguments)
    return key, contexts, seats, games, _shown(seats, contexts, games)


@partial(jax.jit, static_argnames="env")
def _step(
    env: Environment,
    key: Array,
    time: int,
    levels: Any,
    contexts: Sequence[Any],
    seats: Sequence[Seat],
    games: Games,
    chosen: dict[int, Array],
) -> tuple[Games, dict[int, Array], Rollout]:
    seated = [
        seat.replace(player=StandIn(seat.player.view, chosen[index])) if index in chosen else seat
        for index, seat in enumerate(seats)
    ]
    games, played = rollout(env, jax.random.fold_in(key, time), levels, contexts, seated, games, 1)
    return games, _shown(seats, contexts, games), played.replace(levels=None)


def _shown(seats: Sequence[Seat], contexts: Sequence[Any], games: Games) -> dict[int, Array]:
    """The observations of each seat in which a function plays."""
    return {
        index: shown_to(seat, contexts[index], games)
        for index, seat in enumerate(seats)
        if isinstance(seat.player, StandIn)
    }
