"""A level: where the counters, the stations and the chefs are at the start."""

from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

from ocued_kit.envs.contract import Size, as_png
from ocued_kit.envs.kitchen.codes import COUNTER, FLOOR, MAX_SIDE, OGC, STATIONS
from ocued_kit.envs.kitchen.text import sketch
from ocued_kit.envs.level_value import LevelValue
from ocued_kit.errors import KitError

# Levels are padded to one of these for play, so that a new level seldom recompiles. The route
# view's work grows with the square of the cells, so the large sizes are close together.
SIZES = ((6, 9), (10, 14), *((side, side) for side in (16, 18, 20, 22, 25, 28, MAX_SIDE)))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Level(LevelValue):
    """A kitchen as a value: it can be compared, hashed, stacked and passed through `jit`."""

    cells: Array  # int8[height, width]: FLOOR, COUNTER or a station.
    chefs: Array  # int32[seat, 2]: the row and column where each chef starts.

    @classmethod
    def from_text(cls, source: str) -> "Level":
        """Read a level in any known alphabet, or the text of a `.layout` file."""
        cells, chefs, letters = sketch(source)
        if len(chefs) < 2:
            raise KitError(
                f"The level has {'one chef' if chefs else 'no chef'}, which is not supported. "
                "Mark two chefs, with A and A, with 1 and 2, or in CoGrid's letters with + and +."
            )
        if missing := [f"{STATIONS[n]} ({letters[n]})" for n in STATIONS if n not in cells]:
            raise KitError(f"The level has no {' and no '.join(missing)}.")
        return cls(*jax.device_put((cells, np.array([chefs[0], chefs[1]], np.int32))))

    def _text(self) -> str:
        """OGC text. Chefs are numbered only where `A` would put them in the wrong seats."""
        letters, chefs = np.array(list(OGC))[np.asarray(self.cells)], np.asarray(self.chefs)
        letters[*chefs.T] = list("AA" if tuple(chefs[0]) < tuple(chefs[1]) else "12")
        return "\n".join("".join(row) for row in letters)

    @property
    def size(self) -> Size:
        """Height and width."""
        return self.cells.shape[-2], self.cells.shape[-1]

    def padded(self, height: int, width: int) -> "Level":
        """Add or drop spare counters on the right and below, which changes nothing in play."""
        rows, columns = needed_size(self)
        if rows > height or columns > width:
            raise KitError(f"A level of {rows} by {columns} does not fit {height} by {width}.")
        cells = np.full((height, width), COUNTER, np.int8)
        cells[:rows, :columns] = np.asarray(self.cells)[:rows, :columns]
        return self.replace(cells=jax.device_put(cells))

    def _repr_png_(self) -> bytes | None:
        return as_png("kitchen", self)


def needed_size(level: Level) -> Size:
    """The size of `level` without its padding."""
    cells = np.asarray(level.cells)
    border = np.argwhere(cells == FLOOR) + 1
    rows, columns = np.concatenate([border, np.argwhere(cells != COUNTER)]).max(0) + 1
    return int(rows), int(columns)


def standard_size(level: Level) -> Size:
    """The smallest of `SIZES` that holds `level`."""
    rows, columns = needed_size(level)
    return next(size for size in SIZES if rows <= size[0] and columns <= size[1])
