"""A run's `logs.csv` and `levels.csv`. People open and edit them, so neither may end the run."""

import io
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ocued_kit.errors import KitError
from ocued_kit.experiment.level_log import Row
from ocued_kit.storage import csv_file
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
        lines = io.StringIO(text + "\n" * keep_unended).readlines()
        is_cut = bool(lines and not lines[-1].endswith("\n") and lines.pop().strip())
        records, header, rows, lost = csv_file.records(lines), list[str](), [], list[int]()
        try:
            _, header = next(records, (None, header))
            for span, cells in records:
                try:
                    rows.append(self._row(zip(header, cells, strict=True)))
                except (ValueError, KeyError):
                    lost += span
        except KitError:
            return Contents(rows, "is damaged: it is cut short, or has a stray quote", path)
        if not set(self.required) <= set(header):
            return Contents([], f"is damaged: it needs the columns {','.join(self.required)}", path)
        if lost or is_cut:
            cause = f"{len(lost)} line(s) from line {lost[0]} on are not whole" if lost else None
            return Contents(rows, f"is damaged: {cause or 'it is cut short'}", path)
        is_unended = rows and text.rpartition("\n")[2].strip()
        return Contents(rows, "has no last line end, and may be cut" if is_unended else None, path)

    def _row(self, cells: Iterable[tuple[str, str]]) -> Row:
        """The values of one row. Metrics may be NaN or infinite, as a run may have logged them."""
        row: Row = {n: c if n in self.required else float(c or "nan") for n, c in cells}
        row |= {n: csv_file.number(row[n], int) for n, k in self.required.items() if k is int}
        # Between two stray quotes, a level would hold later rows, which begin with their counters.
        enclosed = re.findall(r"\n\d+,(\d+),", row["level"]) if "level" in self.required else ()
        if enclosed and any(int(steps) >= row["steps_learned"] for steps in enclosed):
            raise ValueError
        return row


LOGS = Table("logs.csv", {"round": int, "steps_learned": int, "steps_played": int})
SNAPSHOTS = Table("levels.csv", {"round": int, "steps_learned": int, "level": str})
