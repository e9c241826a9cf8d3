"""The run folder: claiming it, saving to it so that a kill loses nothing, and reading it back."""

import math
import sys
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from ocued_kit.envs.contract import Size
from ocued_kit.errors import KitError
from ocued_kit.experiment.config import Config, RunRecord, dotted
from ocued_kit.experiment.history import History, recover
from ocued_kit.experiment.plan import PARTNERS, Plan, policy_file
from ocued_kit.experiment.tables import LOGS, SNAPSHOTS
from ocued_kit.importing import CODE, module_at
from ocued_kit.models.policy import (
    CONFIG_FILE,
    POLICY_FILE,
    Policy,
    load_policy,
    locate,
    only_run,
    read_policy,
)
from ocued_kit.runners.runner import RunnerState
from ocued_kit.storage import migrations, tensor_file
from ocued_kit.storage.files import PARTIAL, write_atomically, write_json
from ocued_kit.version import __version__

CHECKPOINTS, ARCHIVE, LOCK_FILE = "checkpoints", "archive", ".lock"
CHECKPOINT_FORMAT = 2
# Settings that may differ when a run is taken up again.
MAY_CHANGE = ("steps", "devices", "checkpoint_every", "keep_checkpoints")


@dataclass(frozen=True, eq=False)
class Run:
    """A run, finished or not."""

    config: Config = field(repr=False)
    logs: pd.DataFrame = field(repr=False)  # One row a round.
    policy: Policy = field(repr=False)
    folder: Path | None
    snapshots: pd.DataFrame = field(repr=False)  # One row a level: some of those trained on.
    hashes: dict[str, str] = field(repr=False, default_factory=dict)  # Both as in `RunRecord`.
    names: dict[str, str] = field(repr=False, default_factory=dict)

    @property
    def finished(self) -> bool:
        """Whether it has learned from all the steps that it was given."""
        return self.policy.card.own_steps >= self.config.steps

    @property
    def steps_played(self) -> float:
        """Those of its ancestors included. NaN if an ancestor's card does not record them."""
        card = self.policy.card
        if card.inherited_steps:
            return math.nan if card.steps_played is None else card.steps_played
        return int(max(self.logs["steps_played"], default=0))

    def __repr__(self) -> str:
        config = self.config
        return (
            f"Run({config.curriculum}, {config.view} view, seed {config.seed}, "
            f"{self.policy.card.own_steps:,} of {config.steps:,} steps)"
        )


def load_run(folder: str | Path | Run) -> Run:
    """The run in `folder`, as of its last checkpoint, or a shipped one such as `example`."""
    if isinstance(folder, Run):
        return folder
    path = only_run(locate(folder))
    if not (path / CONFIG_FILE).is_file():
        raise KitError(f"{path} is not a run folder: it has no {CONFIG_FILE}.")
    record = RunRecord.read(path / CONFIG_FILE)
    logs, snapshots = _read_tables(path).frames()
    policy = read_policy(path / POLICY_FILE, needs_code=False)
    return Run(record.config, logs, policy, path, snapshots, record.hashes, record.names)


def _read_tables(folder: Path) -> History:
    """A table that cannot be read at all is refused. Of another, the whole rows count."""
    logs, snapshots = (table.read(folder, keep_unended=True) for table in (LOGS, SNAPSHOTS))
    for rows, fault, path in [logs, snapshots] if snapshots.path.exists() else [logs]:
        if fault and not rows:
            raise KitError(f"{path} {fault}. Training the run again goes on without its rows.")
        if fault:
            print(f"{path} {fault}.", file=sys.stderr)
    return History(logs.rows, snapshots.rows)


@dataclass(frozen=True)
class RunFolder:
    """A folder that this process alone is writing a run to, or that it follows another in."""

    path: Path
    config: Config
    writes: bool = True

    def names(self, plan: Plan) -> dict[str, str]:
        """What `init` and `partner` were called when the run began. Later they may be copies."""
        file = self.path / CONFIG_FILE
        return RunRecord.read(file).names if file.exists() else plan.names

    def describe(self, plan: Plan) -> None:
        """Write what the run is."""
        if not self.writes:
            return
        packages = {"ocued-kit": __version__} | {n: version(n) for n in ("jax", "flax", "optax")}
        code = [each.files[name] for each, name in plan.named().values() if each.files.get(name)]
        record = RunRecord(
            packages=packages,
            config=self.config,
            hashes=plan.hashes(),
            names=self.names(plan),
            modules=tuple(dict.fromkeys(module_at(next(iter(files))) for files in code)),
        )
        with self._writing():
            write_json(self.path / CONFIG_FILE, record.model_dump(mode="json"))
            for place, source in ChainMap(*code).items():
                write_atomically(self.path / CODE / place, source)
            for role, policy in plan.policies.items():
                policy.save(self.path / policy_file(role))
            if plan.population:
                plan.population.save(self.path / PARTNERS)

    def save(self, state: RunnerState, history: History, policy: Policy) -> None:
        """The checkpoint goes last: whatever was written before a kill is then simply redone."""
        if not self.writes:
            return
        header, arrays = history.header(), tensor_file.flatten(state)
        path = self.path / CHECKPOINTS / f"round-{header['round']:07d}.safetensors"
        with self._writing():
            history.write(self.path)
            policy.save(self.path / POLICY_FILE)
            tensor_file.save(path, "checkpoint", CHECKPOINT_FORMAT, header, arrays)
            for old in self._checkpoints()[: -self.config.keep_checkpoints]:
                old.unlink()

    def archive(self, policy: Policy) -> None:
        """Keep the policy as it is at this stage of the run."""
        if self.writes:
            with self._writing():
                policy.save(self.path / ARCHIVE / f"steps-{policy.card.own_steps:010d}.safetensors")

    def restore(self, like: RunnerState) -> tuple[RunnerState, History] | None:
        """The last checkpoint and the history up to it, or None if the run has yet to begin."""
        if not self._checkpoints():
            logs, has_policy = LOGS.read(self.path), (self.path / POLICY_FILE).exists()
            has_logs = logs.rows or (logs.fault and logs.path.exists())
            if has_logs or (has_policy and load_policy(self.path).card.own_steps):
                raise KitError(
                    f"{self.path} holds a run without its checkpoints, so it cannot go on. "
                    "Start from its policy with init, in another folder."
                )
            return None
        with self._last_checkpoint() as (header, arrays):
            state = tensor_file.unflatten(migrations.checkpoint(arrays), like)
        with self._writing():
            learned = int(state.student.steps)
            return state, recover(self.path, self.config, header, learned, self.writes)

    def old_padding(self) -> Size | None:
        """The size of the levels in the last checkpoint, if an earlier release chose it."""
        if not self._checkpoints():
            return None
        with self._last_checkpoint() as (_, arrays):
            return migrations.padding(arrays)

    @contextmanager
    def _last_checkpoint(self) -> Iterator[tuple[dict[str, Any], tensor_file.Arrays]]:
        *earlier, last = self._checkpoints()
        try:
            yield tensor_file.load(last, "checkpoint", CHECKPOINT_FORMAT)
        except KitError as error:
            advice = " Delete it to go on from the one before." if earlier else ""
            raise KitError(f"{last}: {error}{advice}") from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KitError(
                f"{error.filename or self.path} cannot be written: {error.strerror}. Once that is "
                "put right, the same command goes on from the last checkpoint."
            ) from None

    def _checkpoints(self) -> list[Path]:
        return sorted((self.path / CHECKPOINTS).glob("round-*.safetensors"))


def stray_file(path: Path) -> str | None:
    """The name of something in a folder that should be empty."""
    names = (entry.name for entry in path.glob("*") if entry.suffix != PARTIAL)
    return next((name for name in names if not name.startswith(".")), None)


def check_free(path: Path | None, plan: Plan, config: Config) -> Config:
    """Refuse a folder that holds anything but this same run. Returns the config to go on with."""
    if path is None or not (path / CONFIG_FILE).exists():
        if path and path.is_file():
            raise KitError(f"{path} is a file. A run needs a folder.")
        if path and (stray := stray_file(path)):
            raise KitError(f"{path} holds {stray} and is not a run. Use a new folder.")
        return config.model_copy(update={"anneal_steps": config.anneal_steps or config.steps})

    stored = RunRecord.read(path / CONFIG_FILE)
    # A run keeps the schedule that it began with, so that extending it changes nothing before.
    config = config.model_copy(
        update={"anneal_steps": config.anneal_steps or stored.config.anneal_steps}
    )
    old, new = dotted(stored.config.model_dump()), dotted(config.model_dump())
    unset = dict.fromkeys(key for key in old | new if key.startswith("wrappers."))
    old, new, hashes = unset | old, unset | new, plan.hashes()
    for key, digest in stored.hashes.items():
        if key.endswith(" code") and not migrations.can_compare(digest):
            hashes[key] = digest
            plan.notes.append(f"{path} is from an earlier release. Edits to its code go unseen.")
    if old["curriculum"] != new["curriculum"]:  # It brings defaults that the user never chose.
        old = {"curriculum": old["curriculum"]}
    differences = [
        "other levels" if key == "levels" else f"{key}={old[key]!r}, not {new[key]!r}"
        for key in old
        if key not in MAY_CHANGE and key in new and old[key] != new[key]
    ] or [
        f"other {key}"
        for key in stored.hashes | hashes
        if stored.hashes.get(key) != hashes.get(key)
    ]
    if differences:
        raise KitError(
            f"{path} holds another run, with {'; '.join(differences)}. "
            f"It is left as it is. Use a new folder, or to go on, train its {CONFIG_FILE}."
        )
    if config.steps < stored.config.steps:
        raise KitError(
            f"{path} holds this run with more steps ({stored.config.steps:,}). "
            "Ask for at least as many, or use a new folder."
        )
    return config


@contextmanager
def claim(path: Path, plan: Plan, config: Config, writes: bool) -> Iterator[RunFolder]:
    """Lock `path` for this run. The system frees the lock when the process ends, killed or not."""
    if not writes:
        yield RunFolder(path, config, writes=False)
        return
    lock = filelock.FileLock(path / LOCK_FILE, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise KitError(
            f"{path} holds a run in progress. Wait for it, or use a new folder."
        ) from None
    except OSError as error:
        raise KitError(f"{path} cannot be written: {error.strerror}.") from None
    try:
        yield RunFolder(path, check_free(path, plan, config))
    finally:
        lock.release()
