"""The maze, or one chef beside a fixed partner, for Gymnasium."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from ocued_kit.adapters.arena import Arena
from ocued_kit.adapters.stateful import RENDERING, StatefulArena, ending
from ocued_kit.envs.contract import Environment
from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import Who

__all__ = ["GymnasiumEnv"]


class GymnasiumEnv(gymnasium.Env):
    """One agent. `info["shaped_reward"]` holds its hints, which the reward leaves out.

    Args:
        levels: As to `evaluate`; each episode draws one. With None, each has a generated level.
        view: By default `grid` in the kitchen, and `ahead` in the maze.
        env: A name, or an environment with settings of its own.
        partner: Who has the other seat: a policy, its name or path, or a baseline.
    """

    metadata = RENDERING

    def __init__(
        self,
        levels: Any = None,
        view: str | None = None,
        env: str | Environment = "kitchen",
        partner: Who | None = None,
        seat: int = 0,
        render_mode: str | None = None,
    ) -> None:
        arena = Arena.of(levels, view, env, partner, seat)
        if len(arena.seats) > 1:
            raise KitError('Gymnasium plays one agent. Name the other, as in partner="chef".')
        self.game, self.render_mode = StatefulArena(arena, render_mode), render_mode
        self.observation_space = Box(*arena.box())
        self.action_space = Discrete(arena.env.actions)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        return self.game.reset(self.np_random)[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        seen, outcome = self.game.step([action])
        info = {"shaped_reward": float(outcome.shaped[self.game.arena.seats[0]])}
        return seen[0], float(outcome.reward), *ending(outcome), info

    def render(self) -> Any:
        return self.game.render()


gymnasium.register("ocued/Kitchen-v0", f"{__name__}:GymnasiumEnv", kwargs={"partner": "chef"})
gymnasium.register("ocued/Maze-v0", f"{__name__}:GymnasiumEnv", kwargs={"env": "maze"})
