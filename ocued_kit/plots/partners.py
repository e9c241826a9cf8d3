"""Who cooks well with whom, and who does the work."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ocued_kit.errors import KitError
from ocued_kit.evaluation import statistics
from ocued_kit.plots.style import axes, bars, heat


def cross_play_matrix(played: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The mean return of each policy with each partner, from a frame of `cross_play`.

    If the only partner is `seeds`, it is that of each seed with each other.
    """
    statistics.require_columns(played, ["policy", "partner", "return"], "cross_play")
    means = played.pivot_table("return", "policy", "partner", sort=False)
    ax = axes(ax)
    ax.grid(False)
    heat(ax, statistics.seed_matrix(played) if statistics.seeds_met(played) else means)
    ax.tick_params(axis="y", rotation=0)
    return ax


def cross_play_returns(played: pd.DataFrame, by: str = "level", ax: Axes | None = None) -> Axes:
    """Bars of each policy's return with one partner or population, with intervals over seeds."""
    table = _with_one_partner(played, by)
    groups = {name: rows.droplevel(0) for name, rows in table.groupby("policy", sort=False)}
    return bars(groups, "policy", ax)


def work_shares(played: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each policy's share of each piece of work, beside one partner or population."""
    means = _with_one_partner(played, "level").groupby("policy", sort=False).tail(1)
    work = [name.removeprefix("own_") for name in played if name.startswith("own_")]
    shares = means.droplevel("level")[work]
    groups = {name: row.to_frame("mean_return") for name, row in shares.iterrows()}
    ax = bars(groups, "policy", ax)
    ax.axhline(0.5, color="grey", linestyle="--", linewidth=1)
    ax.set(ylabel="share of the work", ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _with_one_partner(played: pd.DataFrame, by: str) -> pd.DataFrame:
    table = statistics.cross_play_table(played, by)
    if played["partner"].nunique() > 1:
        raise KitError('This plot is for one partner. Pick it: played[played["partner"] == ...]')
    return table.droplevel("partner")
