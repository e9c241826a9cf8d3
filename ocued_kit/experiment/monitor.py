"""Evaluation during training. It has random keys of its own, and so never changes the run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import episode_scores, in_batches
from ocued_kit.evaluation.levels import fitted, required_size
from ocued_kit.models.policy import Policy

EPISODES = 128  # For each set of levels, shared out among them.


def monitor(blank: Policy) -> Callable[[Policy], dict[str, float]]:
    """A function that gives a policy's self-play return and solved rate on each set of levels."""
    env, size = blank.env.for_evaluation(), required_size([blank])
    sets, games = dict[str, slice](), list[Any]()
    for name, levels in env.level_sets().items():
        try:
            playable = list(fitted(env, levels, size).values())
        except KitError:
            continue  # The view is too small for some of them; a mean of the rest would mislead.
        playable *= max(EPISODES // len(playable), 1)
        sets[name] = slice(len(games), len(games) + len(playable))
        games += playable

    def measure(policy: Policy) -> dict[str, float]:
        play = partial(episode_scores, env, policy.player, None)
        played = in_batches(play, jax.random.key(0), games, np.zeros(len(games), np.int32))
        returns, scores = np.array([episode["return"] for episode in played]), {}
        for name, places in sets.items():
            scores[f"{name}_return"] = float(returns[places].mean())
            scores[f"{name}_solved"] = float((returns[places] > env.solved_above).mean())
        return scores

    return measure
