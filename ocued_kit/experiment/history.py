"""What a run has recorded so far, and how as much of it as is left is read back."""

import shutil
import sys
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ocued_kit.lazy_pandas as pd
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError
from ocued_kit.experiment import level_log
from ocued_kit.experiment.config import Config
from ocued_kit.experiment.level_log import Row
from ocued_kit.learning.ppo import Metrics
from ocued_kit.runners.runner import Runner
from ocued_kit.storage import migrations
from ocued_kit.storage.run_tables import LOGS, SNAPSHOTS, Contents

IDLE = (
    "The student has not learned for {} rounds, so the run would never end. "
    "Does the curriculum's update put the new student into the state that it returns? "
    "If it waits for a buffer to fill, are there that many different levels?"
)


class History(NamedTuple):
    """The rows of a run's two tables. If some were lost, there are gaps."""

    logs: list[Row]
    snapshots: list[Row]

    @classmethod
    def read(cls, folder: Path) -> "History":
        """The whole rows of a run's tables. A table that cannot be read at all is refused."""
        logs, snapshots = (table.read(folder, keep_unended=True) for table in (LOGS, SNAPSHOTS))
        for rows, fault, path in [logs, snapshots] if snapshots.path.exists() else [logs]:
            if fault and not rows:
                raise KitError(f"{path} {fault}. Training the run again goes on without its rows.")
            if fault:
                print(f"{path} {fault}.", file=sys.stderr)
        return cls(logs.rows, snapshots.rows)

    def extended(self, rounds: Metrics, runner: Runner, config: Config) -> "History":
        """A copy with a row for each of `rounds`, and some of their levels where that is due."""
        logs, snapshots, every = [*self.logs], [*self.snapshots], config.snapshot_every
        for metrics in unstack(rounds):
            trained_on, last = metrics.pop("trained_on", None), last_row(logs)
            row = _row(last, metrics)
            before, done = last["steps_learned"], row["steps_learned"]
            if len(logs) >= runner.patience and logs[-runner.patience]["steps_learned"] == done:
                raise KitError(IDLE.format(runner.patience))
            if done > before and trained_on:
                columns = level_log.described(runner.env, trained_on)
                row |= level_log.averages(columns)
                if is_due(every, before, done, config) or (every and not before):
                    snapshots += level_log.snapshot(runner.env, trained_on["level"], columns, row)
            logs.append(row)
        return History(logs, snapshots)

    def frames(self) -> "tuple[pd.DataFrame, pd.DataFrame]":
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


def is_due(every: int, before: int, done: int, config: Config) -> bool:
    """Whether the steps from `before` to `done` passed a multiple of `every`, or ended the run."""
    return every > 0 and (done >= config.steps or done // every > before // every)


def _row(last: Row, metrics: Metrics) -> Row:
    """The log's next row. It holds no clock time, so that equal runs have equal logs."""
    for name, value in metrics.items():
        if np.ndim(value):
            raise KitError(f"The metric {name!r} has shape {np.shape(value)}. Log single numbers.")
    learned = int(metrics["steps_learned"])
    played = int(metrics.get("steps_played", learned - last["steps_learned"]))
    return {name: float(value) for name, value in metrics.items()} | {
        "round": last["round"] + 1,
        "steps_learned": learned,
        "steps_played": last["steps_played"] + played,
    }


def recover(
    folder: Path, config: Config, header: dict[str, Any], learned: int, writes: bool
) -> History:
    """The history up to a checkpoint. Whatever is missing is named, and the run goes on."""
    end, found = header["round"], (LOGS.read(folder), SNAPSHOTS.read(folder))
    logs, snapshots = (
        sorted((row for row in table.rows if row["round"] <= end), key=lambda row: row["round"])
        for table in found
    )
    every = config.snapshot_every * config.env.build().has("write_level")
    header = migrations.checkpoint_header(header, logs, snapshots, learned, every)
    if writes:
        _report(found[0], logs, header["logs"])
        _report(found[1], snapshots, header["snapshots"])
    if last_row(logs)["round"] < end:
        counters = {"steps_learned": learned, "steps_played": header["steps_played"]}
        logs.append({"round": end} | counters)
    return History(logs, snapshots)


def _report(found: Contents, kept: list[Row], written: int | None) -> None:
    """Say what a table has lost, and keep its file. `written` is None for "more than are kept"."""
    path, lost = found.path, None if written is None else written - len(kept)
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
