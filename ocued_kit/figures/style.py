"""What the figures share: the page, colours, and the words that say where a number is from."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ocued_kit.plots.style import plain

WIDTH = 11  # Inches, for every figure, so that text is of one size.
THEIRS = "From the OGC authors' evaluation logs"
SHORT = {
    "cramped_room": "cramped",
    "asymm_advantages": "asymm",
    "coord_ring": "ring",
    "forced_coord": "forced",
    "counter_circuit": "circuit",
}


def page(height: float, title: str) -> Figure:
    """An empty figure."""
    figure = plt.figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(plain(title), fontweight="bold")
    return figure


def colours(names: Iterable[str]) -> dict[str, Any]:
    """A colour for each name, in the order in which they come."""
    names = list(dict.fromkeys(names))
    return dict(zip(names, sns.color_palette("colorblind", len(names)), strict=True))


def method(runs: pd.DataFrame) -> str:
    """The views, generators, budgets and seeds of some rows of the table `runs`."""

    def either(values: Iterable[object]) -> str:
        return " or ".join(dict.fromkeys(map(str, values)))

    steps = either(map(EngFormatter(places=1, sep=""), runs["steps_learned"]))
    seeds = either(runs.groupby("runs").size())
    return (
        f"ocued-kit: {either(runs['view'])} view, {either(runs['generator'])} generator, "
        f"{steps} steps, {seeds} seed{'s' * (seeds != '1')}"
    )
