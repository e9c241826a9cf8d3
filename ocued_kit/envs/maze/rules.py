"""How the walker moves, and what it can see."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ocued_kit.envs.maze.level import SIDE, Level

TURN_LEFT, TURN_RIGHT, FORWARD = range(3)  # Actions 3 to 6 do nothing.
STEPS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]], np.int32)  # (row, column) of each facing.
FLOOR, WALL, GOAL = range(3)
SIGHT = 5


class State(struct.PyTreeNode):
    """A moment in an episode."""

    level: Level
    position: Array  # int[2]
    facing: Array  # int[]
    time: Array  # int[]: steps taken.

    def _repr_png_(self) -> bytes | None:
        from ocued_kit.envs.maze.drawing import draw

        return draw(self)._repr_png_()


def contents(level: Level, cell: Array) -> Array:
    """FLOOR, WALL or GOAL for each `cell`, int[..., 2], inside the maze or not."""
    row, column = cell[..., 0], cell[..., 1]
    inside = (row >= 0) & (row < SIDE) & (column >= 0) & (column < SIDE)
    is_wall = ~inside | jnp.ravel(level.walls)[inside * (row * SIDE + column)]
    return WALL * is_wall + GOAL * ((row == level.goal[0]) & (column == level.goal[1]))


def walk(state: State, action: Array) -> tuple[State, Array]:
    """The next state, and whether the walker found the goal. It never steps onto it."""
    ahead = state.position + jnp.asarray(STEPS)[state.facing]
    meets = jnp.where(action == FORWARD, contents(state.level, ahead), WALL)
    position = jnp.where(meets == FLOOR, ahead, state.position)
    facing = (state.facing + (action == TURN_RIGHT) - (action == TURN_LEFT)) % 4
    return state.replace(position=position, facing=facing, time=state.time + 1), meets == GOAL


def in_sight(state: State) -> Array:
    """int[5, 5]: the cells ahead, with the walker at the bottom centre. Walls hide nothing."""
    row, column = np.indices((SIGHT, SIGHT))[..., None]
    ahead, right = jnp.asarray(STEPS)[jnp.array([state.facing, (state.facing + 1) % 4])]
    cells = state.position + (SIGHT - 1 - row) * ahead + (column - SIGHT // 2) * right
    return contents(state.level, cells)
