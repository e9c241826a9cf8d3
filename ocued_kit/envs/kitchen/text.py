"""Kitchens as text: writing OGC's alphabet, and reading that of any library that we know."""

from collections.abc import Sequence

import numpy as np

from ocued_kit.envs.kitchen import dialects, index_layout, layout_file
from ocued_kit.envs.kitchen.codes import FLOOR, MAX_SIDE, STATIONS
from ocued_kit.envs.kitchen.rows import (
    CHEFS,
    OGC,
    OPEN,
    OVERCOOKED_AI,
    SYMBOLS,
    Doubt,
    find_rows,
    mistake,
)
from ocued_kit.envs.level_value import (
    is_index_layout,
    most_common,
    plain,
    refuse_other_kind,
    say_skipped,
    unquoted,
)
from ocued_kit.errors import KitError


def write(cells: np.ndarray, chefs: np.ndarray) -> str:
    """OGC text. Chefs are numbered only where `A` would put them in the wrong seats."""
    letters = np.array(list(OGC))[cells]
    in_reading_order = tuple(chefs[0]) < tuple(chefs[1])
    letters[chefs[:, 0], chefs[:, 1]] = ["A", "A"] if in_reading_order else ["1", "2"]
    return "\n".join("".join(row) for row in letters)


def parse(source: str) -> tuple[np.ndarray, np.ndarray]:
    """The cells and the chefs of a well-formed level. Messages count rows and columns from 1."""
    cells, chefs, alphabet = sketch(source)
    if len(chefs) < 2:
        raise KitError(
            f"The level has {'one chef' if chefs else 'no chef'}, which is not supported. "
            "Mark two chefs, with A and A, with 1 and 2, or in CoGrid's letters with + and +."
        )
    missing = [f"{name} ({alphabet[code]})" for code, name in STATIONS.items() if code not in cells]
    if missing:
        raise KitError(f"The level has no {' and no '.join(missing)}.")
    return cells, np.array([chefs[0], chefs[1]], np.int32)


def sketch(source: str) -> tuple[np.ndarray, dict[int, tuple[int, int]], str]:
    """The cells, each seat's place and the alphabet of a level that may lack chefs or stations."""
    source = plain(source)
    if layout_file.is_layout(source):
        layout = layout_file.read(source)
        if is_index_layout(layout):
            return _read_rows(index_layout.rows_of(layout))
        source = layout_file.grid_of(layout)
    source = unquoted(source)
    try:
        return _read_rows(*find_rows(source))
    except KitError:
        # Our own alphabets come first, so that no title is ever taken for another library's row.
        if (found := dialects.translated(source)) is None:
            refuse_other_kind(source, expected="kitchen")
            raise
    rows, alphabet = found
    return *_read_rows(rows)[:2], alphabet


def _read_rows(
    rows: list[str], doubts: Sequence[Doubt] = ()
) -> tuple[np.ndarray, dict[int, tuple[int, int]], str]:
    alphabet = OGC if any("W" in row or "B" in row for row in rows) else OVERCOOKED_AI
    try:
        _check_size(rows)
        _check_symbols(rows, alphabet)
        _check_outline(rows)
    except KitError as error:
        if not doubts:
            raise
        raise KitError(f"{doubts[0]} If it is a note: {error}") from None
    chefs = _seat_chefs(rows)
    for doubt in doubts:
        say_skipped(doubt.text)
    cells = [[max(alphabet.find(letter), FLOOR) for letter in row] for row in rows]
    return np.array(cells, np.int8), chefs, alphabet


def _check_size(rows: list[str]) -> None:
    width = most_common([len(row) for row in rows])
    for r, row in enumerate(rows):
        if row[width:].startswith(" ") and not set(row) <= SYMBOLS:
            raise mistake(r, width + 1, f"text follows the {width} cells. Begin a comment with #.")
    longest = max(map(len, rows))
    if max(len(rows), longest) > MAX_SIDE:
        raise KitError(
            f"The level is {len(rows)} by {longest}; the limit is {MAX_SIDE} by {MAX_SIDE}."
        )


def _check_symbols(rows: list[str], alphabet: str) -> None:
    names = ["counter", *STATIONS.values()]
    legend = ", ".join(f"{letter} {name}" for letter, name in zip(alphabet[1:], names, strict=True))
    for r, row in enumerate(rows):
        for c, letter in enumerate(row):
            if letter == "T":
                raise mistake(r, c, "tomatoes (T) are not supported; soups are made of onions.")
            if letter in "3456789":
                raise mistake(r, c, f"chef {letter} is not supported; a level has two chefs.")
            if letter not in alphabet + OPEN:
                cause = "belongs to the other alphabet" if letter in SYMBOLS else "is not a symbol"
                raise mistake(
                    r, c, f"{letter!r} {cause}. Use {legend}, A chef, and a space or dot for floor."
                )


def _check_outline(rows: list[str]) -> None:
    width = most_common([len(row) for row in rows])
    for r, row in enumerate(rows):
        if len(row) != width:
            cause = f"this row has {len(row)} cells where others have {width}."
            if len(row) < width:
                cause += " Close the border, or if pasting lost some spaces, write floor as dots."
            raise mistake(r, min(len(row), width), cause)
    for r, row in enumerate(rows):
        for c, letter in enumerate(row):
            if letter in OPEN and (r in (0, len(rows) - 1) or c in (0, width - 1)):
                raise mistake(r, c, "the border is open. It needs a counter or a station here.")


def _seat_chefs(rows: list[str]) -> dict[int, tuple[int, int]]:
    found = [(r, c) for r, row in enumerate(rows) for c, x in enumerate(row) if x in CHEFS]
    if len(found) > 2:
        raise mistake(*found[2], "a third chef is not supported; a level has two chefs.")
    marks = "".join(rows[r][c] for r, c in found)
    if marks in ("11", "22"):
        raise mistake(*found[1], f"chef {marks[1]} appears twice.")
    seats = (1, 0) if marks.startswith("2") or marks == "A1" else (0, 1)
    return dict(zip(seats, found, strict=False))
