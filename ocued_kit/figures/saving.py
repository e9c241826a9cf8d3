"""All the figures, as files."""

import sys
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from ocued_kit.arguments import as_path
from ocued_kit.figures import curves, kitchens, scores
from ocued_kit.figures.tables import MissingTableError, Source, Tables
from ocued_kit.plots.style import save

FIGURES: dict[str, Callable[[Source], Figure]] = {
    "1_test_kitchens": lambda _: kitchens.test_kitchens(),
    "2_curriculum_levels": kitchens.curriculum_levels,
    "3_training_curves": curves.training_curves,
    "4_self_play": scores.self_play,
    "5_with_partners": scores.with_partners,
    "6_speed": curves.speed,
    "7_walks": kitchens.walks,
    "8_parameters_and_5x5": scores.parameters_and_5x5,
    "partner_matrices": scores.partner_matrices,
    "with_proxy": scores.with_proxy,
    "worst_levels": curves.worst_levels,
}


def save_all(out: str | Path, source: Source = None) -> list[Path]:
    """Write every figure into the folder `out`, as PNG and PDF, and list the files."""
    out, tables, written = as_path("out", out), Tables(source), []
    for name, draw in FIGURES.items():
        try:
            figure = draw(tables)
        except MissingTableError as reason:
            print(f"No {name}. {reason}", file=sys.stderr)
        else:
            written += [save(figure, out / f"{name}.{kind}") for kind in ("png", "pdf")]
            plt.close(figure)
    return written
