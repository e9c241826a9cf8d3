"""Telling a maze's rows from the titles, notes and indentation that are pasted with them."""

import re

from ocued_kit.envs.level_value import most_common, say_skipped
from ocued_kit.errors import KitError

SIDE = 13
WALKERS = ">v<^"  # In the order of the facings.
SYMBOLS = "#. g" + WALKERS


def find_rows(source: str) -> list[str]:
    """The rows of the maze in a text of small letters. They all have the same length."""
    lines = [line for line in source.splitlines() if line]
    # Spaces at the ends of a line are floor, and not indentation, only if they complete a square.
    rows, doubts = _block(lines)
    has_all_rows = {line for line in lines if line.strip() and _is_spelled(line)} <= set(rows)
    if _is_square(rows) and has_all_rows and not any("." in row for row in rows):
        return _checked(rows, doubts)

    lines = [line.strip() for line in lines if line.strip()]
    rows, doubts = _block(lines)
    if not rows:
        raise KitError("This text has no rows of a maze, which are drawn with # and dots.")
    is_closed = not border_gaps(rows)
    if not is_closed and not any("." in row for row in rows) and not _is_square(rows, SIDE):
        raise KitError(
            "Spaces at the ends of these rows cannot be told from indentation. Write floor as dots."
        )
    if doubts and not (is_closed or _is_square(rows)):
        # The maze does not show that it is whole, so the doubtful lines count as broken rows.
        drawn = {*rows, *doubts}
        found = [index for index, line in enumerate(lines) if line in drawn]
        rows, doubts = lines[found[0] : found[-1] + 1], []
    return _checked(rows, doubts)


def border_gaps(rows: list[str]) -> list[tuple[int, int]]:
    """The row and column of each outermost cell that is not a wall."""
    return [
        (r, c)
        for r, row in enumerate(rows)
        for c, letter in enumerate(row)
        if letter != "#" and (r in (0, len(rows) - 1) or c in (0, len(row) - 1))
    ]


def _block(lines: list[str]) -> tuple[list[str], list[str]]:
    """The lines from the first whole row to the last, and those outside them that may be rows."""
    spelled = [line for line in lines if _is_spelled(line)]
    if not spelled:
        return [], []
    width = most_common([len(line) for line in spelled])
    whole = [index for index, line in enumerate(lines) if len(line) == width and _is_spelled(line)]
    outside = lines[: whole[0]] + lines[whole[-1] + 1 :]
    return lines[whole[0] : whole[-1] + 1], [line for line in outside if _may_be_row(line, width)]


def _is_spelled(line: str) -> bool:
    return set(line) <= set(SYMBOLS)


def _may_be_row(line: str, width: int) -> bool:
    """Whether a line is mostly symbols and has no word, or is a row with a slip in it."""
    if re.match(r"#+ +\w|#$", line):  # A comment or a heading.
        return False
    if len(line) == width and ("." in line or "#" in line):
        return True
    marks = "".join(line.split())
    has_word = re.search(r"[^\W\d_gv][^\W\d_]|[^\W\d_][^\W\d_gv]", line)
    return not has_word and 2 * sum(mark in SYMBOLS for mark in marks) > len(marks)


def _is_square(rows: list[str], side: int | None = None) -> bool:
    return {len(row) for row in rows} == {len(rows)} and side in (None, len(rows))


def _checked(rows: list[str], notes: list[str]) -> list[str]:
    """Refuse a wrong symbol or length in the rows, and name the notes that were left out."""
    width = most_common([len(row) for row in rows])
    for r, row in enumerate(rows):
        for c, letter in enumerate(row):
            if letter not in SYMBOLS:
                raise KitError(
                    f"Row {r + 1}, column {c + 1}: {letter!r} is not a symbol. "
                    "Use # wall, . floor, G goal, and one of >v<^ for the walker."
                )
        if len(row) != width:
            raise KitError(f"Row {r + 1} has {len(row)} cells where others have {width}.")
    for note in notes:
        say_skipped(note)
    return rows
