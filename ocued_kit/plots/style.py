"""What all plots and figures share."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import EngFormatter

from ocued_kit.experiment.folder import Run
from ocued_kit.storage.files import write_atomically

# Conferences refuse matplotlib's usual Type 3 fonts. This is read when a figure is saved, which
# is after we have handed it over, so it is set for good.
TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
plt.rcParams.update(TRUETYPE)
WIDTH = 11  # Inches, for every figure of the paper, so that text is of one size.


def page(height: float, title: str) -> Figure:
    """An empty figure."""
    figure = plt.figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(plain(title), fontweight="bold")
    return figure


def save(figure: Figure, path: Path) -> Path:
    """Write a PNG or a PDF. It has no date, so that the same tables give the same bytes."""
    content, kind = io.BytesIO(), path.suffix[1:]
    with plt.rc_context(TRUETYPE):  # A style may have been chosen since the import.
        figure.savefig(content, format=kind, dpi=110, metadata={"CreationDate": None})
    write_atomically(path, content.getvalue())
    return path


def colours(names: Iterable[Any]) -> dict[Any, Any]:
    """A colour for each name, in the order in which they come."""
    names = list(dict.fromkeys(names))
    return dict(zip(names, sns.color_palette("colorblind", len(names)), strict=True))


def axes(ax: Axes | None) -> Axes:
    """`ax`, or a new one, with a light grid and no frame."""
    ax = ax or plt.subplots(figsize=(8, 3.6), layout="constrained")[1]
    ax.set_axisbelow(True)
    ax.grid(axis="y", alpha=0.3)
    sns.despine(ax=ax)
    return ax


def bars(groups: Mapping[object, pd.DataFrame], legend: str, ax: Axes | None) -> Axes:
    """A colour for each table, and a bar for each row: `mean_return`, from `low` to `high`."""
    places = list(dict.fromkeys(place for table in groups.values() for place in table.index))
    ax, width, palette = axes(ax), 0.8 / len(groups), colours(groups)
    for index, (label, table) in enumerate(groups.items()):
        mean, low, high = table.reindex(places, columns=["mean_return", "low", "high"]).T.values
        x = np.arange(len(places)) + width * (index + 0.5) - 0.4
        errors = np.abs([mean - low, high - mean])
        ax.bar(x, mean, width, yerr=errors, color=palette[label], label=entry(label))
    slant = 20 if len(places) <= 12 else 70
    ax.set_xticks(range(len(places)), map(plain, places), rotation=slant, ha="right")
    ax.set(ylabel="return")
    as_given(ax.legend(title=plain(legend), loc="upper left", bbox_to_anchor=(1, 1), frameon=False))
    return ax


def over_training(ax: Axes, logs: pd.DataFrame, y: str, hue: str, **looks: Any) -> None:
    """Lines of the column `y` against steps, written like 2M, in bands that span the seeds."""
    looks |= {"hue": hue, "palette": colours(logs[hue]), "errorbar": ("pi", 100)}
    sns.lineplot(logs, x="steps_learned", y=y, ax=ax, **looks)
    ax.set(xlabel="steps learned from")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def heat(ax: Axes, means: Any, fmt: str = ".0f", cmap: str = "viridis", **looks: Any) -> None:
    """A table whose cells are coloured by their numbers."""
    means = means.rename(index=plain, columns=plain)
    sns.heatmap(means, vmin=0, annot=True, fmt=fmt, cmap=cmap, cbar=False, ax=ax, **looks)


def one_scale(pictures: Sequence[Axes]) -> None:
    """Show the axes' images with cells of one size."""
    _, width, height, _ = np.ceil(np.max([ax.images[0].get_extent() for ax in pictures], axis=0))
    plt.setp(pictures, xlim=(0, width), ylim=(height, 0))


def plain(label: object) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return str(label).replace("$", r"\$")


def entry(label: object) -> str:
    """`plain`, for a legend, which would leave out a label that begins with an underscore."""
    return re.sub("^_", " _", plain(label))


def as_given(legend: Legend | None) -> None:
    """Take away the space with which `entry` got such a label into the legend."""
    for text in legend.get_texts() if legend else []:
        text.set_text(re.sub("^ _", "_", text.get_text()))


def learning_rounds(groups: Mapping[str, Sequence[Run]]) -> pd.DataFrame:
    """All the runs' logs, labelled in `runs`, less the rounds that only scored levels."""
    logs = [
        run.logs[run.logs["steps_learned"] > 0]
        .drop_duplicates("steps_learned")
        .assign(runs=entry(label))
        for label, runs in groups.items()
        for run in runs
    ]
    return pd.concat(logs, ignore_index=True)
