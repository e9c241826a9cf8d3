"""A training callback that logs to Weights & Biases."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from ocued_kit.errors import KitError
from ocued_kit.experiment.config import Config
from ocued_kit.experiment.level_log import Row
from ocued_kit.experiment.loop import Callback
from ocued_kit.experiment.sweep import TRAINING


@contextmanager
def log_to_wandb(project: str, **options: Any) -> Iterator[Callback]:
    """A `callback` for `train` that gives each seed of each setting a W&B run of its own.

    `options`, such as `entity`, `group` or `mode="offline"`, go to `wandb.init`.
    """
    if not find_spec("wandb"):
        raise KitError("Logging to Weights & Biases needs its package: pip install wandb")
    import wandb

    runs: dict[str, Any] = {}

    def log(config: Config, row: Row) -> None:
        identity = config.model_dump_json()
        if identity not in runs:
            name = filter(None, [config.curriculum, TRAINING.get(), f"seed {config.seed}"])
            own: dict[str, Any] = {"name": ", ".join(name)}
            own |= {"reinit": "create_new"}  # Seeds train together, so their runs are open at once.
            own |= {"project": project, "config": config.model_dump(mode="json", exclude_none=True)}
            try:
                runs[identity] = wandb.init(**own | options)
            except wandb.Error as error:
                raise KitError(f"Weights & Biases could not start: {error}") from None
            runs[identity].define_metric("*", step_metric="steps_learned")
        runs[identity].log(row, step=row["round"])
        if row["steps_learned"] >= config.steps:
            runs.pop(identity).finish()

    try:
        yield log
    finally:
        for unfinished in runs.values():
            unfinished.finish(exit_code=1)
