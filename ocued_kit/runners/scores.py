"""Level scores: guesses at how much a student has left to learn on a level."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Environment
from ocued_kit.envs.stacks import count_of
from ocued_kit.errors import about
from ocued_kit.learning.rollout import play, self_play
from ocued_kit.registry import Registry

VALUE_FLOOR = 0.02  # So that a value near 0 does not make a score out of nothing.
MNA_STEPS = 64  # How far ahead it looks. At a lambda of 0.95, that leaves out 4% of the weight.


class Trial(struct.PyTreeNode):
    """How a student fared on a stack of levels, in the reward that it learns from."""

    reward: Array  # [time, env, agent]
    values: Array  # [time, env, agent, head]: what each of the critic's heads expected.
    advantage: Array  # [time, env, agent]
    done: Array  # [time, env]
    record: Array  # [env]: the best return of earlier visits, or minus infinity.
    last_score: Any = 0.0  # [env]: the score after the last visit, or 0 on the first.
    env_reward: Any = None  # [time, env]: the environment's own, with no scale and no shaping.
    observations: Any = None  # [time, env, agent, ...]
    actions: Any = None  # [time, env, agent]: as the policy chose them.
    levels: Any = None  # [env]
    ppo: Any = struct.field(pytree_node=False, default=None)  # With `discount` and `gae_lambda`.
    env: Any = struct.field(pytree_node=False, default=None)

    @property
    def value(self) -> Array:
        """[time, env, agent]: what the critic expected."""
        return self.values.mean(-1)

    @property
    def mean_return(self) -> Array:
        """[env]: over the episodes that ended. A team's return is the mean of its agents'."""
        return jnp.mean(self._totals(), 0, where=self.done)

    @property
    def best_return(self) -> Array:
        """[env]: the best ever seen on the level, this visit included."""
        return jnp.maximum(self.record, jnp.where(self.done, self._totals(), -jnp.inf).max(0))

    @property
    def unshaped(self) -> "Trial":
        """The same trial, for returns in the environment's own reward."""
        no_record = jnp.full_like(self.record, -jnp.inf)
        return self.replace(reward=self.env_reward[..., None], record=no_record)

    def _totals(self) -> Array:
        """[time, env]: what each episode has earned so far, which is its return where `done`."""

        def forwards(before: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            total = before + step[0]
            return jnp.where(step[1], 0.0, total), total

        reward = self.reward.mean(-1)
        return jax.lax.scan(forwards, jnp.zeros_like(reward[0]), (reward, self.done))[1]


SCORES: Registry[Callable[..., Array]] = Registry("score")


def if_possible(trial: Trial, score: Array) -> Array:
    """A positive `score`, but 0 on a level where the environment has never given any reward.

    A student fails alike on a level that is impossible and on one that it has not learned yet.
    One reward, even by luck, tells them apart, and a last score above 0 is the memory of it.
    A cost counts too, so where every step has one, no level is left out.
    """
    return jnp.where((trial.env_reward != 0).any(0) | (trial.last_score > 0), score, 0.0)


@SCORES.register("relative-advantage")
def relative_advantage(trial: Trial) -> Array:
    """How wrong the critic was, as a share of what it expected. It does not grow with return."""
    error = jnp.sqrt(jnp.mean(trial.advantage**2, (0, 2)))
    return if_possible(trial, error / (jnp.maximum(trial.value.mean((0, 2)), 0) + VALUE_FLOOR))


@SCORES.register("hard-but-possible")
def hard_but_possible(trial: Trial) -> Array:
    """The lowest returns first. That is the order of regret, if all best returns are alike."""
    earned = trial.mean_return
    return if_possible(trial, jnp.where(earned > 0, 1 / (1 + earned), 1 - earned))


@SCORES.register("mna")
def maximised_negative_advantage(trial: Trial) -> Array:
    """How far play fell from the best that the critic had hoped for (Mead et al., 2026)."""
    discount, gae_lambda = trial.ppo.discount, trial.ppo.gae_lambda
    goes_on = ~trial.done[..., None]

    def next_step(values: Array) -> Array:
        return goes_on * jnp.roll(values, -1, 0).at[-1].set(0)

    def look_further(n: Array, sums: tuple[Array, ...]) -> tuple[Array, ...]:
        td_error, advantage, best, total = sums  # The advantage over n steps, and its highest yet.
        advantage += discount**n * td_error
        best = jnp.maximum(best, advantage)
        total += (1 - gae_lambda) * gae_lambda**n * (best - advantage)
        return next_step(td_error), advantage, best, total

    td_error = trial.advantage - discount * gae_lambda * next_step(trial.advantage)
    zeros = jnp.zeros_like(td_error)
    total = jax.lax.fori_loop(0, MNA_STEPS, look_further, (td_error, zeros, zeros, zeros))[-1]
    return if_possible(trial, total.mean((0, 2)))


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


@SCORES.register("oracle-regret")
def oracle_regret(trial: Trial) -> Array:
    """True regret. It is told what no student could know, so it is for diagnosis alone."""
    return optimal_returns(trial.env, trial.levels) - trial.unshaped.mean_return


def optimal_returns(env: Environment, levels: Any) -> Array:
    """[level]: exact where the environment can work it out, and else its scripted player's."""
    if env.has("optimal_return"):
        return jax.vmap(env.optimal_return)(levels)
    with about("True regret needs optimal_return, or a scripted player to stand in"):
        seats = self_play(env, env.scripted(), count_of(levels))
    return play(env, jax.random.key(0), levels, seats).returns()
