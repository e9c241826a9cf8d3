"""Reading a table as a spreadsheet or a person may have saved it. Messages count lines from 1."""

import csv
import difflib
import io
import math
import re
import sys
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ocued_kit.errors import KitError, about
from ocued_kit.storage.files import read_text, unmarked

MAX_BYTES = 50_000_000
SEPARATORS = ",;\t"
WORKBOOKS, ARCHIVES = (".xlsx", ".xls", ".ods", ".numbers"), (".gz", ".zip")
NO_NUMBER = ("", "nan", "na", "n/a", "#n/a", "null")
TOTAL = re.compile(r"(grand )?(totals?|sum|average):?", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
Cells = dict[str, str]  # Of one row, by column.


def read(
    path: Path, kinds: Mapping[str, type], optional: tuple[str, ...], may_lack: tuple[str, ...] = ()
) -> pd.DataFrame:
    """The columns in `kinds`, each as `str`, `int` or `float`. Only `optional` ones have gaps.

    Those of them that the file `may_lack` are then all gaps.
    """
    with about(path):
        lines = io.StringIO(_text(path)).readlines()
        start, separator = _find_header(lines, [name for name in kinds if name not in may_lack])
        rows = _rows(lines, start, separator, list(kinds))
        _name_slips(path, _names(lines[start].split(separator)), kinds)
        _refuse_totals(rows, kinds)
        # Spreadsheets part cells with semicolons where the comma is the decimal mark.
        reals = [row[name] for row in rows.values() for name in kinds if kinds[name] is float]
        mark = "," if separator == ";" and any("," in cell for cell in reals) else "."
        values = []
        for number, row in rows.items():
            with about(f"Line {number}"):
                if separator != ",":  # Such a file may come from where 512.000 is 512000.
                    _refuse_thousands(row, kinds)
                values.append([_value(row[n], n, kinds[n], mark, n in optional) for n in kinds])
    return pd.DataFrame(values, columns=list(kinds))


def _text(path: Path) -> str:
    try:
        return read_text(path, MAX_BYTES)
    except KitError:
        if path.is_file() and path.suffix.lower() in WORKBOOKS:
            raise KitError("This is a spreadsheet's own format. Save it as CSV in UTF-8.") from None
        if path.is_file() and path.suffix.lower() in ARCHIVES:
            raise KitError("The file is compressed. Unpack it first.") from None
        raise


def _name_slips(path: Path, header: list[str], kinds: Mapping[str, type]) -> None:
    """Other columns are the user's own, unless they look like one that is missing."""
    missing = [name for name in kinds if name not in header]
    for name in header:
        if name not in kinds and (close := difflib.get_close_matches(name, missing, 1, 0.75)):
            print(f"{path}: {name!r} is not read. Did you mean {close[0]!r}?", file=sys.stderr)


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().strip('"').lower()) for cell in cells]


def _find_header(lines: list[str], columns: list[str]) -> tuple[int, str]:
    """The first line that names every column, and what parts the names. Above it is a title."""
    fewest = columns
    for index, line in enumerate(lines):
        for separator in SEPARATORS:
            names = _names(line.split(separator))
            missing = [column for column in columns if column not in names]
            if not missing:
                return index, separator
            fewest = min(fewest, missing, key=len)
    raise KitError(
        f"It needs the header {','.join(columns)}, with commas, semicolons or tabs: "
        f"{', '.join(fewest)} cannot be found."
    )


def _rows(lines: list[str], start: int, separator: str, columns: list[str]) -> dict[int, Cells]:
    """The rows by their line's number, less empty ones and repeats of the header."""
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    records, number = {}, start + 1
    try:
        for cells in reader:
            records[number] = [cell.strip() for cell in cells]
            number = start + reader.line_num + 1  # A quoted cell may span lines.
    except csv.Error:
        raise KitError(f"Line {number} has a cell that never ends. Close its quotes.") from None
    header = _names(records[start + 1])
    if twice := [column for column in columns if header.count(column) > 1]:
        raise KitError(f"It has two columns called {twice[0]}. Delete or rename one.")
    records = {n: cells for n, cells in records.items() if any(cells) and _names(cells) != header}
    named = max(place for place, name in enumerate(header, 1) if name)
    # Empty cells at the end are harmless if every row has them. Else one row's cells have moved.
    fewest = min(map(len, records.values()), default=0)
    for number, cells in records.items():
        # A column without a name may hold notes, but a number that lengthens its row was pushed in.
        is_pushed = len(cells) > fewest and any(cell.isdigit() for cell in cells[named:])
        if is_pushed or any(cells[len(header) :]) or len(cells) > max(len(header), fewest):
            raise KitError(
                f"Line {number} has {len(cells)} cells, and the header names {named}. "
                f"Delete the others, or put quotes around a cell that holds {separator!r}."
            )
    blank = dict.fromkeys(columns, "")
    return {n: blank | dict(zip(header, cells, strict=False)) for n, cells in records.items()}


def _refuse_totals(rows: dict[int, Cells], kinds: Mapping[str, type]) -> None:
    """A run may be called Total too, so the rest of its row must give the totals away."""
    if len(rows) < 2:
        return
    (*above, last), (label, *columns) = rows.values(), kinds
    if not TOTAL.fullmatch(last[label]) or any(row[label] == last[label] for row in above):
        return
    unsummable = [name for name in columns if kinds[name] is str or name == "seed"]
    has_gap = any(not last[name] and all(row[name] for row in above) for name in unsummable)
    has_words = any(last[name][:1].isalpha() for name in unsummable)
    numbers = [name for name in columns if kinds[name] is not str]
    if has_gap or (not has_words and all(_is_total(name, above, last) for name in numbers)):
        raise KitError(f"Line {max(rows)} is a row of totals. Delete it.")


def _is_total(column: str, above: list[Cells], last: Cells) -> bool:
    """Whether the last cell is empty, or the sum or the mean of those above it."""
    cells = pd.Series([row[column].replace(",", ".") for row in [last, *above]])
    numbers = pd.to_numeric(cells, errors="coerce")
    totals = [numbers[1:].sum(), numbers[1:].mean()]
    return not last[column] or bool(np.isclose(numbers[0], totals, atol=0.005).any())


def _refuse_thousands(row: Cells, kinds: Mapping[str, type]) -> None:
    for name, kind in kinds.items():
        if kind is int and THOUSANDS.fullmatch(row[name]):
            raise KitError(f"{name} is {row[name]!r}. Write a whole number such as 1234.")


@lru_cache(4096)  # A long table repeats a few values.
def _value(cell: str, column: str, kind: type, mark: str, is_optional: bool) -> str | float:
    if not cell or (kind is not str and cell.lower() in NO_NUMBER):
        if is_optional:
            return math.nan
        raise KitError(f"It has no {column}. Fill that in, or delete a row of totals or notes.")
    if kind is str:
        return unicodedata.normalize("NFC", unmarked(cell))  # macOS keeps accents apart.
    is_plain = re.fullmatch(rf"[-+]?((\d+[{mark}]?|\d*[{mark}]\d+)(e[-+]?\d+)?|inf)", cell.lower())
    number = float(cell.replace(mark, ".")) if is_plain else math.nan
    if kind is float and is_plain:
        return number
    if number.is_integer():
        return int(number)
    wanted = f"a number such as 1234{mark}5" if kind is float else "a whole number such as 1234"
    raise KitError(f"{column} is {cell[:40]!r}. Write {wanted}.")
