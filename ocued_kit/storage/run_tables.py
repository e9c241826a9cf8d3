"""A run's `logs.csv` and `levels.csv`. People open and edit them, so neither may end the run."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ocued_kit.lazy_pandas as pd
from ocued_kit.errors import KitError
from ocued_kit.storage import csv_file
from ocued_kit.storage.files import write_atomically

Row = dict[str, Any]
SPARE, CUT = ".newer.csv", "is damaged: it is cut short"


class Contents(NamedTuple):
    """What can be read of a table."""

    rows: list[Row]
    fault: str | None  # What is wrong with its file, if anything.
    path: Path


class Table(NamedTuple):
    """A CSV file of a run. Every column that is not `required` holds real numbers."""

    name: str
    required: Mapping[str, type]

    def frame(self, rows: list[Row]) -> "pd.DataFrame":
        """`rows` as a frame, which has the required columns even if it is empty."""
        return pd.DataFrame(rows or None, columns=None if rows else list(self.required))

    def write(self, folder: Path, frame: "pd.DataFrame") -> None:
        """On Windows no file can be replaced while a spreadsheet shows it, so there is a spare."""
        path, content = folder / self.name, frame.to_csv(index=False).encode()
        with suppress(PermissionError):
            try:
                write_atomically(path, content)
            except PermissionError:
                if not (spare := path.with_suffix(SPARE)).exists():
                    advice = f"Until it is closed, see {spare.name}."
                    print(f"{path} is held by another program. {advice}", file=sys.stderr)
                return write_atomically(spare, content)
            path.with_suffix(SPARE).unlink(missing_ok=True)

    def read(self, folder: Path, keep_unended: bool = False) -> Contents:
        """The whole rows of the file, or of its spare if that has more.

        A last line without a line end may be cut inside a number, so it counts only if asked for.
        """
        paths = filter(Path.exists, [path := folder / self.name, path.with_suffix(SPARE)])
        found = [self._read(each, keep_unended) for each in paths]
        return max(found, key=lambda each: len(each.rows), default=Contents([], "is missing", path))

    def _read(self, path: Path, keep_unended: bool) -> Contents:
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise KitError(f"{path} cannot be read: {error.strerror}.") from None
        *lines, last = text.split("\n")
        rows, lost, fault = [], list[int](), None
        if lines and last.strip():
            fault = "has no last line end, and may be cut" if keep_unended else CUT
        records = csv_file.records([f"{line}\n" for line in lines + [last] * keep_unended])
        try:
            _, header = next(records, (None, []))
            if not set(self.required) <= set(header):
                needed = ",".join(self.required)
                return Contents([], f"is damaged: it needs the columns {needed}", path)
            for span, cells in records:
                try:
                    rows.append(self._row(dict(zip(header, cells, strict=True))))
                except ValueError:
                    lost += span
                    fault = f"is damaged: {len(lost)} line(s) from line {lost[0]} on are not whole"
        except KitError:
            fault = f"{CUT}, or has a stray quote"
        return Contents(rows, fault, path)

    def _row(self, cells: dict[str, str]) -> Row:
        """The values of one row. Metrics may be NaN or infinite, as a run may have logged them."""
        row: Row = {n: c if n in self.required else float(c or "nan") for n, c in cells.items()}
        row |= {n: csv_file.number(row[n], int) for n, k in self.required.items() if k is int}
        # Between two stray quotes, a level would hold later rows, which begin with their counters.
        enclosed = re.findall(r"\n\d+,(\d+),", cells.get("level", ""))
        if any(int(steps) >= row["steps_learned"] for steps in enclosed):
            raise ValueError
        return row


LOGS = Table("logs.csv", {"round": int, "steps_learned": int, "steps_played": int})
SNAPSHOTS = Table("levels.csv", {"round": int, "steps_learned": int, "level": str})
