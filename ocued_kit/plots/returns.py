"""Returns over training, and returns by level."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from ocued_kit.evaluation.statistics import summarise
from ocued_kit.experiment.comparison import Runs, grouped
from ocued_kit.plots.style import axes, bars, learning_rounds, steps_axis

CURVES = {"train_return": "training", "validation_return": "validation", "test_return": "test"}


def learning_curves(runs: Runs, ax: Axes | None = None) -> Axes:
    """Return on training, validation and test levels. Bands span the seeds, where there are any."""
    groups = grouped(runs)
    logs = learning_rounds(groups)
    curves = logs.rename(columns=CURVES).melt(
        ["runs", "steps_learned"], [name for key, name in CURVES.items() if key in logs], "levels"
    )
    ax = axes(ax)
    sns.lineplot(
        curves.dropna(),
        x="steps_learned",
        y="value",
        hue="runs" if len(groups) > 1 else "levels",
        style="levels",
        palette="colorblind",
        errorbar=("pi", 100),
        ax=ax,
    )
    ax.set(ylabel="return")
    steps_axis(ax)
    return ax


def returns_by_level(episodes: pd.DataFrame, by: str = "partner", ax: Axes | None = None) -> Axes:
    """Bars with 95% intervals from joined frames of `evaluate`, coloured by the column `by`."""
    groups = episodes.groupby(by, sort=False)
    return bars({label: summarise(games).iloc[:-1] for label, games in groups}, by, ax)
