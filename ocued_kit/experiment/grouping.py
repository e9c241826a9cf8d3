"""Which runs are seeds of one method, and what to call each such group."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from ocued_kit.arguments import listed
from ocued_kit.errors import KitError
from ocued_kit.experiment.config import NOT_A_DIFFERENCE, Config, dotted
from ocued_kit.experiment.folder import Run, load_run
from ocued_kit.experiment.plan import PARTNERS
from ocued_kit.models.policy import locate, run_folders

RunOrFolder = Run | str | Path
Runs = RunOrFolder | Sequence[RunOrFolder] | Mapping[str, RunOrFolder | Sequence[RunOrFolder]]
Method = dict[str, Any]  # By dotted key: all that decides what a run learns, except its seed.


class Arm(NamedTuple):
    """Runs that differ only in their seed."""

    runs: list[Run]
    differs_in: str  # The settings that set them apart from the other arms, as `key=value`.


def arms(runs: Runs) -> dict[str, Arm]:
    """The arms by label, which is the curriculum and the settings that differ.

    A dict gives labels of the user's own. One that holds several methods becomes several arms.
    """
    given = runs if isinstance(runs, Mapping) else {None: runs}
    if not given:
        raise KitError("No runs were given.")
    labelled = [(name, run) for name, group in given.items() for run in _loaded(group)]
    methods = _methods([run for _, run in labelled])
    found: dict[str, Arm] = {}
    for (name, run), method in zip(labelled, methods, strict=True):
        differences = _differences(method, methods)
        if name is None:
            rest = [words for words in differences if not words.startswith("curriculum=")]
            label = ", ".join([run.config.curriculum, *rest])
        else:
            namesakes = [
                m for m, (other, _) in zip(methods, labelled, strict=True) if other == name
            ]
            label = ", ".join([str(name), *_differences(method, namesakes)])
        arm = found.setdefault(label, Arm([], ", ".join(differences)))
        if any(other.config.seed == run.config.seed for other in arm.runs):
            raise KitError(f"Two runs of {label} have seed {run.config.seed}. Give each seed once.")
        arm.runs.append(run)
    return found


def grouped(runs: Runs) -> dict[str, list[Run]]:
    """The runs of each arm, by its label."""
    return {label: arm.runs for label, arm in arms(runs).items()}


def _methods(runs: Sequence[Run]) -> list[Method]:
    """Each run's method. Levels, policies and a user's code appear in it by short names."""
    names: dict[str, str] = {}  # By hash. A policy has one name, whatever its copies are called.
    distinct = dict.fromkeys(run.config.levels for run in runs if run.config.levels)
    lists = {levels: f"list {number}" for number, levels in enumerate(distinct, 1)}
    methods = []
    for run in runs:
        config = run.config
        method = dotted(config.model_dump(exclude=NOT_A_DIFFERENCE))
        method["levels"] = lists.get(config.levels)
        if config.anneal_steps == config.steps:
            method["anneal_steps"] = None  # That is what it is unless the user sets it.
        method["stopped_at"] = None if run.finished else run.policy.card.own_steps
        for key, digest in run.hashes.items():
            role = "partner" if key == PARTNERS else key
            if digest not in names:
                name, short = run.names.get(role), f"#{crc32(digest.encode()):08x}"
                names[digest] = f"{name} {short}" if name in names.values() else name or short
            method[role] = names[digest]
        methods.append(method)
    return methods


def _differences(method: Method, methods: Sequence[Method]) -> list[str]:
    """`key=value` for each of this method's values that another of `methods` does not share."""

    def differs(key: str, other: Method) -> bool:
        if key in other:
            return other[key] != method[key]
        # `plr.*` says nothing beside a curriculum with no buffer. A missing wrapper does.
        return key.partition(".")[0] in Config.model_fields

    shown = [key for key in method if method[key] is not None]
    return [f"{key}={method[key]}" for key in shown if any(differs(key, m) for m in methods)]


def _loaded(runs: RunOrFolder | Sequence[RunOrFolder]) -> list[Run]:
    if not (given := listed(runs)):
        raise KitError("No runs were given.")
    loaded = []
    for run in given:
        if isinstance(run, Run):
            loaded.append(run)
        else:  # Seeds, sweeps and experiments keep each run in a folder of its own.
            folder = locate(run)
            in_arms = (each for arm in sorted(folder.glob("*/")) for each in run_folders(arm))
            loaded += map(load_run, run_folders(folder) or list(in_arms) or [folder])
    return loaded
