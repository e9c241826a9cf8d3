"""A level score that only experiments/ablations.toml and scores_and_regret.py use."""

from jax import Array

import ocued_kit as ok
from ocued_kit.runners import SCORES, Trial


@ok.register_score("ungated")
def ungated(trial: Trial) -> Array:
    """`relative-advantage`, if every level counted as possible."""
    return SCORES["relative-advantage"](trial.replace(last_score=1.0))
