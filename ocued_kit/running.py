"""Experiment files: named arms over a common base, times seeds, then a table and a figure."""

import re
from pathlib import Path
from typing import Any

import jax
import pandas as pd
from pydantic import Field

from ocued_kit.arguments import as_path
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.crossplay import MAX_EPISODES
from ocued_kit.evaluation.matches import matches
from ocued_kit.evaluation.one_test import shared_env
from ocued_kit.evaluation.partners import SELF, means_seeds, other_seeds, resolve_partner
from ocued_kit.experiment.comparison import evaluate_runs, summarise_runs
from ocued_kit.experiment.given import Layer
from ocued_kit.experiment.sources import file_layer, flattened, merge
from ocued_kit.experiment.sweep import Group, expand
from ocued_kit.experiment.training import train_groups
from ocued_kit.models.policy import Policy
from ocued_kit.settings import Settings
from ocued_kit.storage.files import MAX_CONFIG_BYTES, parse_toml, read_text, write_csv
from ocued_kit.storage.tensor_file import check_format

EXPERIMENT_FORMAT = 1
SEEDS = 3  # The fewest that give an interval.


class Test(Settings):
    """The table `[test]`: the arguments of `compare`."""

    levels: str | list[str] | None = None
    partner: str = SELF
    episodes: int = Field(32, ge=1, le=MAX_EPISODES)


def run_experiment(file: str | Path, out: str | Path, progress: bool = True) -> pd.DataFrame:
    """Check all the arms of an experiment file, train them, and return the table of `compare`.

    `out` gets a folder for each arm, `table.csv`, `returns.csv` and `figure.png`. The same call
    again goes on where it stopped, and trains only what is new.
    """
    from ocued_kit.plots.experiment import save_overview  # Matplotlib is slow to import.

    path, out = as_path("The experiment", file), as_path("out", out)
    with about(path):
        arms, test = _read(path, out)
        _rehearse(arms, test)
    trained = iter(train_groups([group for arm in arms.values() for group in arm], None, progress))
    runs = {
        name: [next(trained) for group in arm for _ in group.jobs] for name, arm in arms.items()
    }
    returns = evaluate_runs(runs, test.levels, test.partner, test.episodes)
    table = summarise_runs(returns)
    write_csv(out / "returns.csv", returns)
    write_csv(out / "table.csv", table.reset_index())
    save_overview(out / "figure.png", runs, table)
    return table


def _read(path: Path, out: Path) -> tuple[dict[str, list[Group]], Test]:
    """Each arm's runs by its name, and the test."""
    base = {key.lower(): x for key, x in parse_toml(read_text(path, MAX_CONFIG_BYTES)).items()}
    check_format("experiment", base.pop("format", 1), EXPERIMENT_FORMAT)
    tables, test = base.pop("arms", None), base.pop("test", {})
    if not (tables and isinstance(tables, dict) and {*map(type, tables.values())} == {dict}):
        raise KitError("An experiment needs a table of settings for each arm, such as [arms.DR].")
    if isinstance(test, dict):
        test = {key: each.value for key, each in file_layer(path, test).items()}
    folders = {name: re.sub(r"\W+", "-", name.lower()).strip("-") for name in tables}
    if len({*folders.values()} - {""}) < len(tables):
        raise KitError("Each arm's name needs letters or digits of its own, to name its folder.")
    arms, common = {}, file_layer(path, flattened(base))
    for name, own in tables.items():
        with about(f"[arms.{name}]"):
            groups = _groups(merge([common, file_layer(path, flattened(own))]), out / folders[name])
        arms[name] = [group._replace(name=f"{name} {group.name}".strip()) for group in groups]
    return arms, Test.checked(test, "test.")


def _groups(settings: Layer, folder: Path) -> list[Group]:
    own: dict[str, Any] = {"preset": "quick", "seeds": SEEDS}
    own |= {key: settings.pop(key).value for key in own if key in settings}
    return expand(own["preset"], folder, settings, seeds=own["seeds"])[0]


def _rehearse(arms: dict[str, list[Group]], test: Test) -> None:
    """Arrange the test and trace each arm's update, so that no slip waits for hours of training."""
    groups = [group for arm in arms.values() for group in arm]
    env = shared_env([Policy(group.plan.card, None) for group in groups])
    for group in groups:
        blanks = [Policy(group.plan.card, None)] * len(group.jobs)
        with about(f"[test], for {group.name}"):
            is_seeds = means_seeds(test.partner)
            partner = other_seeds(blanks, 0) if is_seeds else resolve_partner(test.partner)
            matches(blanks[0], test.levels, partner, 0, env)
    for group in groups:
        with about(group.name):
            runner = group.plan.runner(group.plan.config.steps)
            jax.eval_shape(runner.update, jax.eval_shape(runner.init, jax.random.key(0)))
