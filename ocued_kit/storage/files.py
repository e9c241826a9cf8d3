"""Reading users' text files, and writing files so that a crash never leaves half of one."""

import io
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import ocued_kit.lazy_pandas as pd
from ocued_kit.arguments import MAX_DIGITS
from ocued_kit.errors import KitError

MAX_CONFIG_BYTES = 10_000_000
PARTIAL = ".partial"  # Ends the name of a file that is still being written.
# A spreadsheet would run a cell that starts like this, apart from the apostrophes.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")  # In many countries, 500.000 is 500000.
MAX_DEPTH = 50  # Of JSON and TOML. Far more would break the code that uses them.
TOO_DEEP = f"It is nested too deeply. The limit is {MAX_DEPTH} levels."
TOO_LONG = f"It has a number of more than {MAX_DIGITS} digits."
BACKSLASH = (
    "In double quotes, a backslash starts an escape such as \\n. Write a Windows path in single "
    "quotes, as in 'C:\\runs\\new', or with forward slashes."
)
# TOML reads "C:\new", "runs\best" and "runs\test" with a control character in them, and no error.
MISREAD_PATH = re.compile(r"[\b\f]|\r(?!\n)|^([A-Za-z]:|\.\.?)[\t\n][a-z]|^\S+\t\S+$")


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            return read_stream(file, limit)
    except OSError as error:
        raise KitError(f"{error.strerror}.") from None


def read_stream(file: BinaryIO, limit: int) -> str:
    """The same for one that is open. A pipe has no size to ask for, and may never end."""
    content = file.read(limit + 1)
    if len(content) > limit:
        raise KitError(f"The file is larger than the limit of {limit:,} bytes.")
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise KitError("The file is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path, is_read: Callable[[str], bool] = lambda _: True) -> Any:
    """What a JSON file holds. Only a key that nothing reads, such as a comment, may come twice."""
    return parse_json(read_text(path, MAX_CONFIG_BYTES), is_read)


def parse_json(text: str, is_read: Callable[[str], bool] = lambda _: True) -> Any:
    """What JSON text holds. Every failure is a `KitError`."""
    try:
        record = json.loads(text, object_pairs_hook=lambda pairs: without_twins(pairs, is_read))
    except json.JSONDecodeError as error:
        raise KitError(f"The file is not valid JSON: {error}.") from None
    except RecursionError:
        raise KitError(TOO_DEEP) from None
    except ValueError as error:  # Python itself refuses to read thousands of digits.
        raise (error if isinstance(error, KitError) else KitError(TOO_LONG)) from None
    _checked_strings(record)
    return record


def parse_toml(text: str) -> dict[str, Any]:
    """What TOML text holds. Every failure is a `KitError`.

    If the text is not TOML at all, that error's `__cause__` is the `tomllib.TOMLDecodeError`.
    """
    try:
        tables = tomllib.loads(text, parse_float=_real)
    except tomllib.TOMLDecodeError as error:
        advice = BACKSLASH if re.match("Unescaped|Invalid hex|Escaped", str(error)) else ""
        raise KitError(f"The file is not valid TOML: {error}. {advice}".strip()) from error
    except RecursionError:
        raise KitError(TOO_DEEP) from None
    except ValueError:  # Python itself refuses to read thousands of digits.
        raise KitError(TOO_LONG) from None
    for string in filter(MISREAD_PATH.search, _checked_strings(tables)):
        raise KitError(f"{string[:60]!r} holds a control character. {BACKSLASH}")
    return tables


class Grouped(float):
    """A number that was written like 500.000, which in many countries means 500000."""


def _real(text: str) -> float:
    return Grouped(text) if THOUSANDS.fullmatch(text) else float(text)


def _checked_strings(record: Any) -> list[str]:
    """Check the nesting and the numbers of parsed JSON or TOML, and return the strings in it."""
    values, strings, too_large = [record], [], 10**MAX_DIGITS
    for _ in range(MAX_DEPTH + 1):  # Each pass goes one level deeper.
        if any(isinstance(value, int) and abs(value) >= too_large for value in values):
            raise KitError(TOO_LONG)
        strings += [value for value in values if isinstance(value, str)]
        lists = [value for value in values if isinstance(value, list)]
        tables = [value.values() for value in values if isinstance(value, dict)]
        values = list(chain(*lists, *tables))
    if values:
        raise KitError(TOO_DEEP)
    return strings


def without_twins(
    pairs: Iterable[tuple[str, Any]], is_read: Callable[[str], bool]
) -> dict[str, Any]:
    """`dict(pairs)`, which would keep the last of two values for one key and not say so."""
    record: dict[str, Any] = {}
    for key, value in pairs:
        if record.setdefault(key, value) is not value and record[key] != value and is_read(key):
            raise KitError(f"The key {key!r} is given twice. Delete one.")
    return record


def write_json(path: Path, record: Any) -> None:
    """Write a JSON file that people can read."""
    write_atomically(path, json.dumps(record, indent=2).encode() + b"\n")


def write_csv(path: Path, frame: "pd.DataFrame") -> None:
    """Write `frame` for people to open in a spreadsheet, without its index.

    The file starts with a byte order mark, without which Excel misreads accents. Text that looks
    like a formula gets a leading apostrophe.
    """

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

    texts = frame.select_dtypes(exclude=["number", "bool"]).astype(object).map(as_text)
    marked = frame.copy()
    marked[texts.columns] = texts
    write_atomically(path, marked.rename(columns=as_text).to_csv(index=False).encode("utf-8-sig"))


def unmarked(cell: str) -> str:
    """A cell of text as it was before `write_csv`."""
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step: a reader finds the old file or the new one."""
    if path.is_dir():
        raise KitError(f"{path} is a folder. Name a file.")
    partial = path.with_name(path.name + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        # A full disk names no file, and other faults name the partial one.
        raise OSError(error.errno, error.strerror, str(path)) from None
