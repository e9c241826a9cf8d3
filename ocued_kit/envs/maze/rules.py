"""How the walker moves."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ocued_kit.envs.contract import as_png
from ocued_kit.envs.maze.level import SIDE, Level
from ocued_kit.envs.stacks import look_up

TURN_LEFT, TURN_RIGHT, FORWARD = range(3)  # Actions 3 to 6 do nothing.
STEPS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]], np.int32)  # (row, column) of each facing.


class State(struct.PyTreeNode):
    """A moment in an episode."""

    level: Level
    position: Array  # int[2]
    facing: Array  # int[]
    time: Array  # int[]: steps taken.

    def _repr_png_(self) -> bytes | None:
        return as_png("maze", self)


def heading(facing: Array) -> tuple[Array, Array]:
    """`STEPS[facing]`, by arithmetic, which XLA can merge into what follows."""
    upright = facing & 1
    return upright * (2 - facing), (1 - upright) * (1 - facing)


def walk(state: State, action: Array) -> tuple[State, Array]:
    """The next state, and whether the walker found the goal. It never steps onto it."""
    level, (down, right) = state.level, heading(state.facing)
    row, column = state.position[0] + down, state.position[1] + right
    goes = (action == FORWARD) & (row >= 0) & (row < SIDE) & (column >= 0) & (column < SIDE)
    found = goes & (row == level.goal[0]) & (column == level.goal[1])
    moves = goes & ~found & ~look_up(jnp.ravel(level.walls), goes * (row * SIDE + column))
    position = state.position + moves * jnp.where(jnp.arange(2) == 0, down, right)
    facing = (state.facing + (action == TURN_RIGHT) - (action == TURN_LEFT)) & 3
    return state.replace(position=position, facing=facing, time=state.time + 1), found
