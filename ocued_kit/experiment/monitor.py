"""Evaluation during training. It has random keys of its own, and so never changes the run."""

from functools import partial
from threading import Thread
from typing import Any

import jax
import numpy as np

from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import episode_returns, in_batches
from ocued_kit.evaluation.levels import fitted, required_size
from ocued_kit.models.policy import Policy

EPISODES = 128  # For each set of levels, shared out among them.


class Monitor:
    """Gives a policy's self-play return and solved rate on each set of levels."""

    def __init__(self, like: Policy) -> None:
        self._env, size = like.env.for_evaluation(), required_size([like])
        self._sets: list[str] = []
        self._games: list[Any] = []
        for name, levels in self._env.level_sets().items():
            try:
                playable = list(fitted(self._env, levels, size).values())
            except KitError:
                continue  # The view is too small for some of them; the rest's mean would mislead.
            playable *= max(EPISODES // len(playable), 1)
            self._sets += [name] * len(playable)
            self._games += playable
        self._used, self._rehearsal = False, Thread(target=self._returns, args=[like])

    def compile_meanwhile(self) -> None:
        """Training leaves a core idle, so have the evaluation ready by the time it is due."""
        if not self._used:
            self._rehearsal.start()

    def __call__(self, policy: Policy) -> dict[str, float]:
        self._used = True
        if self._rehearsal.is_alive():
            self._rehearsal.join()
        returns, scores = self._returns(policy), {}
        for name in dict.fromkeys(self._sets):
            own = returns[np.array(self._sets) == name]
            scores[f"{name}_return"] = float(own.mean())
            scores[f"{name}_solved"] = float((own > self._env.solved_above).mean())
        return scores

    def _returns(self, policy: Policy) -> np.ndarray:
        play = partial(episode_returns, self._env, policy.player, None)
        seats = np.zeros(len(self._games), np.int32)
        return np.array(in_batches(play, jax.random.key(0), self._games, seats))
