"""The tables that figures are drawn from: read from a folder, or measured from runs."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

import pandas as pd
from matplotlib.ticker import EngFormatter

from ocued_kit.arguments import as_path
from ocued_kit.envs.kitchen import Kitchen
from ocued_kit.envs.kitchen.codes import MAX_SIDE
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.experiment.folder import Run
from ocued_kit.experiment.grouping import Runs, grouped
from ocued_kit.figures import measuring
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
LIMITS = {
    **dict.fromkeys([*COUNTS.split(), "steps_per_second"], (0, math.inf)),
    **dict.fromkeys(["solved_rate", "share", "seat"], (0, 1)),
    **dict.fromkeys(["row", "column"], (0, MAX_SIDE - 1)),
}
# What people call a row that sums up others. A spreadsheet's subtotals are like "DR Average".
TOTAL = re.compile(r"(.* )?((sub)?total|sum|average|avg|mean|median|overall)s?[:.]?", re.IGNORECASE)
OPTIONAL = {  # Tables that a source may lack, and why.
    "levels": "These runs have no snapshots of levels. See the setting snapshot_every.",
    "validation": "There are no returns on the validation kitchens.",
    "with_proxy": "There are no returns beside human-proxy.",
}


def measures(episodes: int) -> dict[str, Callable[[Sequence[Run]], pd.DataFrame]]:
    """How to make each table that is about runs. `runs` is last, and so says the rest are done."""
    return {
        "curves": measuring.curves,
        "levels": measuring.levels,
        "self_play": partial(measuring.self_play, episodes=2 * episodes),
        "validation": partial(measuring.validation, episodes=episodes),
        "with_partners": partial(measuring.with_partners, episodes=episodes),
        "with_proxy": partial(measuring.with_proxy, episodes=2 * episodes),
        "walks": measuring.walks,
        "runs": measuring.described,
    }


class Tables:
    """Data frames by name, such as `Tables()["self_play"]`. Each is read or measured just once.

    `source` is a folder of tables, or runs as to `ok.compare`. Without one, they are the kit's.
    """

    def __init__(self, source: "Source" = None) -> None:
        self._folder, self._made = OWN, dict[str, pd.DataFrame]()
        self._runs: Mapping[str, list[Run]] = {}
        folder = as_path("source", source) if isinstance(source, str | Path) else None
        if isinstance(source, Tables):
            self._folder, self._made, self._runs = source._folder, source._made, source._runs
        elif folder and (folder / TABLES_FILE).is_file():
            check_tables(folder)
            self._folder = folder
        elif folder and table_file(folder, "runs").is_file():
            raise KitError(f"{source} has tables, but not their {TABLES_FILE}.")
        elif source is not None:
            self._runs = grouped(source)
            for label, runs in self._runs.items():
                if not all(isinstance(run.policy.env, Kitchen) for run in runs):
                    raise KitError(f"The figures are of kitchens, and {label} trained in none.")

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in COLUMNS:
            raise unknown("table", name, COLUMNS)
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name].copy()

    def _make(self, name: str) -> pd.DataFrame:
        measure = measures(EPISODES).get(name)
        if measure and self._runs:
            each = [measure(runs).assign(runs=label) for label, runs in self._runs.items()]
            return pd.concat(each, ignore_index=True).reindex(columns=COLUMNS[name].split())
        is_there = table_file(self._folder, name).exists()
        if name in OPTIONAL and not is_there:
            return pd.DataFrame(columns=COLUMNS[name].split())
        table = read_table(self._folder if is_there or measure else OWN, name)
        if table.empty and name not in OPTIONAL:
            raise KitError(f"{table_file(self._folder, name)} has no rows.")
        if measure and name != "runs" and (strays := {*table.runs} - {*self["runs"].runs}):
            print(f"{name}.csv has rows of {min(strays)!r}, which runs.csv lacks.", file=sys.stderr)
        return table


Source = Runs | Tables | None


def required(source: Source, name: str) -> pd.DataFrame:
    """An optional table, for the figure that cannot do without it."""
    if (table := Tables(source)[name]).empty:
        raise KitError(OPTIONAL[name])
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


def check_tables(folder: Path) -> None:
    """Refuse a folder of tables that this release cannot read."""
    with about(folder / TABLES_FILE):
        record = read_json(folder / TABLES_FILE, is_read=lambda key: key == "format")
        version = record.get("format") if isinstance(record, dict) else None
        check_format("folder of tables", version, TABLES_FORMAT)


def table_file(folder: Path, name: str) -> Path:
    """Where a table is kept."""
    return folder / f"{name}.csv"


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """One table, without any title and empty rows. Its cells are checked against their columns."""
    undrawn = [column for column, names in DRAWN_IN.items() if name not in names.split()]
    kinds = {column: KINDS.get(column, float) for column in COLUMNS[name].split()}
    table = csv_file.read(table_file(folder, name), kinds, (*MAY_BE_EMPTY, *undrawn))
    with about(table_file(folder, name)):
        _check_limits(table)
        _refuse_totals(folder, name, table)
    return table.reset_index(drop=True)


def _check_limits(table: pd.DataFrame) -> None:
    """Refuse a number that its column cannot hold, such as a rate that is given in per cent."""
    for column in (column for column in table if column in LIMITS):
        (low, high), values = LIMITS[column], table[column].dropna()
        for line, value in values[~values.between(low, high)].items():
            wanted = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
            raise KitError(f"Line {line}: {column} is {value:g}. Write a number {wanted}.")


def _refuse_totals(folder: Path, name: str, table: pd.DataFrame) -> None:
    """Refuse a row with a label such as "Average", unless that is the name of a run."""
    for column in (column for column in table if KINDS.get(column) is str):
        for line, label in table[column].dropna().drop_duplicates().items():
            if not TOTAL.fullmatch(label):
                continue
            if name == "runs":  # A real run has a curriculum, a view or the like beside its name.
                is_run = table.reindex(columns=NAMES).loc[line].notna().any()
            else:
                has_runs = column == "runs" and table_file(folder, "runs").exists()
                is_run = has_runs and label in {*read_table(folder, "runs")["runs"]}
            if not is_run:
                raise KitError(
                    f"Line {line} is a row of totals, for its {column} is {label!r}. "
                    "Delete the row, or give it another name."
                )


def write_table(folder: Path, name: str, table: pd.DataFrame) -> None:
    """Write one table, with three decimals at most."""
    write_csv(table_file(folder, name), table.reindex(columns=COLUMNS[name].split()).round(3))
