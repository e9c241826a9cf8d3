"""A run's `logs.csv` and `levels.csv`. People open and edit them, so neither may end the run."""

import csv
import io
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ocued_kit.errors import KitError
from ocued_kit.experiment.level_log import Row
from ocued_kit.storage.files import write_atomically


class Contents(NamedTuple):
    """What can be read of a table."""

    rows: list[Row]
    fault: str | None  # What is wrong with its file, if anything.
    path: Path


@dataclass(frozen=True)
class Table:
    """A CSV file of a run. Every column that is not `required` holds real numbers."""

    name: str
    required: Mapping[str, type]

    def frame(self, rows: list[Row]) -> pd.DataFrame:
        """`rows` as a frame, which has the required columns even if it is empty."""
        return pd.DataFrame(rows or None, columns=None if rows else list(self.required))

    def write(self, folder: Path, frame: pd.DataFrame) -> None:
        """On Windows no file can be replaced while a spreadsheet shows it, so there is a spare."""
        (path, spare), content = self._paths(folder), frame.to_csv(index=False).encode()
        try:
            write_atomically(path, content)
        except PermissionError:
            if not spare.exists():
                note = f"{path} is held by another program. Until it is closed, see {spare.name}."
                print(note, file=sys.stderr)
            with suppress(PermissionError):
                write_atomically(spare, content)
        else:
            with suppress(PermissionError):
                spare.unlink(missing_ok=True)

    def read(self, folder: Path, keep_unended: bool = False) -> Contents:
        """The whole rows of the file, or of its spare if that has more.

        A last line without a line end may be cut inside a number, so it counts only if asked for.
        """
        found = [self._read(path, keep_unended) for path in self._paths(folder) if path.exists()]
        missing = Contents([], "is missing", folder / self.name)
        return max(found, key=lambda contents: len(contents.rows), default=missing)

    def _paths(self, folder: Path) -> tuple[Path, Path]:
        return folder / self.name, (folder / self.name).with_suffix(".newer.csv")

    def _read(self, path: Path, keep_unended: bool) -> Contents:
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise KitError(f"{path} cannot be read: {error.strerror}.") from None
        lines: list[list[str]] = []
        whole_lines, _, rest = (text + "\n" * keep_unended).rpartition("\n")
        try:
            lines.extend(filter(any, csv.reader(io.StringIO(whole_lines), strict=True)))
        except csv.Error:
            rest = "What follows the rows read so far."
        header, *lines = lines or [[]]
        if not set(self.required) <= set(header):
            return Contents([], f"is damaged: it needs the columns {','.join(self.required)}", path)
        rows = []
        for cells in lines:
            with suppress(ValueError, OverflowError):
                rows.append(
                    {n: self._value(n, cell) for n, cell in zip(header, cells, strict=True)}
                )
        if len(rows) < len(lines):
            return Contents(
                rows, f"is damaged: {len(lines) - len(rows)} row(s) are not whole", path
            )
        if rest.strip():
            return Contents(rows, "is damaged: it is cut short", path)
        is_unended = rows and text.rpartition("\n")[2].strip()
        return Contents(rows, "has no last line end, and may be cut" if is_unended else None, path)

    def _value(self, column: str, cell: str) -> Any:
        kind = self.required.get(column, float)
        return cell if kind is str else kind(float(cell or "nan"))


LOGS = Table("logs.csv", {"round": int, "steps_learned": int, "steps_played": int})
SNAPSHOTS = Table("levels.csv", {"round": int, "steps_learned": int, "level": str})
