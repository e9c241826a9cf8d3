"""What a run has recorded so far, and how as much of it as is left is read back."""

import shutil
import sys
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ocued_kit.experiment.config import Config
from ocued_kit.experiment.level_log import Row
from ocued_kit.experiment.tables import LOGS, SNAPSHOTS, Contents
from ocued_kit.storage import migrations


class History(NamedTuple):
    """The rows of a run's two tables. If some were lost, there are gaps."""

    logs: list[Row]
    snapshots: list[Row]

    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The logs, counters first, and the snapshots."""
        rows = list(map(migrations.log_row, self.logs))
        metrics = sorted(set().union(*rows) - set(LOGS.required))
        logs = pd.DataFrame(rows, columns=[*LOGS.required, *metrics])
        return logs, SNAPSHOTS.frame(self.snapshots)

    def write(self, folder: Path) -> None:
        """Write both tables."""
        logs, snapshots = self.frames()
        LOGS.write(folder, logs)
        if self.snapshots or (folder / SNAPSHOTS.name).exists():
            SNAPSHOTS.write(folder, snapshots)

    def header(self) -> dict[str, int]:
        """For a checkpoint: enough to tell later what the tables have lost, and to count on."""
        counters = {name: last_row(self.logs)[name] for name in ("round", "steps_played")}
        return counters | {"logs": len(self.logs), "snapshots": len(self.snapshots)}


def last_row(logs: list[Row]) -> Row:
    """Before the first round, every counter is 0."""
    return logs[-1] if logs else dict.fromkeys(LOGS.required, 0)


def recover(
    folder: Path, config: Config, header: Mapping[str, Any], learned: int, writes: bool
) -> History:
    """The history up to a checkpoint. Whatever is missing is named, and the run goes on."""
    end, found = header["round"], (LOGS.read(folder), SNAPSHOTS.read(folder))
    logs, snapshots = (
        sorted((row for row in table.rows if row["round"] <= end), key=lambda row: row["round"])
        for table in found
    )
    history = History(logs, snapshots)
    if writes:
        # Checkpoints of earlier releases hold the round alone.
        lost = header.get("snapshots", len(snapshots)) - len(snapshots)
        unsure = "snapshots" not in header and _lacks_last_snapshot(history, config, learned)
        _report(found[0], logs, header.get("logs", end) - len(logs))
        _report(found[1], snapshots, None if unsure else lost)
    if (last := last_row(logs))["round"] < end:
        pace = last["steps_played"] / last["steps_learned"] if last["steps_learned"] else 1
        played = header.get("steps_played", round(pace * learned))
        logs.append({"round": end, "steps_learned": learned, "steps_played": played})
    return history


def _lacks_last_snapshot(history: History, config: Config, learned: int) -> bool:
    """Whether a run that takes snapshots has none from the last interval that it began."""
    every, (logs, snapshots) = config.snapshot_every, history
    reports_levels = snapshots or any(key.startswith("level_") for key in last_row(logs))
    if not (every and reports_levels and config.env.build().has("write_level")):
        return False
    return not snapshots or snapshots[-1]["steps_learned"] < learned // every * every


def _report(found: Contents, kept: list[Row], lost: int | None) -> None:
    """Say what a table has lost (None for an unknown number of rows), and keep its file."""
    path = found.path
    if lost is not None and lost <= 0 and not (found.fault and path.exists()):
        return
    words = [f"{path} {found.fault or 'is not whole'}."]
    if lost is None or lost > 0:
        words.append(f"{lost or 'Some'} of its rows are lost.")
        words += [f"The last one left is of round {kept[-1]['round']}."] if kept else []
    if path.exists():
        copies = (path.with_suffix(f".damaged-{number}.csv") for number in count(1))
        copy = shutil.copyfile(path, next(copy for copy in copies if not copy.exists()))
        words.append(f"The file is kept as {copy.name}.")
    print(*words, "The run goes on from its checkpoint.", file=sys.stderr)
