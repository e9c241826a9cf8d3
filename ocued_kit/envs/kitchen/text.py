"""Reading a kitchen's text, among the titles, notes and indentation that are pasted with it."""

import re
from collections.abc import Sequence
from statistics import mode

import numpy as np

from ocued_kit.envs import level_value
from ocued_kit.envs.kitchen import dialects, layout_file
from ocued_kit.envs.kitchen.codes import FLOOR, MAX_SIDE, OGC, OVERCOOKED_AI, STATIONS
from ocued_kit.envs.level_value import border_gaps, cells_with, mistake
from ocued_kit.errors import KitError

CHEFS = "A12"
OPEN = " ." + CHEFS  # Cells that are floor.
SYMBOLS = set(OGC + OVERCOOKED_AI + OPEN)
BROKEN_ROW = re.compile(r"[WX][WXBPDS][WXOBPDS]*\W*", re.IGNORECASE)  # No word begins like this.
DOUBT = (
    "Row {} may be {!r}, which is neither a whole row nor clearly a note. "
    "Mend it, or begin it with #."
)

Doubt = tuple[int, str]  # A line beside the grid that may be a row: its number, and its text.
Sketch = tuple[np.ndarray, dict[int, tuple[int, int]], str]


def sketch(source: str) -> Sketch:
    """The cells, each seat's place and the alphabet of a level that may lack chefs or stations."""
    source = level_value.plain(source)
    if layout_file.is_layout(source):
        layout = layout_file.read(source)
        if level_value.is_index_layout(layout):
            return _read_rows(layout_file.rows_of(layout))
        source = layout_file.grid_of(layout)
    source = level_value.unquoted(source)
    try:
        return _read_rows(*_find_rows(source))
    except KitError:
        # Our own alphabets come first, so that no title is ever taken for another library's row.
        if (found := dialects.translated(source)) is None:
            level_value.refuse_other_kind(source, expected="kitchen")
            raise
    rows, alphabet = found
    return *_read_rows(rows)[:2], alphabet


def _read_rows(rows: list[str], doubts: Sequence[Doubt] = ()) -> Sketch:
    alphabet = OGC if cells_with(rows, "WB") else OVERCOOKED_AI
    try:
        _check_grid(rows, alphabet)
    except KitError as error:
        for row, text in doubts:
            raise KitError(f"{DOUBT.format(row, text[:40])} If it is a note: {error}") from None
        raise
    chefs = cells_with(rows, CHEFS)
    marks = "".join(rows[r][c] for r, c in chefs)
    if len(chefs) > 2:
        raise mistake(*chefs[2], "a third chef is not supported; a level has two chefs.")
    if marks in ("11", "22"):
        raise mistake(*chefs[1], f"chef {marks[1]} appears twice.")
    for _, text in doubts:
        level_value.say_skipped(text)
    seats = (1, 0) if marks.startswith("2") or marks == "A1" else (0, 1)
    cells = [[max(alphabet.find(letter), FLOOR) for letter in row] for row in rows]
    return np.array(cells, np.int8), dict(zip(seats, chefs, strict=False)), alphabet


def _check_grid(rows: list[str], alphabet: str) -> None:
    """Refuse a wrong size, a wrong symbol, a row of another length, or an open border."""
    width, longest = mode(map(len, rows)), max(map(len, rows))
    for r, row in enumerate(rows):
        if row[width:].startswith(" ") and not set(row) <= SYMBOLS:
            raise mistake(r, width + 1, f"text follows the {width} cells. Begin a comment with #.")
    if max(len(rows), longest) > MAX_SIDE:
        limit = f"{MAX_SIDE} by {MAX_SIDE}"
        raise KitError(f"The level is {len(rows)} by {longest}; the limit is {limit}.")
    for r, c in cells_with(rows, set("".join(rows)) - set(alphabet + OPEN)):
        raise mistake(r, c, _why_unknown(rows[r][c], alphabet))
    for r, row in enumerate(rows):
        if len(row) != width:
            cause = f"this row has {len(row)} cells where others have {width}."
            if len(row) < width:
                cause += " Close the border, or if pasting lost some spaces, write floor as dots."
            raise mistake(r, min(len(row), width), cause)
    for gap in border_gaps(rows, OPEN):
        raise mistake(*gap, "the border is open. It needs a counter or a station here.")


def _why_unknown(letter: str, alphabet: str) -> str:
    if letter == "T":
        return "tomatoes (T) are not supported; soups are made of onions."
    if letter in "3456789":
        return f"chef {letter} is not supported; a level has two chefs."
    legend = ", ".join(map("{} {}".format, alphabet[1:], ["counter", *STATIONS.values()]))
    cause = "belongs to the other alphabet" if letter in SYMBOLS else "is not a symbol"
    return f"{letter!r} {cause}. Use {legend}, A chef, and a space or dot for floor."


def _find_rows(source: str) -> tuple[list[str], list[Doubt]]:
    """The rows of the grid, in capitals, and the lines left out that may have been rows too."""
    lines = [line for line in source.splitlines() if line.strip()]
    if not lines:
        raise KitError("The level is empty.")
    uncommented = [re.split(r"\s(?:#|//)", line, maxsplit=1)[0] for line in lines]
    spelled = [row for row in uncommented if row.strip() and set(row.strip().upper()) <= SYMBOLS]
    width = mode(len(line.strip()) for line in spelled or lines)
    # Only a whole row has a comment. In a shorter one, the # stands for a cell.
    lines = [row if len(row.strip()) == width else lines[n] for n, row in enumerate(uncommented)]
    lines, doubts = _without_notes(lines, width)
    lines = [line.upper() for line in lines]
    # A short row keeps the spaces at its ends: they are floor, and so a gap in the border.
    indent = mode(len(line) - len(line.lstrip()) for line in lines)
    choices = [(line[indent : indent + width], line.strip()) for line in lines]
    return [kept if kept.strip() == bare else bare for kept, bare in choices], doubts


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
        (1 if index < first else last - first + 2, text)
        for index, text in enumerate(texts)
        if not first <= index <= last and _may_be_row(text, width, is_small)
    ]
    for row, text in doubts:
        if BROKEN_ROW.fullmatch(text):
            raise KitError(DOUBT.format(row, text[:40]))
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
