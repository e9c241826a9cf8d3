"""A maze, and its text: `#` wall, `.` floor, `G` goal, and one of `>v<^` for the walker."""

from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

from ocued_kit.envs.level_value import LevelValue, plain
from ocued_kit.errors import KitError

SIDE = 13
WALKERS = ">v<^"  # In the order of the facings.
SYMBOLS = "#.g" + WALKERS
SINGLE = {"g": "goal (G)", WALKERS: "walker (>v<^)"}


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Level(LevelValue):
    """13 by 13 cells, with nothing but wall beyond them."""

    walls: Array  # bool[13, 13]
    goal: Array  # int32[2]: row and column.
    walker: Array  # int32[2]
    facing: Array  # int32[]: 0 right, 1 down, 2 left, 3 up.

    @classmethod
    def from_text(cls, source: str) -> "Level":
        """Read a maze. Messages count rows and columns from 1."""
        letters = sketch(source)
        goal, walker = (_place(letters, symbols, name) for symbols, name in SINGLE.items())
        facing = np.int32(WALKERS.index(letters[tuple(walker)]))
        return cls(*jax.device_put((letters == "#", goal, walker, facing)))

    def _text(self) -> str:
        letters = np.where(self.walls, "#", ".")
        letters[tuple(self.goal.tolist())] = "G"
        letters[tuple(self.walker.tolist())] = WALKERS[self.facing]
        return "\n".join("".join(row) for row in letters)

    def _repr_png_(self) -> bytes | None:
        from ocued_kit.envs.maze.drawing import draw

        return draw(self)._repr_png_()


def sketch(source: str) -> np.ndarray:
    """The grid in small letters, less any title or note around it. It may lack goal or walker."""
    rows = [line.strip() for line in plain(source).lower().splitlines() if line.strip()]
    grid = [index for index, row in enumerate(rows) if row.count("#") + row.count(".") > SIDE // 2]
    rows = rows[grid[0] : grid[-1] + 1] if grid else []
    for r, row in enumerate(rows):
        for c, letter in enumerate(row):
            if letter not in SYMBOLS:
                raise KitError(
                    f"Row {r + 1}, column {c + 1}: {letter!r} is not a symbol. "
                    "Use # wall, . floor, G goal, and one of >v<^ for the walker."
                )
        if len(row) != SIDE:
            raise KitError(f"Row {r + 1} has {len(row)} cells, and a maze's rows have {SIDE}.")
    if len(rows) != SIDE:
        raise KitError(f"A maze has {SIDE} rows of # and . and this text has {len(rows)}.")
    letters = np.array([list(row) for row in rows])
    for symbols, name in SINGLE.items():
        if len(found := np.argwhere(np.isin(letters, list(symbols)))) > 1:
            raise KitError(f"Row {found[1, 0] + 1}, column {found[1, 1] + 1}: a second {name}.")
    return letters


def _place(letters: np.ndarray, symbols: str, name: str) -> np.ndarray:
    found = np.argwhere(np.isin(letters, list(symbols)))
    if len(found) == 0:
        raise KitError(f"The maze has no {name}.")
    return found[0].astype(np.int32)
