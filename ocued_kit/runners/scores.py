"""Level scores: guesses at how much a student has left to learn on a level."""

from collections.abc import Callable

import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.learning.advantages import episode_totals
from ocued_kit.registry import Registry


class Trial(struct.PyTreeNode):
    """How a student fared on a stack of levels, in the reward that it learns from."""

    reward: Array  # [time, env, agent]
    values: Array  # [time, env, agent, head]: what each of the critic's heads expected.
    advantage: Array  # [time, env, agent]
    done: Array  # [time, env]
    record: Array  # [env]: the best return of earlier visits, or minus infinity.

    @property
    def value(self) -> Array:
        """[time, env, agent]: what the critic expected."""
        return self.values.mean(-1)

    @property
    def mean_return(self) -> Array:
        """[env]: over the episodes that ended. A team's return is the mean of its agents'."""
        return jnp.mean(episode_totals(self.reward.mean(-1), self.done), 0, where=self.done)

    @property
    def best_return(self) -> Array:
        """[env]: the best ever seen on the level, this visit included."""
        totals = episode_totals(self.reward.mean(-1), self.done)
        return jnp.maximum(self.record, jnp.where(self.done, totals, -jnp.inf).max(0))


SCORES: Registry[Callable[[Trial], Array]] = Registry("score")


@SCORES.register("max-mc")
def max_mc(trial: Trial) -> Array:
    """Regret, if the best return ever seen stands in for the best that is possible."""
    return trial.best_return - trial.value.mean((0, 2))


@SCORES.register("absolute-advantage")
def absolute_advantage(trial: Trial) -> Array:
    """How wrong the critic was, either way."""
    return jnp.abs(trial.advantage).mean((0, 2))


@SCORES.register("positive-advantage")
def positive_advantage(trial: Trial) -> Array:
    """How much better than expected things went, where they did."""
    return jnp.maximum(trial.advantage, 0).mean((0, 2))


@SCORES.register("return")
def high_return(trial: Trial) -> Array:
    """Easy levels first."""
    return trial.mean_return


@SCORES.register("negative-return")
def low_return(trial: Trial) -> Array:
    """Hard levels first, the impossible among them."""
    return -trial.mean_return


@SCORES.register("disagreement")
def disagreement(trial: Trial) -> Array:
    """How far apart the critic's heads are."""
    return trial.values.std(-1).mean((0, 2))
