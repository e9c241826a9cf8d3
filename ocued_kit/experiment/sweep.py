"""From one request to all the runs that it asks for: each mix of swept values, with each seed."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

from ocued_kit.arguments import as_path, builtin, is_list, whole
from ocued_kit.errors import KitError, about, unequal_steps
from ocued_kit.evaluation.matches import MAX_SEED
from ocued_kit.experiment.config import Config
from ocued_kit.experiment.folder import RunFolder
from ocued_kit.experiment.given import (
    ORIGINAL,
    SWEEP,
    Given,
    Layer,
    arguments,
    for_whom,
    given,
    naming_sources,
)
from ocued_kit.experiment.plan import Plan, plan_of
from ocued_kit.experiment.sources import read_layers, under
from ocued_kit.storage import migrations
from ocued_kit.storage.places import run_folders

MAX_RUNS = 1000
TRAINING = ContextVar("TRAINING", default="")  # The name of the group that trains, for callbacks.


class Group(NamedTuple):
    """Runs that differ only in their seed, and so train together."""

    name: str  # Of its folder; empty if only seeds are swept.
    plan: Plan
    jobs: list[RunFolder]  # One for each seed.


def expand(
    preset: str | Path,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    seeds: Any = None,
    tables: Sequence[Layer] = (),
    **named: Any,
) -> tuple[list[Group], bool]:
    """The runs that `train`'s arguments ask for, all checked, and whether they are a sweep.

    An experiment's `tables` lie between the preset and the arguments.
    """
    changes = given(settings) | arguments(**named) | given(sweep, "the argument sweep", SWEEP)
    if seeds is not None:
        if {"seed", f"{SWEEP}seed"} & set(chain(changes, *tables)):
            raise KitError("Give either seed or seeds, and as seeds a count or different numbers.")
        seeds = seeds if is_list(seeds) else range(whole("seeds", seeds, 1, MAX_SEED))
        changes |= given({"seed": seeds}, "the list of seeds", SWEEP)
    out, layers = None if out is None else as_path("out", out), [*read_layers(preset), *tables]
    grid = _grid([*layers, changes])
    axes = {migrations.swept_key(key, out): key for key in grid if key != "seed"}

    groups: dict[str, Group] = {}
    for mix in product(*(_options(name, key, grid[key]) for name, key in sorted(axes.items()))):
        name = ",".join(label for label, _ in mix)
        own = changes | {key: value for _, layer in mix for key, value in layer.items()}
        group = _group(name, [*layers, own], out and out / name, grid.get("seed"))
        first = groups.setdefault(f"{group.plan.config} {group.jobs[0].hashes}", group)
        if first is not group:
            raise KitError(
                f"The sweep's runs {first.name} and {name} would be the same: "
                "a value is listed twice, or its key has no effect in such a run."
            )
    if out and grid:
        _check_layout(out, name or "seed-0")
    _print_notes(list(groups.values()))
    return list(groups.values()), bool(grid)


def _grid(layers: list[Layer]) -> Layer:
    """The list of values for each key that is swept, unless a later layer sets that key."""
    grid, changes = Layer(), layers[-1]
    for layer in layers:
        grid = {k: v for k, v in grid.items() if for_whom(k)[1] not in layer} | under(SWEEP, layer)
    for key, axis in grid.items():
        if key in changes:
            raise KitError(
                f"{key} is both set and swept, by {changes[key].source} and {axis.source}. "
                "Give one value or a list, not both."
            )
        if not isinstance(axis.value, list | range) or not axis.value:
            raise KitError(
                f"A sweep needs a list of values for {key}, and {axis.source} gave {axis.value!r}."
            )
    # A range may be too long for `len`.
    if math.prod(len(axis.value[: MAX_RUNS + 1]) for axis in grid.values()) > MAX_RUNS:
        raise KitError(f"A sweep may have {MAX_RUNS:,} runs at most, and this one has more.")
    return grid


def _options(name: str, key: str, axis: Given) -> Iterator[tuple[str, Layer]]:
    """Each value, with its part of a folder's name. One that is not plain goes by its place."""
    for place, value in enumerate(axis.value, 1):
        text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        label = text if re.fullmatch(r"[\w.+-]{1,40}", text) else f"#{place}"
        yield f"{name.removeprefix(ORIGINAL)}={label}", given({key: builtin(value)}, axis.source)


def _group(name: str, layers: list[Layer], out: Path | None, seeds: Given | None) -> Group:
    with about(name):
        plan = plan_of(layers)
    hashes = plan.hashes()
    with naming_sources(plan.sources | ({"seed": seeds} if seeds else {})):
        if not seeds:
            return Group(name, plan, [RunFolder(out, plan, plan.config, hashes)])
        configs = [Config.checked(dict(plan.config) | {"seed": seed}) for seed in seeds.value]
        if len({config.seed for config in configs}) < len(configs):
            raise KitError(f"The seeds must be different numbers: {seeds.value}.", keys=["seed"])
        jobs = [RunFolder(out and out / f"seed-{own.seed}", plan, own, hashes) for own in configs]
        return Group(name, plan, jobs)


def _print_notes(groups: list[Group]) -> None:
    said = list(dict.fromkeys(note for group in groups for note in group.plan.notes))
    first_with = {group.plan.config.steps: group.name for group in reversed(groups)}
    if unequal := unequal_steps((name, steps) for steps, name in sorted(first_with.items())):
        said.append(f"These runs will learn from {unequal}. See the setting steps.")
    for note in said:
        print(note, file=sys.stderr)


def _check_layout(out: Path, name: str) -> None:
    """Refuse a folder whose runs are laid out otherwise than in folders like `name`."""

    def keys(name: str) -> list[str]:
        return re.findall(r"([^,=]+)=", name)

    for folder in run_folders(out):
        parts = folder.relative_to(out).parts
        if not parts or keys(parts[0]) != keys(name):
            raise KitError(f"{folder} holds a run of another kind of request. Use a new folder.")
