"""The maze as an environment, and the walker's view of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, Outcome, View
from ocued_kit.envs.maze import generators, named, rules
from ocued_kit.envs.maze.designer import MazeDesigner
from ocued_kit.envs.maze.level import Level
from ocued_kit.envs.maze.rules import State
from ocued_kit.envs.paths import FAR, distances
from ocued_kit.errors import KitError

MINIGRID_CODES = np.array([[1, 0, 0], [2, 5, 0], [8, 1, 0]], np.uint8)  # Floor, wall and goal.


@ENVIRONMENTS.register("maze")
@dataclass(frozen=True)
class Maze(Environment):
    """One walker, who earns more the sooner it finds the goal. `walls` is for new levels."""

    time_limit: int = 250
    evaluation_time_limit: int = 450
    walls: int = 60

    agents = 1
    actions = 7
    stay_action = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        generators.check_walls(self.walls)
        if self.evaluation_time_limit < 1:
            raise KitError("evaluation_time_limit must be 1 or more.")

    def reset(self, key: Array, level: Level) -> State:
        return State(level, jnp.asarray(level.walker), jnp.asarray(level.facing), jnp.int32(0))

    @partial(jax.jit, static_argnums=0)
    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """Take `actions`, int[1]. The rules hold no chance, so `key` goes unused."""
        state, found = rules.walk(state, jnp.asarray(actions, jnp.int32).reshape(()))
        reward = found * (1 - 0.9 * (state.time / self.time_limit))
        truncated = ~found & (state.time >= self.time_limit)
        return state, Outcome(reward, jnp.zeros(1), found | truncated, truncated)

    @partial(jax.jit, static_argnums=0)
    def observe(self, state: State) -> Array:
        """The cells ahead in MiniGrid's codes, as minimax gives them: uint8[1, 5, 5, 3]."""
        return _in_codes(state)[None]

    def random_level(self, key: Array) -> Level:
        return generators.random_level(key, self.walls)

    def mutate(self, key: Array, level: Level, edits: int) -> Level:
        return generators.mutate(key, level, edits)

    def empty_level(self, key: Array) -> Level:
        return generators.random_level(key, walls=0)

    def designer(self) -> MazeDesigner:
        return MazeDesigner(time_limit=self.walls + 2)

    def describe(self, level: Level) -> dict[str, Array]:
        steps = distances(generators.mark(level.goal), ~level.walls)[tuple(level.walker)]
        path_length = jnp.where(steps < FAR, steps, jnp.nan)
        return {"solvable": steps < FAR, "walls": level.walls.sum(), "path_length": path_length}

    def for_evaluation(self) -> "Maze":
        return replace(self, time_limit=self.evaluation_time_limit)

    def level_sets(self) -> Mapping[str, Mapping[str, Level]]:
        return named.level_sets()

    def read_level(self, source: str | Path) -> Level:
        return named.load_level(source)

    def write_level(self, level: Level) -> str:
        return level.to_text()

    def is_test_level(self, level: Level) -> bool:
        return named.is_test_maze(level)

    def draw(self, states: Sequence[State], captions: Sequence[str], tile: int) -> Any:
        from ocued_kit.envs.maze.drawing import draw

        return draw(states, captions, tile=tile // 2)  # A maze has twice a kitchen's rows.


@VIEWS.register("ahead")
class AheadView(View):
    """What minimax shows the walker, as flags that suit a small network."""

    env_name = "maze"

    def observe(self, context: Any, state: State, seat: Array) -> dict[str, Array]:
        cells = rules.in_sight(state)[..., None] == jnp.array([rules.WALL, rules.GOAL])
        return {"cells": cells, "facing": state.facing == jnp.arange(4)}


@VIEWS.register("minigrid")
class MiniGridView(View):
    """The same cells as minimax's network gets them: MiniGrid's codes, divided by 10."""

    env_name = "maze"
    shows_clock = True  # It shows none, but minimax treats the time limit as a true end.

    def observe(self, context: Any, state: State, seat: Array) -> dict[str, Array]:
        return {"cells": _in_codes(state) / 10, "facing": state.facing == jnp.arange(4)}


def _in_codes(state: State) -> Array:
    return jnp.asarray(MINIGRID_CODES)[rules.in_sight(state)]
