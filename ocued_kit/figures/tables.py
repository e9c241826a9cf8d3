"""The tables that figures are drawn from: read from a folder, or measured from runs."""

import math
import re
import sys
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import EngFormatter

from ocued_kit.arguments import as_path
from ocued_kit.envs.kitchen import Kitchen
from ocued_kit.envs.kitchen.codes import MAX_SIDE
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.experiment.grouping import Runs, grouped
from ocued_kit.figures.measuring import OF_RUNS, measure
from ocued_kit.storage import csv_file
from ocued_kit.storage.files import read_json, write_csv
from ocued_kit.storage.tensor_file import check_format

TABLES_FILE, TABLES_FORMAT = "tables.json", 1
OWN = Path(str(files("ocued_kit.figure_data")))  # In a clone, this is figures/data.
EPISODES = 16
MOST_LINES = 6

SCORES = "mean_return solved_rate"
COLUMNS = {
    "runs": "runs seed curriculum network view generator steps_learned steps_played actor critic"
    " fingerprint",
    "curves": "runs seed steps_learned train_return test_return",
    "levels": "runs stage steps_learned level",
    "self_play": f"runs seed level {SCORES}",
    "validation": f"runs seed level {SCORES}",
    "suite": f"runs seed level {SCORES}",
    "with_partners": f"runs seed level partners {SCORES}",
    "with_proxy": f"runs seed level {SCORES}",
    "walks": "runs rank level mean_return seat row column share",
    # These are about no run of the user's.
    "baselines": f"runs seed level partners {SCORES}",
    "partners": f"level policy partner {SCORES}",
    "speed": "library view envs steps_per_second machine",
    "published": f"size curriculum network seed level partners {SCORES}",
}
TEXT = (
    "runs curriculum network view generator fingerprint stage level partners rank policy partner"
    " library machine size"
)
COUNTS = "seed steps_learned steps_played actor critic seat row column envs"
KINDS = dict.fromkeys(TEXT.split(), str) | dict.fromkeys(COUNTS.split(), int)  # Others are reals.
NAMES = ("curriculum", "network", "view", "generator", "library", "machine")
DESCRIPTIVE = (*NAMES, "seed", "steps_played", "actor", "critic", "fingerprint")
MAY_BE_EMPTY = ("train_return", "test_return", *DESCRIPTIVE)
DRAWN_IN = {"solved_rate": "self_play published", "steps_learned": "runs curves"}  # And no other.
HIGHEST = dict.fromkeys([*COUNTS.split(), "steps_per_second"], math.inf)  # None may be negative.
HIGHEST |= {"solved_rate": 1, "share": 1, "seat": 1, "row": MAX_SIDE - 1, "column": MAX_SIDE - 1}
# What people call a row that sums up others. A spreadsheet's subtotals are like "DR Average".
TOTAL = re.compile(r"(.* )?((sub)?total|sum|average|avg|mean|median|overall)s?[:.]?", re.IGNORECASE)
OPTIONAL = {  # Tables that a source may lack, and why.
    "levels": "These runs have no snapshots of levels. See the setting snapshot_every.",
    "validation": "There are no returns on the validation kitchens.",
    "suite": "There are no returns in the suite.",
    "with_proxy": "There are no returns beside human-proxy.",
}


class MissingTableError(KitError):
    """A figure needs an optional table that its source lacks."""


class Tables:
    """Data frames by name, such as `Tables()["self_play"]`. Each is read or measured just once.

    `source` is a folder of tables, or runs as to `ok.compare`. Without one, they are the kit's.
    """

    def __init__(self, source: "Source" = None) -> None:
        self._folder, self._runs, self._made = OWN, dict[str, Any](), dict[str, pd.DataFrame]()
        folder = as_path("source", source) if isinstance(source, str | Path) else None
        if isinstance(source, Tables):
            vars(self).update(vars(source))
        elif folder and (folder / TABLES_FILE).is_file():
            with about(folder / TABLES_FILE):
                record = read_json(folder / TABLES_FILE, is_read=lambda key: key == "format")
                check_format("folder of tables", record, TABLES_FORMAT)
            self._folder = folder
        elif folder and (folder / "runs.csv").is_file():
            raise KitError(f"{source} has tables, but not their {TABLES_FILE}.")
        elif source is not None:
            self._runs = grouped(source)
        for label, runs in self._runs.items():
            if not isinstance(runs[0].policy.env, Kitchen):
                raise KitError(f"The figures are of kitchens, and {label} trained in none.")

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in COLUMNS:
            raise unknown("table", name, COLUMNS)
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name].copy()

    def _make(self, name: str) -> pd.DataFrame:
        if name in OF_RUNS and self._runs:
            each = [measure(name, label, runs, EPISODES) for label, runs in self._runs.items()]
            return pd.concat(each, ignore_index=True).reindex(columns=COLUMNS[name].split())
        path = self._folder / f"{name}.csv"
        folder = self._folder if name in OF_RUNS or path.exists() else OWN
        table = read_table(folder, name, optional=name in OPTIONAL)
        if table.empty and name not in OPTIONAL:
            raise KitError(f"{path} has no rows.")
        if name in OF_RUNS and name != "runs" and (strays := {*table.runs} - {*self["runs"].runs}):
            print(f"{name}.csv has rows of {min(strays)!r}, which runs.csv lacks.", file=sys.stderr)
        return table


Source = Runs | Tables | None


def required(source: Source, name: str) -> pd.DataFrame:
    """An optional table, for the figure that cannot do without it."""
    if (table := Tables(source)[name]).empty:
        raise MissingTableError(OPTIONAL[name])
    return table


def worded(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with a word for each name that was left empty, to go in titles and legends."""
    return table.replace({name: {math.nan: "unnamed"} for name in NAMES})


def method(runs: pd.DataFrame) -> str:
    """The views, generators, budgets and seeds of some rows of the table `runs`."""

    def either(values: Iterable[object]) -> str:
        return " or ".join(dict.fromkeys(map(str, values)))

    steps = either(map(EngFormatter(places=1, sep=""), runs["steps_learned"]))
    runs, seeds = worded(runs), either(runs.groupby("runs").size())
    return (
        f"ocued-kit: {either(runs['view'])} view, {either(runs['generator'])} generator, "
        f"{steps} steps, {seeds} seed{'s' * (seeds != '1')}"
    )


def comparable(runs: pd.DataFrame) -> list[pd.DataFrame]:
    """The table `runs` by view and generator, and by network where a panel would be crowded."""
    task = runs["view"] + " " + runs["generator"]
    crowded = runs.groupby(task)["runs"].transform("nunique") > MOST_LINES
    return [own for _, own in runs.groupby(task + runs["network"].where(crowded, ""), sort=False)]


def read_table(folder: Path, name: str, optional: bool = False) -> pd.DataFrame:
    """One table, with its cells checked. An optional one that has no file has no rows."""
    path, kinds = folder / f"{name}.csv", {x: KINDS.get(x, float) for x in COLUMNS[name].split()}
    if optional and not path.exists():
        return pd.DataFrame(columns=list(kinds))
    undrawn = [column for column, names in DRAWN_IN.items() if name not in names.split()]
    table = csv_file.read(path, kinds, (*MAY_BE_EMPTY, *undrawn))
    with about(path):
        for column, cells in table.items():
            for line, cell in cells.dropna().drop_duplicates().items():
                if (high := HIGHEST.get(column)) and not 0 <= cell <= high:
                    wanted = f"from 0 to {high}" if high < math.inf else "of at least 0"
                    raise KitError(f"Line {line}: {column} is {cell:g}. Write a number {wanted}.")
                if TOTAL.fullmatch(str(cell)) and not _is_run(path, table.loc[line], column):
                    raise KitError(
                        f"Line {line} is a row of totals, for its {column} is {cell!r}. "
                        "Delete the row, or give it another name."
                    )
    return table.reset_index(drop=True)


def _is_run(path: Path, row: pd.Series, column: str) -> bool:
    """Whether a cell such as "Average" is the name of a run that `runs.csv` describes."""
    if path.stem == "runs":  # A real run has a curriculum, a view or the like beside its name.
        return row.reindex(NAMES).notna().any()
    return column == "runs" and row["runs"] in {*read_table(path.parent, "runs", True)["runs"]}


def write_table(folder: Path, name: str, table: pd.DataFrame) -> None:
    """Write one table, with three decimals at most."""
    write_csv(folder / f"{name}.csv", table.reindex(columns=COLUMNS[name].split()).round(3))
