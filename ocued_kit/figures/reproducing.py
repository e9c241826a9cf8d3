"""`reproduce`: train one of the experiment files in this folder, and make the figures' tables."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ocued_kit.arguments import as_path, whole
from ocued_kit.benchmarks.measuring import describe_machine
from ocued_kit.errors import KitError, unknown
from ocued_kit.experiment.training import train_groups
from ocued_kit.figures.measuring import OF_NO_RUN, OF_RUNS, measure
from ocued_kit.figures.tables import TABLES_FILE, TABLES_FORMAT, Tables, read_table, write_table
from ocued_kit.running import read_experiment
from ocued_kit.storage.files import write_json

STUDIES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def reproduce(
    study: str, out: str | Path, seeds: int = 3, settings: Mapping[str, Any] | None = None
) -> Path:
    """Train a study's runs in `out`, and give the folder of its tables. A repeat resumes it.

    `study` is `results`, `laptop` or `paper`, and `settings` change every run. The tables grow with
    each run that ends, so that figures can be drawn meanwhile.
    """
    if (file := STUDIES.get(str(study).lower())) is None:
        raise unknown("study", str(study), STUDIES)
    folder = as_path("out", out) / "tables"
    if (folder / TABLES_FILE).exists():
        Tables(folder)  # It refuses the tables of a later release.
    arms, tests = read_experiment(file, folder.parent, whole("seeds", seeds, 1), settings)
    done, episodes = read_table(folder, "runs", optional=True), tests["test"].episodes
    if strays := set(done["runs"]) - set(arms):
        raise KitError(f"{out} holds another study, with {min(strays)}. Use a new folder.")
    for label, groups in arms.items():
        runs = train_groups(groups, None, True)
        if [*done["fingerprint"][done["runs"] == label]] == [x.policy.fingerprint() for x in runs]:
            continue
        for name in OF_RUNS:
            parts = dict(list(read_table(folder, name, optional=True).groupby("runs", sort=False)))
            parts[label] = measure(name, label, runs, episodes)
            write_table(folder, name, pd.concat(parts.values()))
        write_json(folder / TABLES_FILE, {"format": TABLES_FORMAT, "machine": describe_machine()})
    for name in (name for name in OF_NO_RUN if read_table(folder, name, optional=True).empty):
        print(f"Measuring {name}.", file=sys.stderr)
        write_table(folder, name, OF_NO_RUN[name](episodes))
    return folder
