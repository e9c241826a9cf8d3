"""Returns over training, and returns by level."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ocued_kit.arguments import listed
from ocued_kit.errors import unknown
from ocued_kit.evaluation.intervals import jackknife, margin
from ocued_kit.evaluation.statistics import (
    require_columns,
    seeds_met,
    shares_above,
    summarise,
    worst_means,
)
from ocued_kit.experiment.comparison import by_run_and_level
from ocued_kit.experiment.grouping import Runs, grouped
from ocued_kit.plots.style import (
    as_given,
    axes,
    bars,
    colours,
    entry,
    learning_rounds,
    over_training,
)

CURVES = {"train_return": "training", "validation_return": "validation", "test_return": "test"}


def learning_curves(runs: Runs, ax: Axes | None = None) -> Axes:
    """Return on training, validation and test levels. Bands span the seeds, where there are any."""
    groups = grouped(runs)
    logs = learning_rounds(groups)
    curves = logs.rename(columns=CURVES).melt(
        ["runs", "steps_learned"], [name for key, name in CURVES.items() if key in logs], "levels"
    )
    ax, hue = axes(ax), "runs" if len(groups) > 1 else "levels"
    over_training(ax, curves.dropna(), "value", hue, style="levels")
    as_given(ax.get_legend())
    ax.set(ylabel="return")
    return ax


def returns_by_level(episodes: pd.DataFrame, by: str = "partner", ax: Axes | None = None) -> Axes:
    """Bars with 95% intervals from joined frames of `evaluate`, coloured by the column `by`."""
    require_columns(episodes, ["level", "seat", "return", "solved"], "evaluate")
    for column in listed(by):
        if column not in list(episodes):
            raise unknown("column", str(column), episodes.columns)
    groups = episodes.groupby(by, sort=False)
    return bars({label: summarise(games).iloc[:-1] for label, games in groups}, by, ax)


def worst_levels(returns: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Mean return on the worst share of the levels, from a frame of `evaluate_runs`.

    This is the CVaR curve of Rutherford et al. (2024). It passes `worst_tenth`, and ends at `mean`.
    """
    scores, levels = by_run_and_level(returns), returns["level"].nunique()
    curves = {label: worst_means(own) for label, own in scores.items()}
    ax = _lines(np.arange(1, levels + 1) / levels, curves, seeds_met(returns), ax)
    ax.set(xlabel="worst share of the levels", ylabel="mean return on them", xlim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def performance_profiles(returns: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The share of levels above each return (Agarwal et al., 2021), from `evaluate_runs`."""
    scores = by_run_and_level(returns)
    thresholds = np.linspace(returns["return"].min(), returns["return"].max(), 200)
    ax = _lines(
        thresholds,
        {label: shares_above(x, thresholds) for label, x in scores.items()},
        seeds_met(returns),
        ax,
    )
    ax.set(xlabel="return", ylabel="share of the levels above it")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _lines(x: np.ndarray, curves: Mapping[str, np.ndarray], met: bool, ax: Axes | None) -> Axes:
    """A line for the mean of each group's curves, [seed, x], in its 95% interval over seeds."""
    ax = axes(ax)
    for label, colour in colours(curves).items():
        mean = curves[label].mean(0)
        half = margin(jackknife(lambda seeds: seeds.mean(0), curves[label], met=met))
        ax.plot(x, mean, color=colour, label=entry(label))
        ax.fill_between(x, mean - half, mean + half, color=colour, alpha=0.2, lw=0)
    as_given(ax.legend(frameon=False))
    return ax
