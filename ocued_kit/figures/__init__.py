"""The paper's figures. Each function returns its matplotlib figure.

A `source` is a folder of tables that `reproduce` made, or runs as to `ok.compare`, which are then
measured. Without one, the kit's own tables are drawn.
"""

from ocued_kit.figures.curves import speed, training_curves, worst_levels
from ocued_kit.figures.kitchens import curriculum_levels, test_kitchens, walks
from ocued_kit.figures.reproducing import reproduce
from ocued_kit.figures.saving import save_all
from ocued_kit.figures.scores import (
    parameters_and_5x5,
    partner_matrices,
    self_play,
    with_partners,
    with_proxy,
)
from ocued_kit.figures.tables import Tables

__all__ = [
    "Tables",
    "curriculum_levels",
    "parameters_and_5x5",
    "partner_matrices",
    "reproduce",
    "save_all",
    "self_play",
    "speed",
    "test_kitchens",
    "training_curves",
    "walks",
    "with_partners",
    "with_proxy",
    "worst_levels",
]
