"""Telling a kitchen's rows from the titles, notes and indentation that are pasted with them."""

import re
from typing import NamedTuple

from ocued_kit.envs.level_value import most_common
from ocued_kit.errors import KitError

# Each letter's place is its cell's code.
OGC = " WOBPX"
OVERCOOKED_AI = " XODPS"
CHEFS = "A12"
OPEN = " ." + CHEFS  # Cells that are floor.
SYMBOLS = set(OGC + OVERCOOKED_AI + OPEN)
BROKEN_ROW = re.compile(r"[WX][WXBPDS][WXOBPDS]*\W*", re.IGNORECASE)  # No word begins like this.


class Doubt(NamedTuple):
    """A line above or below the grid that may be a row or a note."""

    row: int
    text: str

    def __str__(self) -> str:
        return (
            f"Row {self.row} may be {self.text[:40]!r}, which is neither a whole row nor clearly "
            "a note. Mend it, or begin it with #."
        )


def mistake(row: int, column: int, cause: str) -> KitError:
    """The error for one cell. Its message counts rows and columns from 1."""
    return KitError(f"Row {row + 1}, column {column + 1}: {cause}")


def lacking_features(subject: str, features: dict[str, str]) -> KitError:
    """The error for a layout whose keys or letters each ask for a feature that we lack."""
    listed = "; ".join(
        f"{feature} ({', '.join(mark for mark in features if features[mark] == feature)})"
        for feature in dict.fromkeys(features.values())
    )
    return KitError(f"{subject} needs what the kitchen does not support: {listed}.")


def find_rows(source: str) -> tuple[list[str], list[Doubt]]:
    """The rows of the grid, in capitals, and the lines left out that may have been rows too."""
    lines = [line for line in source.splitlines() if line.strip()]
    if not lines:
        raise KitError("The level is empty.")
    uncommented = [re.split(r"\s(?:#|//)", line, maxsplit=1)[0] for line in lines]
    spelled = [
        line for line in uncommented if line.strip() and set(line.strip().upper()) <= SYMBOLS
    ]
    width = most_common([len(line.strip()) for line in spelled or lines])
    # Only a whole row has a comment. In a shorter one, the # stands for a cell.
    lines = [
        row if len(row.strip()) == width else line
        for row, line in zip(uncommented, lines, strict=True)
    ]
    lines, doubts = _without_notes(lines, width)
    lines = [line.upper() for line in lines]
    # A short row keeps the spaces at its ends: they are floor, and so a gap in the border.
    indent = most_common([len(line) - len(line.lstrip()) for line in lines])
    in_place = [line[indent : indent + width] for line in lines]
    rows = [
        kept if kept.strip() == line.strip() else line.strip()
        for line, kept in zip(lines, in_place, strict=True)
    ]
    return rows, doubts


def _without_notes(lines: list[str], width: int) -> tuple[list[str], list[Doubt]]:
    texts = [line.strip() for line in lines]
    kinds = [_kind_of_row(text, width) for text in texts]
    grid = [index for index, kind in enumerate(kinds) if kind]
    if len(grid) < 2:
        return lines, []
    # A line of about the right length beyond an inner row is the border, however it is spelled.
    fitting = [index for index, text in enumerate(texts) if abs(len(text) - width) < 2]
    grid += [index for index in fitting if "inner" in kinds[max(index - 1, 0) : index + 2]]
    first, last = min(grid), max(grid)
    is_small = "".join(texts[first : last + 1]).islower()
    doubts = [
        Doubt(1 if index < first else last - first + 2, text)
        for index, text in enumerate(texts)
        if not first <= index <= last and _may_be_row(text, width, is_small)
    ]
    for doubt in doubts:
        if BROKEN_ROW.fullmatch(doubt.text):
            raise KitError(str(doubt))
    return lines[first : last + 1], doubts


def _kind_of_row(line: str, width: int) -> str | None:
    """What a line is meant as, allowing for a slip in it: `inner`, `border`, or no row at all."""
    line = line.upper()
    is_whole = set(line) <= SYMBOLS and len(line) == width
    if is_whole and not set(line) & set(OPEN):
        return "border"
    if is_whole and not {line[0], line[-1]} & set(OPEN):
        return "inner"
    counters = line.count("W") + line.count("X")
    is_mostly_counters = counters >= 3 and 2 * counters > len(line)
    return "border" if is_mostly_counters and not line.startswith("# ") else None


def _may_be_row(line: str, width: int, is_small: bool) -> bool:
    """Whether a line holds a whole row, or is mostly symbols and is not written as words are."""
    if line.startswith("#"):
        return False
    words = re.findall(r"[^\W\d_]+", line)
    is_in_grids_case = str.islower if is_small else str.isupper
    if any(is_in_grids_case(word) and _kind_of_row(word, width) for word in words):
        return True
    is_prose = re.search("[aeiou]", line) and not (is_small and line.islower())
    letters = "".join(words).upper()
    return not is_prose and 2 * sum(letter in SYMBOLS for letter in letters) >= len(letters) > 0
