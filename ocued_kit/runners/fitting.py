"""`fit`: round after round as one pure function. It knows no files and no run's settings."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.arguments import whole
from ocued_kit.errors import KitError
from ocued_kit.learning.ppo import Metrics
from ocued_kit.runners.runner import Runner, RunnerState

MAX_ROUND = 2**31 - 1  # A round counts its steps in 32 bits.


def fit(
    runner: Runner, state: RunnerState, rounds: int, until: tuple[Any, Any] | None = None
) -> tuple[RunnerState, Metrics]:
    """The state after `rounds` rounds, and their metrics, stacked. `jit` and `vmap` take it.

    Beside the curriculum's own, the metrics have `round`, from 1, and `steps_learned`.
    `until` is a number of rounds and a number of steps learned from, and both may be traced. Play
    ends early at whichever comes first. The metrics of the rounds left out are 0.
    """
    check_sizes(runner)
    with jax.core.eval_context():  # A user's check may compute, even where `fit` is being traced.
        runner.check()
    return _jitted(runner.update)(whole("rounds", rounds, 1), state, until)


def check_sizes(runner: Runner) -> None:
    """Raise a `KitError` unless minibatches hold whole envs, and rounds whole episodes."""
    envs, minibatches, time_limit = runner.envs, runner.ppo.minibatches, runner.env.time_limit
    if envs % minibatches:
        raise KitError(
            f"envs ({envs}) must be divisible by ppo.minibatches ({minibatches}), because a "
            f"minibatch holds whole envs. Try envs={envs + minibatches - envs % minibatches}.",
            keys=["envs", "ppo.minibatches"],
        )
    if (steps := envs * runner.round_steps) > MAX_ROUND:
        raise KitError(
            f"A round would play {steps:,} steps, and the limit is {MAX_ROUND:,}. Lower envs "
            f"({envs}), env.time_limit ({time_limit}) or rollout_steps ({runner.rollout_steps}).",
            keys=["envs", "env.time_limit", "rollout_steps"],
        )
    if runner.round_steps % runner.rollout_steps:
        raise KitError(
            f"env.time_limit ({time_limit}) must be divisible by rollout_steps "
            f"({runner.rollout_steps}), because a round plays whole episodes.",
            keys=["env.time_limit", "rollout_steps"],
        )


@lru_cache(maxsize=4)
def _jitted(update: Callable[..., Any]) -> Any:
    """A second call compiles nothing. Only a few are kept, because a sweep has many runners."""
    return jax.jit(partial(repeat, update), static_argnums=0)


def repeat(update: Callable[..., Any], rounds: int, state: RunnerState, until: Any) -> Any:
    """The loop of `fit`, without its checks."""

    @jax.jit  # So that it is traced only once.
    def one_round(state: RunnerState, number: Array) -> tuple[RunnerState, Metrics]:
        state, metrics = update(state)
        return state, metrics | {"round": number, "steps_learned": state.student.steps}

    def advance(carry: Any) -> Any:
        played, state, table = carry
        state, metrics = one_round(state, played + 1)
        return played + 1, state, jax.tree.map(lambda x, new: x.at[played].set(new), table, metrics)

    def goes_on(carry: Any) -> Array:
        played, state, _ = carry
        early = until is not None and (played >= until[0]) | (state.student.steps >= until[1])
        return (played < rounds) & jnp.logical_not(early)

    after, metrics = one_round.eval_shape(state, jnp.int32(0))
    table = jax.tree.map(lambda x: jnp.zeros((rounds, *x.shape), x.dtype), metrics)
    carry = jnp.int32(0), state, table
    if _types(after) != _types(state):  # A loop must keep them, but a first round may fill `extra`.
        carry = advance(carry)
    return jax.lax.while_loop(goes_on, advance, carry)[1:]


def _types(tree: Any) -> Any:
    return jax.tree.structure(tree), [(x.shape, x.dtype) for x in jax.tree.leaves(tree)]
