"""A maze, and its text: `#` wall, `.` floor, `G` goal, and one of `>v<^` for the walker."""

from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

from ocued_kit.envs.contract import as_png
from ocued_kit.envs.level_value import LevelValue, plain, refuse_other_kind, unquoted
from ocued_kit.envs.maze.rows import SIDE, WALKERS, border_gaps, find_rows
from ocued_kit.errors import KitError

SINGLE = {"g": "goal (G)", WALKERS: "walker (>v<^)"}
SIZES = f"The limit is {SIDE} by {SIDE}, or {SIDE + 2} by {SIDE + 2} with a border of # around it."


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Level(LevelValue):
    """13 by 13 cells, with nothing but wall beyond them. A smaller maze is padded with wall."""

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
        return as_png("maze", self)


def sketch(source: str) -> np.ndarray:
    """The 13 by 13 grid in small letters, without notes around it. It may lack goal or walker."""
    source = unquoted(plain(source))
    try:
        letters = _letters(find_rows(source.lower()))
    except KitError:
        refuse_other_kind(source, expected="maze")
        raise
    # Everything beyond a maze is wall, so the padding changes nothing in play.
    return np.pad(letters, [(0, SIDE - length) for length in letters.shape], constant_values="#")


def _letters(rows: list[str]) -> np.ndarray:
    """The cells of these rows, without a border that was drawn around them."""
    letters = np.array([list(row.replace(" ", ".")) for row in rows])
    for symbols, name in SINGLE.items():
        if len(found := np.argwhere(np.isin(letters, list(symbols)))) > 1:
            raise KitError(f"Row {found[1, 0] + 1}, column {found[1, 1] + 1}: a second {name}.")
    (height, width), gaps = letters.shape, border_gaps(rows)
    if max(height, width) > SIDE + 2:
        raise KitError(f"This maze is {height} by {width}. {SIZES}")
    if letters.shape == (SIDE, SIDE):
        return letters
    if not gaps:
        return letters[1:-1, 1:-1]
    if height < width and width in (SIDE, SIDE + 2):
        raise KitError(
            f"A maze of this width usually has {width} rows and this text has {height}. If no row "
            "was lost, draw a border of # all around the maze."
        )
    if max(height, width) > SIDE:
        row, column = gaps[0]
        raise KitError(f"Row {row + 1}, column {column + 1}: the border needs a wall here. {SIZES}")
    return letters


def _place(letters: np.ndarray, symbols: str, name: str) -> np.ndarray:
    found = np.argwhere(np.isin(letters, list(symbols)))
    if len(found) == 0:
        raise KitError(f"The maze has no {name}.")
    return found[0].astype(np.int32)
