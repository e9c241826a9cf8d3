"""Which runs are seeds of one method, and what to call each such group."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

from ocued_kit.arguments import listed
from ocued_kit.errors import KitError
from ocued_kit.experiment.config import NOT_A_DIFFERENCE, Config, dotted
from ocued_kit.experiment.folder import Run, load_run
from ocued_kit.experiment.plan import PARTNERS
from ocued_kit.models.policy import locate
from ocued_kit.storage.places import runs_or_arms

RunOrFolder = Run | str | Path
Runs = RunOrFolder | Sequence[RunOrFolder] | Mapping[str, RunOrFolder | Sequence[RunOrFolder]]


def grouped(runs: Runs) -> dict[str, list[Run]]:
    """Runs that differ only in their seed, by a label: the curriculum and the settings that differ.

    A dict gives labels of the user's own. One that holds several methods becomes several groups.
    """
    given, groups = runs if isinstance(runs, Mapping) else {None: runs}, dict[str, list[Run]]()
    for name, entry in given.items() or [(None, [])]:
        if not (own := [run for each in listed(entry) for run in _loaded(each)]):
            raise KitError("No runs were given.")
        for run, words in zip(own, differences(own), strict=True):
            if name is None:
                words = [each for each in words if not each.startswith("curriculum=")]
            label = ", ".join([run.config.curriculum if name is None else str(name), *words])
            if (seed := run.config.seed) in (other.config.seed for other in groups.get(label, [])):
                raise KitError(f"Two runs of {label} have seed {seed}. Give each seed once.")
            groups.setdefault(label, []).append(run)
    return groups


def differences(runs: Sequence[Run]) -> list[list[str]]:
    """For each run, `key=value` for each of its settings that another of these does not share."""
    distinct = dict.fromkeys(run.config.levels for run in runs if run.config.levels)
    names: dict[Any, str] = {levels: f"list {n}" for n, levels in enumerate(distinct, 1)}
    methods = [_method(run, names) for run in runs]

    def differs(key: str, value: Any) -> bool:
        # `plr.*` says nothing beside a curriculum with no buffer. A missing wrapper does.
        is_for_all = key.partition(".")[0] in Config.model_fields
        return any(other.get(key) != value for other in methods if is_for_all or key in other)

    return [
        [f"{k}={v}" for k, v in own.items() if v is not None and differs(k, v)] for own in methods
    ]


def _method(run: Run, names: dict[Any, str]) -> dict[str, Any]:
    """By dotted key, all that decides what a run learns, except its seed.

    `names` keeps one short name for each list of levels, and for each hash of a policy or of code.
    """
    method = dotted(run.config.model_dump(exclude=NOT_A_DIFFERENCE))
    method["levels"] = names.get(run.config.levels)
    if run.config.anneal_steps == run.config.steps:
        method["anneal_steps"] = None  # That is what it is unless the user sets it.
    method["stopped_at"] = None if run.finished else run.policy.card.own_steps
    for key, digest in run.hashes.items():
        role = "partner" if key == PARTNERS else key
        name, short = run.names.get(role), f"#{crc32(digest.encode()):08x}"
        unique = f"{name} {short}" if name in names.values() else name or short
        method[role] = names.setdefault(digest, unique)
    return method


def _loaded(source: RunOrFolder) -> list[Run]:
    """A run, or all those in a folder of seeds, of a sweep or of an experiment."""
    if isinstance(source, Run):
        return [source]
    folder = locate(source)
    return [*map(load_run, runs_or_arms(folder) or [folder])]
