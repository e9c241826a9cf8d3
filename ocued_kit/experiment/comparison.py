"""Runs side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import evaluate
from ocued_kit.evaluation.partners import Who
from ocued_kit.evaluation.population import Population
from ocued_kit.evaluation.statistics import over_seeds
from ocued_kit.experiment.config import CURRICULUM_GROUPS, dotted
from ocued_kit.experiment.folder import Run, load_run, run_folders
from ocued_kit.models.policy import locate

RunOrFolder = Run | str | Path
Runs = RunOrFolder | Sequence[RunOrFolder] | Mapping[str, RunOrFolder | Sequence[RunOrFolder]]
NOT_A_DIFFERENCE = (
    "seed",
    "devices",
    "fade_steps",
    "evaluate_every",
    "checkpoint_every",
    "keep_checkpoints",
    "snapshot_every",
    "archive_every",
)


def compare(
    runs: Runs, levels: Any = None, partner: Who | Population = "self", episodes: int = 32
) -> pd.DataFrame:
    """Evaluate runs, and give a row for each group of them that differ only in their seed.

    `runs` is a list of runs or folders, or a dict from your own labels to such lists. `mean` and
    `iqm` (the interquartile mean) are over seeds and levels. Their 95% intervals are over seeds,
    and so are NaN for a single one.
    """
    rows = {}
    for label, group in grouped(runs).items():
        frames = [evaluate(run.policy, levels, partner, episodes) for run in group]
        scores = np.stack([frame.groupby("level")["return"].mean() for frame in frames])
        rows[label] = {
            "seeds": len(group),
            "steps_learned": min(run.policy.card.steps for run in group),
            "steps_played": min(int(max(run.logs["steps_played"], default=0)) for run in group),
            **over_seeds(scores),
            "solved_rate": np.mean([frame["solved"].mean() for frame in frames]),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("runs")


def grouped(runs: Runs) -> dict[str, list[Run]]:
    """Runs by label. Unless labels are given, each is the curriculum and what sets it apart."""
    if isinstance(runs, Mapping):
        return {str(label): _loaded(group) for label, group in runs.items()}
    loaded = _loaded(runs)
    settings = [
        dotted(run.config.model_dump(exclude=set(NOT_A_DIFFERENCE), exclude_none=True))
        for run in loaded
    ]
    level_lists = list(dict.fromkeys(values["levels"] for values in settings))
    groups: dict[str, list[Run]] = {}
    for run, values in zip(loaded, settings, strict=True):
        varied = {k: v for k, v in values.items() if any(_differs(k, values, o) for o in settings)}
        varied.pop("curriculum", None)
        if "levels" in varied:
            varied["levels"] = f"list {level_lists.index(varied['levels']) + 1}"
        label = ", ".join([run.config.curriculum, *(f"{k}={v}" for k, v in varied.items())])
        if any(other.config.seed == run.config.seed for other in groups.get(label, [])):
            raise KitError(
                f"Two runs of {label} have seed {run.config.seed}. Label them in a dict."
            )
        groups.setdefault(label, []).append(run)
    return groups


def _differs(key: str, values: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Curricula have their own settings and budgets, so those count only within one curriculum."""
    is_own = key.partition(".")[0] in (*CURRICULUM_GROUPS, "steps")
    comparable = not is_own or other["curriculum"] == values["curriculum"]
    return comparable and other.get(key) != values[key]


def _loaded(runs: RunOrFolder | Sequence[RunOrFolder]) -> list[Run]:
    listed = [runs] if isinstance(runs, Run | str | Path) else runs
    if not listed:
        raise KitError("No runs were given.")
    loaded = []
    for run in listed:
        if isinstance(run, Run):
            loaded.append(run)
        else:  # Seeds and sweeps keep each run in a folder of its own.
            folder = locate(run)
            loaded += map(load_run, run_folders(folder) or [folder])
    return loaded
