"""The one figure that an experiment ends in."""

import io
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ocued_kit.experiment.grouping import Runs
from ocued_kit.plots.returns import learning_curves
from ocued_kit.plots.style import WIDTH, axes, colours, plain
from ocued_kit.storage.files import write_atomically


def save_overview(path: Path, runs: Runs, table: pd.DataFrame) -> None:
    """Write a PNG of the learning curves, beside the means in the table of `compare`."""
    figure = Figure(figsize=(WIDTH, 3.8 + 0.15 * len(table)), layout="constrained")
    left, right = map(axes, figure.subplots(1, 2, width_ratios=[3, 2]))
    learning_curves(runs, left).set_title("Self-play over training. Bands span the seeds.")
    rows, margins = range(len(table)), table["mean_high"] - table["mean"]
    palette, names = [*colours(table.index).values()], [*map(plain, table.index)]
    right.barh(rows, table["mean"], xerr=margins, color=palette, tick_label=names)
    right.set(title="The test, with 95% intervals over seeds", xlabel="mean return")
    right.invert_yaxis()
    right.grid(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    write_atomically(path, picture.getvalue())
