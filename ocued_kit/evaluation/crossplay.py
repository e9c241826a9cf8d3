"""Playing a policy on chosen levels, with itself or with a partner in both seats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from ocued_kit.envs.contract import Environment, EnvSettings, Player
from ocued_kit.envs.stacks import stack, unstack
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import fitted, named_levels, required_size
from ocued_kit.evaluation.partners import (
    BASELINES,
    SELF,
    Who,
    partner_for,
    player_for,
    resolve,
    resolve_partner,
)
from ocued_kit.learning.rollout import Seat, cross_play, play, self_play
from ocued_kit.models.policy import Policy

MAX_EPISODES = 10_000
MAX_SEED = 2**32 - 1
MAX_BATCH = 256
BATCH_CELL_PAIRS = 2**24  # The route view keeps a number for each pair of cells of each game.


@dataclass(frozen=True)
class Match:
    """Checked and ready to play: who, with whom, and where."""

    env: Environment
    player: Player
    partner: Player | None
    partner_name: str
    who: tuple[str | Policy, ...]  # By seat, when the policy is in seat 0.
    levels: dict[str, Any]
    seen: set[str]  # Test levels among them, if the policy was trained on any test level.

    @classmethod
    def arrange(cls, policy: Who, levels: Any, partner: Who, seed: int) -> "Match":
        """Raise a `KitError` for anything wrong with the arguments, before anything compiles."""
        if not 0 <= seed <= MAX_SEED:
            raise KitError(f"seed must be from 0 to {MAX_SEED:,}, not {seed}.")
        first, second = resolve(policy, BASELINES, "policy"), resolve_partner(partner)
        policies = [who for who in (first, second) if isinstance(who, Policy)]
        env = (policies[0].env if policies else EnvSettings().build()).for_evaluation()
        size = required_size(policies)
        if levels is None:  # A view of a fixed size may have a test of that size.
            sized = size and "test_{}x{}".format(*size)
            levels = sized if sized in env.level_sets() else "test"
        named = named_levels(env, levels)
        marked = isinstance(first, Policy) and first.card.saw_test_levels
        return cls(
            env,
            player_for(env, first),
            partner_for(env, second),
            "policy" if isinstance(partner, Policy) else str(partner),
            (first,) * env.agents if second == SELF else (first, second),
            fitted(env, named, size),
            {name for name, level in named.items() if marked and env.is_test_level(level)},
        )


def evaluate(
    policy: Who, levels: Any = None, partner: Who = "self", episodes: int = 32, seed: int = 0
) -> pd.DataFrame:
    """Play `episodes` episodes on each level; with a partner, that many in each seat.

    `policy` is a policy, its file, a run folder, or `random`, `stay` or `scripted`. `partner` is
    any of those, or `self`. `levels` is a level, a name, a file or a text, or a list or dict of
    these, or `validation`; the default is the five test kitchens. Actions are sampled.

    The frame has one row an episode, with `level`, `partner`, `seat` (the policy's, or `both`),
    `episode`, `return`, `solved`, and `seen` (a test level, for a policy trained on test levels).
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise KitError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}.")
    match = Match.arrange(policy, levels, partner, seed)
    axes = {
        "level": list(match.levels),
        "partner": [match.partner_name],
        "seat": ["both"] if match.partner is None else [0, 1],
        "episode": range(episodes),
    }
    frame = pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)
    games = [match.levels[name] for name in frame["level"]]
    agents = (frame["seat"] == 1).to_numpy(np.int32)
    returns = partial(episode_returns, match.env, match.player, match.partner)
    frame["return"] = np.array(in_batches(returns, jax.random.key(seed), games, agents), float)
    frame["solved"] = frame["return"] > match.env.solved_above
    frame["seen"] = frame["level"].isin(match.seen)
    return frame


def seats_for(env: Environment, player: Player, partner: Player | None, agent: Array) -> list[Seat]:
    """Self-play, or `player` as `agent`, int[env], beside `partner`."""
    if partner is None:
        return self_play(env, player, len(agent))
    return cross_play(player, partner, agent)


@partial(jax.jit, static_argnames="env")
def episode_returns(
    env: Environment, player: Player, partner: Player | None, key: Array, levels: Any, agent: Array
) -> Array:
    """[env]: the return of the first episode on each level. Later ones would favour short ones."""
    played = play(env, key, levels, seats_for(env, player, partner, agent))
    return played.score[played.outcome.done.argmax(0), jnp.arange(len(agent))]


def in_batches(
    function: Callable[[Array, Any, Array], Any], key: Array, levels: Sequence[Any], agents: Any
) -> list[Any]:
    """`function(key, levels, agents)` for each game, run in batches of a few fixed shapes."""
    by_shape: dict[Any, list[int]] = {}
    for index, level in enumerate(levels):
        by_shape.setdefault(np.shape(jax.tree.leaves(level)[0]), []).append(index)
    results: dict[int, Any] = {}
    for shape, games in by_shape.items():
        room = max(BATCH_CELL_PAIRS // int(np.prod(shape)) ** 2, 1)
        size = min(1 << (len(games) - 1).bit_length(), MAX_BATCH, room)
        for begin in range(0, len(games), size):
            batch = games[begin : begin + size]
            padded = np.resize(batch, size)
            stacked = stack([levels[index] for index in padded])
            output = function(
                jax.random.fold_in(key, batch[0]), stacked, np.asarray(agents)[padded]
            )
            results.update(zip(batch, unstack(output), strict=False))
    return [results[index] for index in range(len(levels))]
