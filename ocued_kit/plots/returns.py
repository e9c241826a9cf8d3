"""Returns over training, and returns by level."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ocued_kit.arguments import listed
from ocued_kit.errors import unknown
from ocued_kit.evaluation import statistics
from ocued_kit.evaluation.intervals import jackknife, margin
from ocued_kit.experiment.comparison import by_run_and_level
from ocued_kit.experiment.grouping import Runs, grouped
from ocued_kit.plots import style

CURVES = {"train_return": "training", "validation_return": "validation", "test_return": "test"}


def learning_curves(runs: Runs, ax: Axes | None = None) -> Axes:
    """Return on training, validation and test levels. Bands span the seeds, where there are any."""
    logs = style.learning_rounds(grouped(runs))
    shown = [name for key, name in CURVES.items() if key in logs]
    curves = logs.rename(columns=CURVES).melt(["runs", "steps_learned"], shown, "levels")
    ax, hue = style.axes(ax), "runs" if logs["runs"].nunique() > 1 else "levels"
    style.over_training(ax, curves.dropna(), "value", hue, style="levels")
    style.as_given(ax.get_legend())
    ax.set(ylabel="return")
    return ax


def returns_by_level(episodes: pd.DataFrame, by: str = "partner", ax: Axes | None = None) -> Axes:
    """Bars with 95% intervals from joined frames of `evaluate`, coloured by the column `by`."""
    statistics.require_columns(episodes, ["level", "seat", "return", "solved"], "evaluate")
    for column in listed(by):
        if column not in list(episodes):
            raise unknown("column", str(column), episodes.columns)
    groups = episodes.groupby(by, sort=False)
    return style.bars({key: statistics.summarise(games).iloc[:-1] for key, games in groups}, by, ax)


def worst_levels(returns: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Mean return on the worst share of the levels, from a frame of `evaluate_runs`.

    This is the CVaR curve of Rutherford et al. (2024). It passes `worst_tenth`, and ends at `mean`.
    """
    scores, levels = by_run_and_level(returns), returns["level"].nunique()
    curves = {label: statistics.worst_means(own) for label, own in scores.items()}
    ax = _lines(np.arange(1, levels + 1) / levels, curves, statistics.seeds_met(returns), ax)
    ax.set(xlabel="worst share of the levels", ylabel="mean return on them", xlim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def performance_profiles(returns: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The share of levels above each return (Agarwal et al., 2021), from `evaluate_runs`."""
    scores = by_run_and_level(returns)
    thresholds = np.linspace(returns["return"].min(), returns["return"].max(), 200)
    curves = {label: statistics.shares_above(own, thresholds) for label, own in scores.items()}
    ax = _lines(thresholds, curves, statistics.seeds_met(returns), ax)
    ax.set(xlabel="return", ylabel="share of the levels above it")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def save_overview(path: Path, runs: Runs, table: pd.DataFrame) -> None:
    """Write an experiment's figure: the learning curves, beside the means in each of its tests."""
    tests = dict(list(table.groupby("test", sort=False)))
    figure = Figure((style.WIDTH, 3 + 0.8 * len(tests) + 0.15 * len(table)), layout="constrained")
    panels = figure.subplot_mosaic([[0, n] for n in range(1, len(tests) + 1)], width_ratios=[3, 2])
    learning_curves(runs, panels.pop(0)).set_title("Self-play in training. Bands span the seeds.")
    for ax, (name, rows) in zip(map(style.axes, panels.values()), tests.items(), strict=True):
        bars, half = style.colours(map(style.plain, rows.index)), rows["mean_high"] - rows["mean"]
        ax.barh(list(bars), rows["mean"], xerr=half, color=list(bars.values()))
        ax.set(title=f"{style.plain(name)}, with 95% intervals over seeds", xlabel="mean return")
        ax.invert_yaxis()
        ax.grid(False)
    style.save(figure, path)


def _lines(x: np.ndarray, curves: dict[str, np.ndarray], met: bool, ax: Axes | None) -> Axes:
    """A line for the mean of each group's curves, [seed, x], in its 95% interval over seeds."""
    ax = style.axes(ax)
    for label, colour in style.colours(curves).items():
        mean = curves[label].mean(0)
        half = margin(jackknife(lambda seeds: seeds.mean(0), curves[label], met=met))
        ax.plot(x, mean, color=colour, label=style.entry(label))
        ax.fill_between(x, mean - half, mean + half, color=colour, alpha=0.2, lw=0)
    style.as_given(ax.legend(frameon=False))
    return ax
