"""Both chefs, for PettingZoo."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple, flatten_space
from pettingzoo import ParallelEnv

from ocued_kit.adapters.arena import Arena, refuse_keywords
from ocued_kit.adapters.stateful import RENDERING, StatefulArena, ending, refuse_fork
from ocued_kit.envs.contract import Environment
from ocued_kit.errors import KitError

__all__ = ["PettingZooEnv"]


class PettingZooEnv(ParallelEnv):
    """Every agent gets the team's reward, and its own hints as `shaped_reward` in its info.

    `levels`, `view`, `env` and `max_steps` are as to `GymnasiumEnv`.
    """

    metadata = RENDERING | {"name": "ocued_v0"}

    def __init__(
        self,
        levels: Any = None,
        view: str | None = None,
        env: str | Environment = "kitchen",
        render_mode: str | None = None,
        max_steps: int | None = None,
        **unknown: Any,
    ) -> None:
        refuse_keywords(PettingZooEnv, unknown)
        refuse_fork()
        arena = Arena.of(levels, view, env, max_steps=max_steps)
        self.max_steps = arena.env.time_limit
        self.game, self.render_mode = StatefulArena(arena, render_mode), render_mode
        self.possible_agents = [f"agent_{seat}" for seat in arena.seats]
        self.agents: list[str] = []
        self.observation_spaces = {name: Box(*arena.box()) for name in self.possible_agents}
        self.action_spaces = {name: Discrete(arena.env.actions) for name in self.possible_agents}
        self.state_space = flatten_space(Tuple(self.observation_spaces.values()))
        self.np_random = np.random.default_rng()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """SuperSuit makes its vector envs of copies, so each must draw levels of its own."""
        self.__dict__.update(state, np_random=np.random.default_rng())

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(self.game.reset(self.np_random)), {name: {} for name in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if missing := [name for name in self.agents if name not in actions]:
            raise KitError(f"No action was given for {', '.join(missing)}.")
        seen, outcome = self.game.step([actions[name] for name in self.agents])
        reward, terminated, truncated = (
            dict.fromkeys(self.agents, value) for value in (float(outcome.reward), *ending(outcome))
        )
        infos = self._by_agent([{"shaped_reward": float(hint)} for hint in outcome.shaped])
        if outcome.done:
            self.agents = []
        return self._by_agent(seen), reward, terminated, truncated, infos

    def state(self) -> np.ndarray:
        """What all the agents see, as one vector, for a centralised critic."""
        return self.game.observe().ravel()

    def render(self) -> np.ndarray | None:
        return self.game.render()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))
