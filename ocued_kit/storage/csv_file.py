"""Reading a table as a spreadsheet or a person may have saved it. Messages count lines from 1."""

import csv
import difflib
import io
import math
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import ocued_kit.lazy_pandas as pd
from ocued_kit.errors import KitError, about
from ocued_kit.storage.files import THOUSANDS, read_text, unmarked

MAX_BYTES, MAX_TITLE_LINES = 50_000_000, 1000
EMPTY = ("", "na", "<na>", "n/a", "#n/a", "nan", "null")  # As R, Excel and others write a gap.
NUMBER = re.compile(r"[-+]?(\d+\.?|\d*\.\d+)(e[-+]?\d+)?", re.IGNORECASE)

Record = tuple[range, list[str]]  # The numbers of a row's lines, and its cells.


def records(lines: list[str], start: int = 0, **dialect: Any) -> Iterator[Record]:
    """Each row of `lines[start:]` that is not empty. A stray quote is a `KitError`."""
    reader, first = csv.reader(lines[start:], strict=True, **dialect), start + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield range(first, start + reader.line_num + 1), cells
            first = start + reader.line_num + 1
    except csv.Error:
        raise KitError(f"Line {first} has a stray quote. Close it, or delete it.") from None


def read(
    path: Path,
    kinds: Mapping[str, type],
    optional: Collection[str],
    may_lack: Collection[str] = (),
    limit: int = MAX_BYTES,
) -> "pd.DataFrame":
    """The columns in `kinds`, each as `str`, `int` or `float`. The index is each row's line.

    Only `optional` columns may have empty cells, which become NaN. The file `may_lack` some whole.
    """
    with about(path):
        # Files that were joined end to end have a byte order mark before each header.
        lines = io.StringIO(read_text(path, limit).replace("\ufeff", "")).readlines()
        needed = [name for name in kinds if name not in may_lack]
        start, separator = _find_header(lines, needed)
        found = list(records(lines, start, delimiter=separator, skipinitialspace=True))
        _check_rows(found, len(needed), separator)
        rows = {span.start: cells for span, cells in found if cells != found[0][1]}
        columns = {
            name: [row[place] if 0 <= place < len(row) else "" for row in rows.values()]
            for name, place in _places(path, found[0][1], kinds).items()
        }
        table = pd.DataFrame(columns, index=list(rows), dtype=object)
        reals = table[[name for name in kinds if kinds[name] is float]]
        mark = _decimal_mark({*reals.to_numpy().flat}) if separator == ";" else "."
        return table.assign(**{n: _typed(table[n], kinds[n], mark, n in optional) for n in kinds})


def number(cell: str, kind: type, mark: str = ".") -> float:
    """The finite `int` or `float` that a cell holds, where `mark` is the decimal mark."""
    plain = cell.strip().replace(mark, ".")
    is_unsure = THOUSANDS.fullmatch(plain) if kind is int else mark == "," and "." in cell
    value = float(plain) if NUMBER.fullmatch(plain) and not is_unsure else math.nan
    if math.isfinite(value) and (kind is float or value.is_integer()):
        return kind(value)
    wanted = f"a number such as 1234{mark}5" if kind is float else "a whole number such as 1234"
    raise KitError(f"Write {wanted}.")


def _name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').lower())


def _find_header(lines: list[str], needed: list[str]) -> tuple[int, str]:
    """The first line that names every needed column, and its separator. Above it is a title."""
    fewest = needed
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in ",;\t":
            names = {*map(_name, line.split(separator))}
            fewest = min(fewest, [name for name in needed if name not in names], key=len)
            if not fewest:
                return index, separator
    raise KitError(
        f"It needs the header {','.join(needed)}, with commas, semicolons or tabs: "
        f"{', '.join(fewest)} cannot be found."
    )


def _places(path: Path, header: list[str], wanted: Collection[str]) -> dict[str, int]:
    """Where each wanted column is in the header, or -1. A name that is nearly right is reported."""
    names = [*map(_name, header)]
    missing = [name for name in wanted if name not in names]
    for name in names:
        if name in wanted and names.count(name) > 1:
            raise KitError(f"It has two columns called {name}. Delete or rename one.")
        if name not in wanted and (close := difflib.get_close_matches(name, missing, 1, 0.75)):
            print(f"{path}: {name!r} is not read. Did you mean {close[0]!r}?", file=sys.stderr)
    return {name: -1 if name in missing else names.index(name) for name in wanted}


def _check_rows(found: list[Record], needed: int, separator: str) -> None:
    """Refuse quotes that enclose whole rows, and a row whose cells have moved to the right."""
    (first, header), *rows = found
    named = max(place for place, name in enumerate(header, 1) if name.strip())
    fewest = min((len(cells) for _, cells in rows), default=0)
    for span, cells in found:
        # A level or a note may span lines too, but it has fewer separators than a row.
        counts = [cell.count(separator) for cell in cells if "\n" in cell] if len(span) > 1 else []
        if counts and (span is first or max(counts) >= min(needed, fewest) - 1):
            raise KitError(
                f"Line {span[0]} has a quote that is closed only in line {span[-1]}, so several "
                "rows are one cell. Delete the quotes, or the line breaks between them."
            )
        # Cells without a name may be empty or hold notes. A number that lengthens a row has moved.
        has_moved = len(cells) > fewest and any(cell.strip().isdigit() for cell in cells[named:])
        if has_moved or any(cells[len(header) :]) or len(cells) > max(len(header), fewest):
            raise KitError(
                f"Line {span[0]} has {len(cells)} cells, and the header names {named}. "
                f"Delete the others, or put quotes around a cell that holds {separator!r}."
            )


def _decimal_mark(cells: set[str]) -> str:
    """The decimal mark of a file with semicolons. It is a point only if the numbers show that."""
    has_point = any("." in cell and not THOUSANDS.fullmatch(cell.strip()) for cell in cells)
    return "." if has_point and not any("," in cell for cell in cells) else ","


def _typed(cells: "pd.Series", kind: type, mark: str, is_optional: bool) -> list[Any]:
    """The values of one column. A long table repeats a few cells, so each is read only once."""
    values: dict[str, Any] = {}
    for line, cell in cells.drop_duplicates().items():
        try:
            if is_optional and cell.strip().lower() in EMPTY:
                values[cell] = math.nan
            elif not cell.strip():
                raise KitError("Fill that in, or delete a row of totals or notes.")
            elif kind is str:  # macOS stores a letter and its accent apart.
                values[cell] = unicodedata.normalize("NFC", unmarked(cell.strip()))
            else:
                values[cell] = number(cell, kind, mark)
        except KitError as advice:
            found = f"{cells.name} is {cell[:40]!r}" if cell else f"It has no {cells.name}"
            raise KitError(f"Line {line}: {found}. {advice}") from None
    return [values[cell] for cell in cells.tolist()]
