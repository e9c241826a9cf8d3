"""The signs that a run's numbers are no longer finite."""

from pathlib import Path

import jax
import numpy as np

from ocued_kit.learning.ppo import Metrics, Student
from ocued_kit.runners.runner import RunnerState

NAMES = {".student": "the student", ".teacher": "the teacher", ".antagonist": "the antagonist"}
# A larger weight's square, and so the loss, is infinite. Clipping then makes every gradient 0,
# so the weights may stay like that and never turn NaN.
MAX_WEIGHT = np.sqrt(np.finfo(np.float32).max)


def fault(
    before: RunnerState, after: RunnerState, metrics: Metrics, number: int, folder: Path | None
) -> str | None:
    """What went wrong in the rounds up to `number`, if anything. `metrics` are `[round]`."""
    learned = np.diff(metrics["steps_learned"], prepend=before.student.steps) > 0
    if names := diverged(after, metrics, learned):
        rate = "teacher.learning_rate" if names == ["the teacher"] else "ppo.learning_rate"
        kept = f" {folder} keeps the last good checkpoint." if folder else ""
        return (
            f"The loss turned NaN or infinite in round {number} for {' and '.join(names)}, so "
            f"training stopped.{kept} Try a lower {rate} or reward.scale."
        )
    # No score compares with NaN, so one in a buffer would keep every later level out.
    if np.any((metrics.get("buffer_levels", 0) > 0) & np.isnan(metrics.get("buffer_score", 0.0))):
        return (
            f"A level's score (plr.score) was NaN in round {number}, so training stopped. "
            "If it divides by a return or a value, which can be 0, add a small constant to that."
        )
    return None


def diverged(state: RunnerState, metrics: Metrics, learned: np.ndarray) -> list[str]:
    """The names of the learners that diverged. A user's own goes by its place in the state."""
    # A round in which the student did not learn logs NaN as its loss.
    places = [".student"] if np.any(learned & ~np.isfinite(metrics.get("loss", 0.0)).T) else []
    places += [".teacher"] if np.isinf(metrics.get("teacher_loss", 0.0)).any() else []
    for path, part in jax.tree.leaves_with_path(state, lambda part: isinstance(part, Student)):
        weights = jax.tree.leaves(part.player.params) if isinstance(part, Student) else []
        if not all((np.abs(values) < MAX_WEIGHT).all() for values in weights):
            places.append(jax.tree_util.keystr(path))
    return [NAMES.get(place, f"the learner state{place}") for place in dict.fromkeys(places)]
