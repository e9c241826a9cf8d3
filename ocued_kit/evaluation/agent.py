"""A policy in a loop of the user's own."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.arguments import is_list, listed, whole
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.stacks import stack, take
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import one_level, required_size
from ocued_kit.evaluation.matches import Match
from ocued_kit.evaluation.partners import BASELINES, SELF, Who, refuse_functions, resolve
from ocued_kit.learning.rollout import Seat, decide, env_actions, prepare
from ocued_kit.models.building import refuse_joint


class Agent:
    """A policy or a baseline in one episode on `level`. It keeps its memory from step to step.

    A joint policy chooses for all agents together, so its `seat` is the list of them all.
    """

    def __init__(self, policy: Who, level: Any, seat: Any = 0, seed: int = 0) -> None:
        refuse_functions(policy, "policy")
        who = resolve(policy, BASELINES, "policy")
        match = Match.arrange(who, level, SELF, seed)
        self._env, level = match.env, one_level(match.env, level)
        if (size := required_size([who])) and match.env.fit(level, size) != level:
            raise KitError(f"This policy's view is fixed. Play in env.fit(level, {size}).")
        seats = [whole("seat", each, 0, match.env.agents - 1) for each in listed(seat)]
        if len(seats) < match.env.agents:
            refuse_joint(match.player)
        self._seat, self._is_list = Seat(match.player, jnp.array([seats])), is_list(seat)
        (self._context,) = quick_jit(prepare)(stack([level]), [self._seat])
        self._carry = jax.random.key(seed), True, match.player.blank_memory((1, len(seats)))

    def act(self, state: Any) -> Any:
        """The environment's action in `state`, or a list of them. Call it once in every step."""
        self._carry, actions = _act(self._env, self._seat, self._context, state, *self._carry)
        return actions.tolist() if self._is_list else actions.item()


@partial(quick_jit, static_argnames="env")
def _act(
    env: Environment, seat: Seat, context: Any, state: Any, key: Array, first: Array, memory: Any
) -> Any:
    (key, own_key), states = jax.random.split(key), take(state, None)
    memory, _, decision = decide(own_key, seat, context, states, take(first, None), memory)
    return (key, False, memory), env_actions(env, seat, states, decision)[0, seat.agents[0]]
