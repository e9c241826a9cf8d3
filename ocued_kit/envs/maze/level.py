"""A maze, and its text: `#` wall, `.` floor, `G` goal, and one of `>v<^` for the walker."""

import re
from dataclasses import dataclass
from statistics import mode

import jax
import numpy as np
from jax import Array

from ocued_kit.envs import level_value
from ocued_kit.envs.contract import as_png
from ocued_kit.envs.level_value import LevelValue, border_gaps, cells_with, mistake
from ocued_kit.errors import KitError

SIDE = 13
WALKERS = ">v<^"  # In the order of the facings.
SYMBOLS = set("#. g" + WALKERS)
LEGEND = "Use # wall, . floor, G goal, and one of >v<^ for the walker."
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
        rows = sketch(source)
        for symbols, name in SINGLE.items():
            if not cells_with(rows, symbols):
                raise KitError(f"The maze has no {name}.")
        goal, walker = (np.array(cells_with(rows, symbols)[0], np.int32) for symbols in SINGLE)
        facing = np.int32(WALKERS.index(rows[walker[0]][walker[1]]))
        walls = np.array([list(row) for row in rows]) == "#"
        return cls(*jax.device_put((walls, goal, walker, facing)))

    def _text(self) -> str:
        letters = np.where(self.walls, "#", ".")
        letters[tuple(self.goal.tolist())] = "G"
        letters[tuple(self.walker.tolist())] = WALKERS[self.facing]
        return "\n".join("".join(row) for row in letters)

    def _repr_png_(self) -> bytes | None:
        return as_png("maze", self)


def sketch(source: str) -> list[str]:
    """The 13 by 13 grid in small letters, without notes around it. It may lack goal or walker."""
    source = level_value.unquoted(level_value.plain(source))
    try:
        rows, notes = _find_rows(source.lower())
        _check_grid(rows)
        for note in notes:
            level_value.say_skipped(note)
        rows = _without_border([row.replace(" ", ".") for row in rows])
    except KitError:
        level_value.refuse_other_kind(source, expected="maze")
        raise
    # Everything beyond a maze is wall, so the padding changes nothing in play.
    return [row.ljust(SIDE, "#") for row in [*rows, *[""] * SIDE][:SIDE]]


def _check_grid(rows: list[str]) -> None:
    """Refuse a wrong symbol, a row of another length, or a second goal or walker."""
    width = mode(map(len, rows))
    for r, row in enumerate(rows):
        for _, c in cells_with([row], set(row) - SYMBOLS):
            raise mistake(r, c, f"{row[c]!r} is not a symbol. {LEGEND}")
        if len(row) != width:
            raise KitError(f"Row {r + 1} has {len(row)} cells where others have {width}.")
    for symbols, name in SINGLE.items():
        for cell in cells_with(rows, symbols)[1:]:
            raise mistake(*cell, f"a second {name}.")


def _without_border(rows: list[str]) -> list[str]:
    height, width, gaps = len(rows), len(rows[0]), border_gaps(rows, SYMBOLS - {"#"})
    if max(height, width) > SIDE + 2:
        raise KitError(f"This maze is {height} by {width}. {SIZES}")
    if not gaps and (height, width) != (SIDE, SIDE):
        return [row[1:-1] for row in rows[1:-1]]
    if height < width and width in (SIDE, SIDE + 2):
        raise KitError(
            f"A maze of this width usually has {width} rows and this text has {height}. If no row "
            "was lost, draw a border of # all around the maze."
        )
    if max(height, width) > SIDE:
        raise mistake(*gaps[0], f"the border needs a wall here. {SIZES}")
    return rows


def _find_rows(source: str) -> tuple[list[str], list[str]]:
    """The rows of the maze in a text of small letters, and the lines left out that may be rows."""
    lines = [line for line in source.splitlines() if line]
    # Spaces at the ends of a line are floor, and not indentation, only if they complete a square.
    rows, doubts = _block(lines)
    has_all_rows = {line for line in lines if line.strip() and set(line) <= SYMBOLS} <= set(rows)
    if _is_square(rows) and has_all_rows and not cells_with(rows, "."):
        return rows, doubts

    lines = [line.strip() for line in lines if line.strip()]
    rows, doubts = _block(lines)
    if not rows:
        raise KitError("This text has no rows of a maze, which are drawn with # and dots.")
    is_closed = not border_gaps(rows, set("".join(rows)) - {"#"})
    if not (is_closed or cells_with(rows, ".") or (_is_square(rows) and len(rows) == SIDE)):
        raise KitError(
            "Spaces at the ends of these rows cannot be told from indentation. Write floor as dots."
        )
    if is_closed or _is_square(rows) or not doubts:
        return rows, doubts
    # The maze does not show that it is whole, so the doubtful lines count as broken rows.
    drawn = {*rows, *doubts}
    found = [index for index, line in enumerate(lines) if line in drawn]
    return lines[found[0] : found[-1] + 1], []


def _block(lines: list[str]) -> tuple[list[str], list[str]]:
    """The lines from the first whole row to the last, and those outside them that may be rows."""
    widths = {index: len(line) for index, line in enumerate(lines) if set(line) <= SYMBOLS}
    if not widths:
        return [], []
    width = mode(widths.values())
    whole = [index for index in widths if widths[index] == width]
    outside = lines[: whole[0]] + lines[whole[-1] + 1 :]
    return lines[whole[0] : whole[-1] + 1], [line for line in outside if _may_be_row(line, width)]


def _may_be_row(line: str, width: int) -> bool:
    """Whether a line is mostly symbols and has no word, or is a row with a slip in it."""
    if re.match(r"#+ +\w|#$", line):  # A comment or a heading.
        return False
    if len(line) == width and ("." in line or "#" in line):
        return True
    marks = "".join(line.split())
    has_word = re.search(r"[^\W\d_gv][^\W\d_]|[^\W\d_][^\W\d_gv]", line)
    return not has_word and 2 * sum(mark in SYMBOLS for mark in marks) > len(marks)


def _is_square(rows: list[str]) -> bool:
    return {len(row) for row in rows} == {len(rows)}
