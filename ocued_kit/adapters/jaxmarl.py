"""Both chefs, for JaxMARL's wrappers and training scripts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxmarl.environments.multi_agent_env import MultiAgentEnv
from jaxmarl.environments.spaces import Box, Discrete

from ocued_kit.adapters.arena import Arena, ArenaState, refuse_keywords
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.stacks import where

__all__ = ["JaxMARLEnv"]


class JaxMARLEnv(MultiAgentEnv):
    """It stands where a script has `jaxmarl.make("overcooked")`, and gives the same dicts.

    `levels`, `view`, `env` and `max_steps` are as to `GymnasiumEnv`. `flat` suits JaxMARL's general
    scripts, such as MAPPO: an observation is then a vector, and `shaped_reward` is float[agent].
    """

    possible_recipes = ()  # OvercookedV2's wrapper logs a return for each recipe that is listed.

    def __init__(
        self,
        levels: Any = None,
        view: str | None = None,
        env: str | Environment = "kitchen",
        max_steps: int | None = None,
        flat: bool = False,
        **unknown: Any,
    ) -> None:
        refuse_keywords(JaxMARLEnv, unknown)
        self.arena = Arena.of(levels, view, env, max_steps=max_steps)
        self.max_steps, self.flat = self.arena.env.time_limit, flat
        super().__init__(num_agents=len(self.arena.seats))
        low, high, shape, dtype = self.arena.box()
        if flat:
            low, high = (np.broadcast_to(bound, shape).ravel() for bound in (low, high))
            shape = low.shape
        self.observation_spaces = dict.fromkeys(self.agents, Box(low, high, shape, dtype))
        self.action_spaces = dict.fromkeys(self.agents, Discrete(self.arena.env.actions))

    @property
    def name(self) -> str:
        """By this name `CTRolloutManager` knows that agents share one reward, and adds none up."""
        return "Overcooked"

    def observation_space(self, agent: str = "agent_0") -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str = "agent_0") -> Discrete:
        return self.action_spaces[agent]

    def reset(self, key: Array) -> tuple[dict, ArenaState]:
        state = self.arena.reset(key)
        return self.get_obs(state), state

    def step_env(
        self, key: Array, state: ArenaState, actions: dict
    ) -> tuple[dict, ArenaState, dict, dict, dict]:
        chosen = jnp.array([actions[name] for name in self.agents]).reshape(self.num_agents)
        state, outcome, _ = self.arena.step(key, state, chosen)
        rewards = dict.fromkeys(self.agents, outcome.reward)
        dones = dict.fromkeys([*self.agents, "__all__"], outcome.done)
        info = {"shaped_reward": outcome.shaped if self.flat else self._by_agent(outcome.shaped)}
        return self.get_obs(state), state, rewards, dones, info

    def step(
        self, key: Array, state: ArenaState, actions: dict, reset_state: ArenaState | None = None
    ) -> tuple[dict, ArenaState, dict, dict, dict]:
        """Step, and restart at the end. Unlike JaxMARL's own, it makes a level only then."""
        step_key, reset_key = jax.random.split(key)
        _, state, rewards, dones, info = self.step_env(step_key, state, actions)
        if reset_state is None:
            state = _renewed(self.arena, reset_key, state, dones["__all__"])
        else:
            state = where(dones["__all__"], reset_state, state)
        return self.get_obs(state), state, rewards, dones, info

    def get_obs(self, state: ArenaState) -> dict[str, Array]:
        seen = self.arena.observe(state)
        return self._by_agent(seen.reshape(self.num_agents, -1) if self.flat else seen)

    def get_avail_actions(self, state: ArenaState) -> dict[str, Array]:
        return dict.fromkeys(self.agents, jnp.ones(self.arena.env.actions, bool))

    def _by_agent(self, values: Array) -> dict[str, Array]:
        return dict(zip(self.agents, values, strict=True))


@jax.jit
def _renewed(arena: Arena, key: Array, state: ArenaState, done: Array) -> ArenaState:
    """Reset if `done`. Under `vmap` a `cond` would always do the work, and a loop does not."""
    return jax.lax.while_loop(
        lambda carry: carry[0], lambda carry: (~carry[0], arena.reset(key)), (done, state)
    )[1]
