"""How the levels that a curriculum chose changed over training."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import matplotlib.pyplot as plt
import numpy as np

from ocued_kit.arguments import listed, whole
from ocued_kit.errors import KitError, unknown
from ocued_kit.experiment.folder import load_run
from ocued_kit.experiment.grouping import RunOrFolder, Runs, grouped
from ocued_kit.experiment.level_log import caption, snapshots_by_round
from ocued_kit.plots.style import as_given, axes, learning_rounds, one_scale, over_training, plain

TITLES = {
    "solvable": "share solvable",
    "needs_handoff": "share that need a hand-off",
    "pass_onions": "share where onions must be passed",
    "pass_plates": "share where plates must be passed",
    "pass_soup": "share where soup must be passed",
    "counters": "inner counters",
    "path_length": "path length, if solvable",
}
ONLY_ON_REQUEST = ("pass_onions", "pass_plates", "pass_soup")
TILE = 32


def level_curves(runs: Runs, facts: Sequence[str] | None = None) -> Any:
    """A panel for each fact about the levels trained on. Bands span the seeds, where there are any.

    `facts` are the log's `level_*` columns, without that prefix.
    """
    logs = learning_rounds(grouped(runs))
    logged = [name.removeprefix("level_") for name in logs if name.startswith("level_")]
    logged = [name for name in dict.fromkeys([*TITLES, *logged]) if name in logged]
    facts = [] if facts is None else [str(name) for name in listed(facts)]
    facts = facts or [name for name in logged if name not in ONLY_ON_REQUEST]
    if not facts:
        raise KitError("These runs logged nothing about their levels.")
    for name in facts:
        if name not in logged:
            raise unknown("fact", name, logged)

    rows = math.ceil(len(facts) / 3)
    columns = math.ceil(len(facts) / rows)
    figure = plt.figure(figsize=(3.3 * columns, 2.3 * rows + 0.4), layout="constrained")
    for index, name in enumerate(facts):
        ax = axes(figure.add_subplot(rows, columns, index + 1))
        over_training(ax, logs, f"level_{name}", "runs", linewidth=1.2)
        ax.set_title(plain(TITLES.get(name, name)), fontsize=10)
        ax.set(ylabel=None)
        key = ax.get_legend_handles_labels()
        ax.legend().remove()
    as_given(figure.legend(*key, loc="outside upper center", ncols=4, frameon=False))
    return np.array(figure.axes)


def level_gallery(run: RunOrFolder, rows: int = 3, columns: int = 5) -> Any:
    """Levels that a run trained on, in rows from its start to its end."""
    run = load_run(run)
    env, times = run.policy.env, snapshots_by_round(run.snapshots)
    rows = min(whole("rows", rows, 1), len(times))
    columns = min(whole("columns", columns, 1), len(times[0]))
    size = (2.0 * columns, 1.85 * rows)
    grid = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)[1]
    for line, time in zip(grid, _spread(len(times), rows), strict=True):
        table = times[time]
        line[0].set_ylabel(f"after {table['steps_learned'].iloc[0]:,} steps", fontsize=8)
        for ax, index in zip(line, _spread(len(table), columns), strict=True):
            row = table.iloc[index]
            state = env.reset(jax.random.key(0), env.read_level(row["level"]))
            ax.imshow(env.draw([state], [""], TILE))
            ax.set_title(caption(row), fontsize=8, loc="left", pad=1)
            ax.set(xticks=[], yticks=[], frame_on=False)
    one_scale(list(grid.flat))
    return grid


def _spread(count: int, picks: int) -> list[int]:
    """Evenly spaced indices, the last among them."""
    return np.linspace(count - 1, 0, picks).round().astype(int)[::-1].tolist()
