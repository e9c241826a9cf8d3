"""The maze, or one chef beside a fixed partner, for Gymnasium."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from ocued_kit.adapters.arena import Arena, refuse_keywords
from ocued_kit.adapters.stateful import RENDERING, StatefulArena, ending, is_fork, refuse_fork
from ocued_kit.envs.contract import ENVIRONMENTS, Environment
from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import Who
from ocued_kit.models.building import refuse_held_out

__all__ = ["GymnasiumEnv"]

PARTNER = ENVIRONMENTS["kitchen"].usual_policy


class GymnasiumEnv(gymnasium.Env):
    """One agent. `info["shaped_reward"]` holds its hints, which the reward leaves out.

    Args:
        levels: As to `evaluate`; each episode draws one. With None, each has a generated level.
        view: By default `grid` in the kitchen, and `ahead` in the maze.
        env: A name, or an environment with settings of its own.
        partner: Who has the other seat: a policy, its name or path, a function, or a baseline.
            Held-out partners are refused, because this environment is for training.
        max_steps: The time limit. By default it is the environment's, and on the kit's test and
            validation levels it is that of `evaluate`.
    """

    metadata = RENDERING
    _latest_spaces: ClassVar[tuple[Box, Discrete] | None] = None

    def __init__(
        self,
        levels: Any = None,
        view: str | None = None,
        env: str | Environment = "kitchen",
        partner: Who | None = None,
        seat: int = 0,
        render_mode: str | None = None,
        max_steps: int | None = None,
        **unknown: Any,
    ) -> None:
        refuse_keywords(GymnasiumEnv, unknown)
        self.render_mode = render_mode
        if is_fork() and self._latest_spaces:
            # AsyncVectorEnv passes on an error from `reset`, but one from here only as a broken
            # pipe. So until then this poses as the env that it made just before it forked.
            self.observation_space, self.action_space = self._latest_spaces
            return
        refuse_fork()
        arena = Arena.of(levels, view, env, partner, seat, max_steps)
        refuse_held_out(arena.partner)
        if len(arena.seats) > 1:
            raise KitError(f'Gymnasium plays one agent. Name the other, as in partner="{PARTNER}".')
        self.game = StatefulArena(arena, render_mode, partner)
        self.max_steps = arena.env.time_limit
        self.observation_space = Box(*arena.box())
        self.action_space = Discrete(arena.env.actions)
        GymnasiumEnv._latest_spaces = self.observation_space, self.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        refuse_fork()
        super().reset(seed=seed)
        return self.game.reset(self.np_random)[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        seen, outcome = self.game.step([action])
        info = {"shaped_reward": float(outcome.shaped[self.game.arena.seats[0]])}
        return seen[0], float(outcome.reward), *ending(outcome), info

    def render(self) -> Any:
        return self.game.render()


gymnasium.register("ocued/Kitchen-v0", f"{__name__}:GymnasiumEnv", kwargs={"partner": PARTNER})
gymnasium.register("ocued/Maze-v0", f"{__name__}:GymnasiumEnv", kwargs={"env": "maze"})
