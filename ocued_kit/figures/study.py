"""`reproduce`: train the runs behind the figures, and measure them."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ocued_kit.arguments import as_path
from ocued_kit.benchmarks.measuring import describe_machine
from ocued_kit.benchmarks.steps import kitchen_rates
from ocued_kit.errors import KitError, unknown
from ocued_kit.experiment.config import dotted
from ocued_kit.experiment.folder import Run
from ocued_kit.experiment.training import train
from ocued_kit.figures import measuring, tables
from ocued_kit.figures.tables import TABLES_FILE, TABLES_FORMAT, table_file
from ocued_kit.runners.paired import TeacherSettings
from ocued_kit.runners.plr import PLRSettings
from ocued_kit.storage.files import write_json

ENV_COUNTS = (1, 4, 16, 64, 256, 1024, 4096)


class Study(NamedTuple):
    """What is trained, and how well it is measured."""

    runs: dict[str, tuple[str, dict[str, Any]]]  # By label: a preset, and changes to it.
    episodes: int  # With each held-out partner in each seat. Self-play gets twice as many.
    only_seeds: Mapping[str, list[int]] = {}  # By label, for runs that take long.


# The curricula's own steps and annealing, which DR and SFL are given too.
EQUAL = {
    "steps": 6_144_000,
    "evaluate_every": 1_024_000,
    "checkpoint_every": 1_024_000,
    "snapshot_every": 512_000,
    "ppo": {"entropy_anneal": 0.1, "learning_rate_anneal": 0.02},
}
ON_ROOMS = {"DR": "dr", "PLR": "plr", "Robust PLR": "robust-plr", "ACCEL": "accel", "SFL": "sfl"}
ON_PAPER = {"DR, paper": "dr", "ACCEL, paper": "accel", "PAIRED, paper": "paired"}
PAPER = {"env.generator": "paper"}

BUDGET = {"steps": 4_608_000, "evaluate_every": 460_800, "snapshot_every": 460_800}
# Like the paper, `laptop` has scores that grow with the return, and a teacher with no replay.
LEARNER = {"ppo": {"entropy_anneal": 0.5, "learning_rate_anneal": 0.1}}
PLR = LEARNER | {"plr": PLRSettings().model_dump()}
TEACHER = {"teacher": TeacherSettings(epochs=8).model_dump()}
CURRICULA: dict[str, dict[str, Any]] = {
    "DR": {"curriculum": "dr"},
    "PLR": {"curriculum": "parallel-plr"} | PLR,  # The paper ran the parallel forms.
    "PAIRED": {"curriculum": "paired"} | PLR | TEACHER,
    "ACCEL": {"curriculum": "parallel-accel", "accel.edits": 4} | PLR,
    "SFL": {"curriculum": "sfl"},
}
SMALL: dict[str, Any] = {"encoder": "cnn", "filters": [8, 8, 16], "padding": "valid"}
NETWORKS = {
    "CNN-LSTM": SMALL | {"hidden": [64, 64], "memory": "lstm"},
    "CNN-S5": SMALL | {"hidden": [64, 64], "memory": "s5", "s5_layers": 1},
    "SoftMoE-LSTM": SMALL | {"encoder": "softmoe", "slots": 2, "hidden": [64], "memory": "lstm"},
}
THEIR_CURRICULA = {"DR": "dr", "PLR": "p_plr", "PAIRED": "pop_paired", "ACCEL": "p_accel"}
THEIR_NETWORKS = {"CNN-LSTM": "lstm", "CNN-S5": "s5", "SoftMoE-LSTM": "softmoe_lstm"}

BY_NETWORK = {f"DR, {name}": ("local", BUDGET | {"network": net}) for name, net in NETWORKS.items()}

STUDIES = {
    "results": Study(
        {label: ("quick", EQUAL | {"curriculum": name}) for label, name in ON_ROOMS.items()}
        | {label: ("quick", EQUAL | PAPER | {"curriculum": x}) for label, x in ON_PAPER.items()}
        | BY_NETWORK
        | {"challenge": ("challenge", {})},
        tables.EPISODES,
        {label: [0, 1, 2] for label in BY_NETWORK} | {"challenge": [2]},  # That is the shipped one.
    ),
    "laptop": Study(
        {name: ("quick", BUDGET | own) for name, own in CURRICULA.items()} | BY_NETWORK,
        tables.EPISODES,
    ),
    "paper": Study(
        {
            f"{curriculum}, {network}": (f"baseline_{first}_{second}", {})
            for network, second in THEIR_NETWORKS.items()
            for curriculum, first in THEIR_CURRICULA.items()
        },
        100,
    ),
}


def reproduce(
    study: str, out: str | Path, seeds: int = 3, settings: Mapping[str, Any] | None = None
) -> Path:
    """Train a study's runs in `out`, and give the folder of its tables. A repeat resumes it.

    `study` is `results`, `laptop` or `paper`, and `settings` change every run. The tables grow with
    each run that ends, so that figures can be drawn meanwhile.
    """
    if str(study).lower() not in STUDIES:
        raise unknown("study", str(study), STUDIES)
    (planned, episodes, only_seeds), out = STUDIES[study.lower()], as_path("out", out)
    folder = out / "tables"
    if (folder / TABLES_FILE).exists():
        tables.check_tables(folder)
        if strays := set(_rows(folder, "runs")["runs"]) - set(planned):
            raise KitError(f"{out} holds another study, with {min(strays)}. Use a new folder.")
    for number, (label, (preset, changes)) in enumerate(planned.items(), 1):
        print(f"{number} of {len(planned)}: {label}", file=sys.stderr)
        own = out / re.sub(",? ", "-", label.lower())
        chosen = only_seeds[label][:seeds] if label in only_seeds else seeds
        runs = train(preset, own, seeds=chosen, settings=dotted(changes) | dotted(settings or {}))
        _measure(folder, label, runs, episodes)
    others: dict[str, Callable[[], pd.DataFrame]] = {
        "baselines": partial(measuring.baselines, episodes),
        "partners": partial(measuring.partners, episodes),
        "speed": lambda: kitchen_rates(ENV_COUNTS, ["steps"]).assign(machine=describe_machine()),
    }
    for name, measure in others.items():
        if not table_file(folder, name).exists():
            print(f"Measuring {name}.", file=sys.stderr)
            tables.write_table(folder, name, measure())
    return folder


def _measure(folder: Path, label: str, runs: list[Run], episodes: int) -> None:
    """Put these runs' rows into every table, unless they are there."""
    done = _rows(folder, "runs")
    if list(done["fingerprint"][done["runs"] == label]) == [r.policy.fingerprint() for r in runs]:
        return
    for name, measure in tables.measures(episodes).items():
        old, new = _rows(folder, name), measure(runs).assign(runs=label)
        others = [rows for other, rows in old.groupby("runs", sort=False) if other != label]
        tables.write_table(folder, name, pd.concat([*others, new]))
    write_json(folder / TABLES_FILE, {"format": TABLES_FORMAT, "machine": describe_machine()})


def _rows(folder: Path, name: str) -> pd.DataFrame:
    if table_file(folder, name).exists():
        return tables.read_table(folder, name)
    return pd.DataFrame(columns=tables.COLUMNS[name].split())
