"""How a teacher builds a maze. Whatever it chooses, the maze is well formed."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.designer import Designer, Draft
from ocued_kit.envs.maze.generators import CELLS, mark
from ocued_kit.envs.maze.level import SIDE, Level


@dataclass(frozen=True)
class MazeDesigner(Designer):
    """Walls, which may repeat, and on the last two steps the goal and the walker."""

    actions = CELLS.size

    def blank(self, key: Array) -> Level:
        nowhere = jnp.full(2, -1)
        return Level(jnp.zeros(CELLS.shape, bool), nowhere, nowhere, jax.random.choice(key, 4))

    def legal(self, work: Level, time: Array) -> Array:
        return ~mark(work.goal).ravel()

    def place(self, work: Level, time: Array, action: Array) -> Level:
        cell, left = jnp.stack(jnp.divmod(action, SIDE)), self.time_limit - time
        return work.replace(
            walls=jnp.where(mark(cell), left > 2, work.walls),
            goal=jnp.where(left == 2, cell, work.goal),
            walker=jnp.where(left == 1, cell, work.walker),
        )

    def picture(self, work: Level) -> Array:
        return jnp.stack([work.walls, mark(work.goal)], -1)

    def level(self, draft: Draft) -> Level:
        return draft.work
