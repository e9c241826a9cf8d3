"""The run folder: claiming it, saving to it so that a kill loses nothing, and reading it back."""

import math
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock

import ocued_kit.lazy_pandas as pd
from ocued_kit.envs.stacks import stack, unstack
from ocued_kit.errors import KitError
from ocued_kit.experiment.config import Config, RunRecord, dotted
from ocued_kit.experiment.history import History, recover
from ocued_kit.experiment.plan import PARTNERS, Plan
from ocued_kit.importing import module_at
from ocued_kit.models.policy import Policy, load_policy, locate, read_policy
from ocued_kit.runners.runner import RunnerState
from ocued_kit.storage import migrations, tensor_file
from ocued_kit.storage.files import PARTIAL, write_atomically, write_json
from ocued_kit.storage.places import CODE, CONFIG_FILE, POLICY_COPIES, POLICY_FILE, only_run
from ocued_kit.storage.run_tables import LOGS
from ocued_kit.version import __version__

CHECKPOINTS, ARCHIVE, LOCK_FILE = "checkpoints", "archive", ".lock"
CHECKPOINT_FORMAT = 2
# Settings that may differ when a run is taken up again.
MAY_CHANGE = ("steps", "devices", "checkpoint_every", "keep_checkpoints")


@dataclass(frozen=True, eq=False)
class Run:
    """A run, finished or not."""

    config: Config = field(repr=False)
    logs: "pd.DataFrame" = field(repr=False)  # One row a round.
    policy: Policy = field(repr=False)
    folder: Path | None
    snapshots: "pd.DataFrame" = field(repr=False)  # One row a level: some of those trained on.
    hashes: dict[str, str] = field(repr=False, default_factory=dict)  # Both as in `RunRecord`.
    names: dict[str, str] = field(repr=False, default_factory=dict)

    @property
    def finished(self) -> bool:
        """Whether it has learned from all the steps that it was given."""
        return self.policy.card.own_steps >= self.config.steps

    @property
    def steps_played(self) -> float:
        """The steps played, its ancestors' included. NaN if an ancestor did not record them."""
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
    logs, snapshots = History.read(path).frames()
    policy = read_policy(path / POLICY_FILE, needs_code=False)
    return Run(record.config, logs, policy, path, snapshots, record.hashes, record.names)


@dataclass
class RunFolder:
    """Where one seed's run is kept. With no `path`, nothing is."""

    path: Path | None
    plan: Plan
    config: Config  # The plan's, with this run's seed.
    hashes: dict[str, str]  # The plan's.
    writes: bool = False  # Of several processes that share a run, only the first writes.
    is_begun: bool = False  # Whether this process has saved the run yet.

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        """Refuse a folder that holds anything but this same run."""
        path, self.names = self.path, self.plan.names
        stored = (
            RunRecord.read(path / CONFIG_FILE) if path and (path / CONFIG_FILE).exists() else None
        )
        # A run keeps the schedule that it began with, so that extending it changes nothing before.
        usual = stored.config.anneal_steps if stored else self.config.steps
        anneal_steps = self.config.anneal_steps or usual
        self.config = self.config.model_copy(update={"anneal_steps": anneal_steps})
        if stored:
            self._refuse_another_run(stored)
            self.names = stored.names  # By now `init` and `partner` may be the folder's copies.
        elif path and path.is_file():
            raise KitError(f"{path} is a file. A run needs a folder.")
        elif path and (stray := stray_file(path)):
            raise KitError(f"{path} holds {stray} and is not a run. Use a new folder.")

    @contextmanager
    def locked(self, writes: bool) -> Iterator[None]:
        """Hold the folder for this run. The system frees it however the process ends."""
        self.writes = writes
        if not (self.path and writes):
            yield
            return
        lock = filelock.FileLock(self.path / LOCK_FILE, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            advice = "Wait for it, or use a new folder."
            raise KitError(f"{self.path} holds a run in progress. {advice}") from None
        except OSError as error:
            raise KitError(f"{self.path} cannot be written: {error.strerror}.") from None
        try:
            self.check()  # Another run may have begun there since the first check.
            yield
        finally:
            lock.release()

    def save(self, state: RunnerState, history: History, policy: Policy) -> None:
        """The checkpoint goes last: whatever was written before a kill is then simply redone."""
        if self.path and self.writes:
            header, arrays = history.header(), tensor_file.flatten(state)
            path = self.path / CHECKPOINTS / f"round-{header['round']:07d}.safetensors"
            with self._writing():
                if not self.is_begun:
                    self._describe(self.path)
                history.write(self.path)
                policy.save(self.path / POLICY_FILE)
                tensor_file.save(path, "checkpoint", CHECKPOINT_FORMAT, header, arrays)
                for old in self._checkpoints()[: -self.config.keep_checkpoints]:
                    old.unlink()
        self.is_begun = True

    def archive(self, policy: Policy) -> None:
        """Keep the policy as it is at this stage of the run."""
        if self.path and self.writes:
            with self._writing():
                policy.save(self.path / ARCHIVE / f"steps-{policy.card.own_steps:010d}.safetensors")

    def restore(self, like: RunnerState) -> tuple[RunnerState, History] | None:
        """The last checkpoint and the history up to it, or None if the run has yet to begin."""
        if self.path and self._checkpoints():
            with self._last_checkpoint() as (header, arrays):
                state = tensor_file.unflatten(migrations.checkpoint(arrays), like)
            with self._writing():
                learned = int(state.student.steps)
                return state, recover(self.path, self.config, header, learned, self.writes)
        if self.path:
            logs, has_policy = LOGS.read(self.path), (self.path / POLICY_FILE).exists()
            has_logs = logs.rows or (logs.fault and logs.path.exists())
            if has_logs or (has_policy and load_policy(self.path).card.own_steps):
                raise KitError(
                    f"{self.path} holds a run without its checkpoints, so it cannot go on. "
                    "Start from its policy with init, in another folder."
                )
        return None

    def _describe(self, path: Path) -> None:
        """Write what the run is: its settings, and copies of the code and policies that it uses."""
        plan = self.plan
        packages = {"ocued-kit": __version__} | {n: version(n) for n in ("jax", "flax", "optax")}
        code = [each.files[name] for each, name in plan.named().values() if each.files.get(name)]
        record = RunRecord(
            packages=packages,
            config=self.config,
            hashes=self.hashes,
            names=self.names,
            modules=tuple(dict.fromkeys(module_at(next(iter(files))) for files in code)),
        )
        write_json(path / CONFIG_FILE, record.model_dump(mode="json"))
        for place, source in ChainMap(*code).items():
            write_atomically(path / CODE / place, source)
        for role, policy in plan.policies.items():
            policy.save(path / POLICY_COPIES[role])
        if plan.population:
            plan.population.save(path / PARTNERS)

    def _refuse_another_run(self, stored: RunRecord) -> None:
        old, new = dotted(stored.config.model_dump()), dotted(self.config.model_dump())
        unset = dict.fromkeys(key for key in old | new if key.startswith("wrappers."))
        old, new, hashes = unset | old, unset | new, dict(self.hashes)
        for key, digest in stored.hashes.items():
            if key.endswith(" code") and not migrations.can_compare(digest):
                hashes[key] = digest
                note = f"{self.path} is from an earlier release. Edits to its code go unseen."
                self.plan.notes.append(note)
        if old["curriculum"] != new["curriculum"]:  # It brings defaults that the user never chose.
            old = {"curriculum": old["curriculum"]}
        keys = [key for key in old if key not in MAY_CHANGE and old[key] != new.get(key, old[key])]
        changed = [k for k in stored.hashes | hashes if stored.hashes.get(k) != hashes.get(k)]
        differences = [
            "other levels" if key == "levels" else f"{key}={old[key]!r}, not {new[key]!r}"
            for key in keys
        ] or [f"other {key}" for key in changed]
        if differences:
            way = f"train its {CONFIG_FILE}"
            if not keys and any(key.endswith(" code") for key in changed):
                way = "undo the edit, or give this folder to --import. In an experiment, an arm "
                way += "with a new name gets a new folder, and the other arms are kept"
            raise KitError(
                f"{self.path} holds another run, with {'; '.join(differences)}. "
                f"It is left as it is. Use a new folder, or to go on, {way}.",
                keys=keys,
            )
        if self.config.steps < stored.config.steps:
            raise KitError(
                f"{self.path} holds this run with more steps ({stored.config.steps:,}). "
                "Ask for at least as many, or use a new folder.",
                keys=["steps"],
            )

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
        return sorted(self.path.glob(f"{CHECKPOINTS}/round-*.safetensors")) if self.path else []


def padded_as_begun(folders: list[RunFolder]) -> Plan:
    """The folders' plan, with levels of the size that the buffers in their checkpoints have."""
    plan = folders[0].plan
    for folder in folders:
        if plan.given_levels is not None and folder._checkpoints():
            with folder._last_checkpoint() as (_, arrays):
                if size := migrations.padding(arrays):
                    env, levels = plan.config.env.build(), unstack(plan.given_levels)
                    return replace(plan, given_levels=stack([env.fit(x, size) for x in levels]))
    return plan


def stray_file(path: Path) -> str | None:
    """The name of something in a folder that should be empty."""
    names = (entry.name for entry in path.glob("*") if entry.suffix != PARTIAL)
    return next((name for name in names if not name.startswith(".")), None)
