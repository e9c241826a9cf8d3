"""Train the runs that the study `results` lacks: the maze, other budgets, and ablations.

    python scripts/curriculum_study.py FOLDER [NAME...]

Training happens in FOLDER, and goes on from whatever is there. With no name, all are trained.
Each one's returns replace its file in figures/data/curricula, which tables.py reads.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import ocued_kit as ok
from ocued_kit.experiment.config import dotted
from ocued_kit.figures.study import EQUAL, PAPER
from ocued_kit.runners import SCORES, Trial

DATA = Path(__file__).parents[1] / "figures" / "data" / "curricula"
EPISODES = {"validation": 16, "test": 32}
FRESH = ["rooms/dr", "rooms/plr"]  # These play the suite alone, on which nothing was tuned.
WALLS = {"env.walls": 25}

RUNS: dict[str, tuple[str, dict[str, Any], int]] = {  # A preset, changes to it, and seeds.
    "rooms/dr": ("quick", dotted(EQUAL), 5),
    "rooms/plr": ("quick", dotted(EQUAL) | {"curriculum": "plr"}, 5),
    "rooms/quick": ("quick", {}, 5),
    "rooms/dr-longer": ("quick", dotted(EQUAL) | {"steps": 18_944_000}, 1),
    "rooms/parallel-plr": ("quick", {"curriculum": "parallel-plr"}, 3),
    "rooms/parallel-accel": ("quick", {"curriculum": "parallel-accel"}, 3),
    "paper/dr-longer": ("quick", PAPER | dotted(EQUAL) | {"steps": 14_336_000}, 1),
    "maze/dr": ("maze", WALLS, 5),
    "maze/dr-longer": ("maze", WALLS | {"steps": 19_200_000}, 1),
    "maze/robust-plr": ("maze", WALLS | {"curriculum": "robust-plr"}, 5),
    "maze/accel": ("maze", WALLS | {"curriculum": "accel"}, 5),
}
ABLATIONS: dict[str, dict[str, Any]] = {  # Each changes one thing in a curriculum's defaults.
    "rooms/plr+max-mc": {"plr.score": "max-mc"},
    "rooms/plr+mna": {"plr.score": "mna"},
    "rooms/plr+temperature": {"plr.temperature": 0.1},
    "rooms/plr+annealed": {"ppo.entropy_anneal": 0.5, "ppo.learning_rate_anneal": 0.1},
    "rooms/accel+ungated": {"plr.score": "ungated"},
    "paper/paired+no-replay": {"teacher.replay": 0},
    "paper/paired+frozen": {"teacher.learning_rate": 1e-9},
    "maze/accel+positive": {"plr.score": "positive-advantage"},
}
TASKS = {"rooms": ("quick", {}), "paper": ("quick", PAPER), "maze": ("maze", WALLS)}
for name, changes in ABLATIONS.items():
    task, curriculum = name.partition("+")[0].split("/")
    RUNS[name] = TASKS[task][0], TASKS[task][1] | {"curriculum": curriculum} | changes, 1


@ok.register_score("ungated")
def ungated(trial: Trial) -> Any:
    """`relative-advantage`, if every level counted as possible."""
    return SCORES["relative-advantage"](trial.replace(last_score=1.0))


def measure(folder: Path, name: str) -> None:
    preset, settings, seeds = RUNS[name]
    runs = ok.train(preset, folder / name, seeds=seeds, settings=settings, progress=False)
    returns = pd.concat(
        ok.evaluate_runs({name: runs}, levels, episodes=episodes).assign(levels=levels)
        for levels, episodes in ({"suite": 16} if name in FRESH else EPISODES).items()
    )
    path = DATA / f"{name.replace('/', '_')}.csv"
    path.parent.mkdir(exist_ok=True)
    returns.drop(columns="differs_in").round(3).to_csv(path, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(RUNS))
    arguments = parser.parse_args()
    for name in arguments.names or RUNS:
        measure(arguments.folder, name)
