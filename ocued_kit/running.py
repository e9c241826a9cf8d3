"""Experiment files: named arms over a common base, times seeds, then a table and a figure."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import Field

import ocued_kit.lazy_pandas as pd
from ocued_kit.arguments import as_path
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.crossplay import MAX_EPISODES
from ocued_kit.evaluation.intervals import MIN_SEEDS
from ocued_kit.evaluation.schedule import schedule
from ocued_kit.experiment.comparison import evaluate_runs, summarise_runs
from ocued_kit.experiment.given import Layer, given
from ocued_kit.experiment.sources import file_layer, flattened
from ocued_kit.experiment.sweep import Group, expand
from ocued_kit.experiment.training import trace, train_groups
from ocued_kit.models.policy import Policy
from ocued_kit.settings import Settings
from ocued_kit.storage.files import MAX_CONFIG_BYTES, parse_toml, read_text, write_csv
from ocued_kit.storage.tensor_file import check_format

EXPERIMENT_FORMAT = 1


class Test(Settings):
    """A table `[test]` or `[tests.NAME]`: the arguments of `compare`."""

    levels: str | list[str] | None = None
    partner: str = "self"
    episodes: int = Field(32, ge=1, le=MAX_EPISODES)


def run_experiment(file: str | Path, out: str | Path, progress: bool = True) -> "pd.DataFrame":
    """Check and train the arms of an experiment file. Return the table of `compare` for each test.

    `out` gets a folder for each arm, `table.csv`, `returns.csv` and `figure.png`. The same call
    again goes on where it stopped, and trains only what is new.
    """
    from ocued_kit.plots.returns import save_overview  # Matplotlib is slow to import.

    path, out = as_path("The experiment", file), as_path("out", out)
    with about(path):
        arms, tests = read_experiment(path, out)
        _rehearse(groups := [*chain(*arms.values())], tests)
    trained = iter(train_groups(groups, None, progress))
    runs = {name: [next(trained) for group in arms[name] for _ in group.jobs] for name in arms}
    returns = {name: evaluate_runs(runs, **dict(test)) for name, test in tests.items()}
    table = pd.concat(summarise_runs(rows).assign(test=name) for name, rows in returns.items())
    write_csv(out / "returns.csv", pd.concat(returns, names=["test"]).reset_index("test"))
    write_csv(out / "table.csv", table.reset_index())
    save_overview(out / "figure.png", runs, table)
    return table


def read_experiment(
    path: Path, out: Path, seeds: int | None = None, settings: Any = None
) -> tuple[dict[str, list[Group]], dict[str, Test]]:
    """The checked runs of each arm, and the tests, both by name.

    `settings` change every arm. `seeds` replaces a count of seeds, and shortens a list of them.
    """
    base = {key.lower(): x for key, x in parse_toml(read_text(path, MAX_CONFIG_BYTES)).items()}
    check_format("experiment", {"format": base.pop("format", 1)}, EXPERIMENT_FORMAT)
    if {"test", "tests"} <= base.keys():
        raise KitError("It has both [test] and [tests.NAME]. Give that first test a name too.")
    tables = base.pop("arms", None)
    tests = base.pop("tests", None) or {"test": base.pop("test", {})}
    for kind, each in {"arm, such as [arms.DR]": tables, "test, as in [tests.A]": tests}.items():
        if not (isinstance(each, dict) and {*map(type, each.values())} == {dict}):
            raise KitError(f"An experiment needs a table of settings for each {kind}.")
    folders = {name: re.sub(r"\W+", "-", name.lower()).strip("-") for name in tables}
    for name, folder in folders.items():
        if not folder or [*folders.values()].count(folder) > 1:
            raise KitError(f"[arms.{name}] needs letters or digits of its own, to name its folder.")
    arms, common = {}, file_layer(path, {"preset": "quick", "seeds": MIN_SEEDS} | flattened(base))
    for name, table in tables.items():
        with about(f"[arms.{name}]"):
            own = [dict(common), file_layer(path, flattened(table)), given(settings)]
            preset, chosen = (_taken_from(own, key) for key in ("preset", "seeds"))
            if seeds is not None:
                chosen = chosen[:seeds] if isinstance(chosen, list) else seeds
            groups = expand(preset, out / folders[name], own[-1], seeds=chosen, tables=own[:-1])[0]
        arms[name] = [group._replace(name=f"{name} {group.name}".strip()) for group in groups]
    for name, test in tests.items():
        values = {key: each.value for key, each in file_layer(path, test).items()}
        tests[name] = Test.checked(values, "test." if name == "test" else f"tests.{name}.")
    return arms, tests


def _taken_from(layers: list[Layer], key: str) -> Any:
    """The last value of a key that is no setting of a run. It is removed from every layer."""
    return [layer.pop(key) for layer in layers if key in layer][-1].value


def _rehearse(groups: list[Group], tests: dict[str, Test]) -> None:
    """Arrange each test and trace each update, so that no mistake waits for hours of training."""
    blanks = {group.name: [Policy(group.plan.card, None)] * len(group.jobs) for group in groups}
    for name, test in tests.items():
        with about("[test]" if name == "test" else f"[tests.{name}]"):
            schedule(blanks, test.levels, {"": test.partner})
    for group in groups:
        with about(group.name):
            trace(group)
