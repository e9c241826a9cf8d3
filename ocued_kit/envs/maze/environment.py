"""The maze as an environment: its rules, joined to its levels and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ocued_kit.arguments import make_whole
from ocued_kit.envs.contract import ENVIRONMENTS, Environment, Outcome
from ocued_kit.envs.maze import drawing, generators, named, rules
from ocued_kit.envs.maze.ahead_view import MINIGRID_ROWS, cells_ahead
from ocued_kit.envs.maze.level import Level
from ocued_kit.envs.maze.rules import State
from ocued_kit.envs.paths import FAR, distances, neighbours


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
    level_settings = ("walls",)
    usual_view = "ahead"
    usual_policy = "walker"
    action_names = ("turn left", "turn right", "forward", "nothing")
    agent_name, tile = "Walker", 40

    level_sets = staticmethod(named.level_sets)
    read_level = staticmethod(named.load_level)
    is_test_level = staticmethod(named.is_test_maze)
    scene = staticmethod(drawing.scene)

    def __post_init__(self) -> None:
        super().__post_init__()
        make_whole(self, "evaluation_time_limit", 1)
        make_whole(self, "walls", 0)
        generators.check_walls(self.walls)

    def reset(self, key: Array, level: Level | str) -> State:
        level = named.load_level(level)
        return State(level, jnp.asarray(level.walker), jnp.asarray(level.facing), jnp.int32(0))

    @partial(jax.jit, static_argnums=0)
    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """Take `actions`, int[1]. The rules hold no chance, so `key` goes unused."""
        state, found = rules.walk(state, jnp.asarray(actions, jnp.int32).reshape(()))
        reward = found * self._reward_at(state.time)
        truncated = ~found & (state.time >= self.time_limit)
        return state, Outcome(reward, jnp.zeros(1), found | truncated, truncated)

    @partial(jax.jit, static_argnums=0)
    def observe(self, state: State) -> Array:
        """The cells ahead in MiniGrid's codes, as minimax gives them: uint8[1, 5, 5, 3]."""
        return cells_ahead(MINIGRID_ROWS, None, state)[None]

    def random_level(self, key: Array) -> Level:
        return generators.random_level(key, self.walls)

    def mutate(self, key: Array, level: Level | str, edits: int) -> Level:
        return generators.mutate(key, named.load_level(level), edits)

    def empty_level(self, key: Array) -> Level:
        return generators.random_level(key, walls=0)

    def designer(self) -> generators.MazeDesigner:
        return generators.MazeDesigner(time_limit=self.walls + 2)

    def describe(self, level: Level | str) -> dict[str, Array]:
        level = named.load_level(level)
        steps = distances(generators.mark(level.goal), ~level.walls)[tuple(level.walker)]
        path_length = jnp.where(steps < FAR, steps, jnp.nan)
        return {"solvable": steps < FAR, "walls": level.walls.sum(), "path_length": path_length}

    def optimal_return(self, level: Level | str) -> Array:
        level = named.load_level(level)
        floor = jnp.stack([~level.walls] * 4)
        steps = distances(generators.mark(level.goal), floor, _after_each_action)
        steps = steps[level.facing, *level.walker]
        return (steps <= min(self.time_limit, FAR - 1)) * self._reward_at(steps)

    def for_evaluation(self) -> "Maze":
        return replace(self, time_limit=self.evaluation_time_limit)

    def write_level(self, level: Level | str) -> str:
        return named.load_level(level).to_text()

    def palette(self) -> Any:
        return drawing.PALETTE

    def draw(self, states: Any, captions: Sequence[str] | None, tile: int) -> Any:
        return drawing.draw(states, captions, tile=tile // 2)  # A maze has twice a kitchen's rows.

    def _reward_at(self, time: Array) -> Array:
        return 1 - 0.9 * (time / self.time_limit)


def _after_each_action(values: Array, outside: int) -> list[Array]:
    """For `values`, [facing, row, column]: those that a turn each way, and a step, lead to."""
    above, below, right, left = neighbours(values, outside)
    forward = jnp.stack([right[0], below[1], left[2], above[3]])
    return [jnp.roll(values, 1, 0), jnp.roll(values, -1, 0), forward]
