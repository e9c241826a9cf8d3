"""What the walker sees: five rows of five cells ahead of it. Walls hide nothing."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ocued_kit.envs.contract import VIEWS, View
from ocued_kit.envs.maze.level import SIDE, Level
from ocued_kit.envs.maze.rules import STEPS, State, heading
from ocued_kit.envs.stacks import look_up

FLOOR, WALL, GOAL = range(3)
FACINGS = ("right", "down", "left", "up")
DEPTH = 5
MARGIN = DEPTH - 1
WIDE = SIDE + 2 * MARGIN
ROWS = np.indices((3,) * DEPTH).reshape(DEPTH, -1).T  # Every row of five cells, numbered in base 3.
MINIGRID_ROWS = np.array([[1, 0, 0], [2, 5, 0], [8, 1, 0]], np.uint8)[ROWS]


class RowNumbers(struct.PyTreeNode):
    """For each facing and cell, which of ROWS lies across that cell. A view then takes five."""

    numbers: Array  # uint8[facing * WIDE * WIDE]

    @classmethod
    def of(cls, level: Level) -> "RowNumbers":
        """The row numbers of a maze, with wall all round it."""
        cells = jnp.asarray(level.walls, jnp.uint8).at[level.goal[0], level.goal[1]].set(GOAL)
        cells = jnp.pad(cells, MARGIN, constant_values=WALL).ravel()
        numbers = []
        for right in np.roll(STEPS, -1, axis=0) @ (WIDE, 1):
            row = [jnp.roll(cells, (DEPTH // 2 - place) * right) for place in range(DEPTH)]
            numbers.append(sum(cell * 3**power for power, cell in enumerate(row[::-1])))
        return cls(jnp.concatenate(numbers))


def cells_ahead(table: np.ndarray, context: Any, state: State) -> Array:
    """[5, 5, ...], with the walker at the bottom centre. `table` says how each of ROWS looks."""
    rows = context if isinstance(context, RowNumbers) else RowNumbers.of(state.level)
    down, right = heading(state.facing)
    here = (state.facing * WIDE + state.position[0] + MARGIN) * WIDE + state.position[1] + MARGIN
    ahead = here + (MARGIN - jnp.arange(DEPTH)) * (down * WIDE + right)
    return look_up(table, look_up(rows.numbers, ahead))


@VIEWS.register("ahead")
class AheadView(View):
    """What minimax shows the walker, as flags that suit a small network."""

    env_name = "maze"
    table: Any = ROWS[..., None] == (WALL, GOAL)
    highest = 1
    labels: ClassVar = {"cells": {0: "walls", 1: "goal"}, "facing": [("facing", ("",), FACINGS)]}

    def prepare(self, level: Level) -> Any:
        return RowNumbers.of(level)

    def observe(self, context: Any, state: State, seat: Array) -> dict[str, Array]:
        facing = state.facing == jnp.arange(4)
        return {"cells": cells_ahead(self.table, context, state), "facing": facing}


@VIEWS.register("minigrid")
class MiniGridView(AheadView):
    """The same cells as minimax's network gets them: MiniGrid's codes, divided by 10."""

    shows_clock = True  # It shows none, but minimax treats the time limit as a true end.
    table = MINIGRID_ROWS / np.float32(10)
    highest = 1
