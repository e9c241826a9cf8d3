"""One seed's progress: its logs, snapshots, evaluations and checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np

from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError
from ocued_kit.experiment import divergence, level_log
from ocued_kit.experiment.config import Config
from ocued_kit.experiment.folder import Run, RunFolder
from ocued_kit.experiment.history import History, last_row
from ocued_kit.experiment.level_log import Row
from ocued_kit.experiment.plan import Plan
from ocued_kit.learning.ppo import Metrics
from ocued_kit.models.policy import Policy
from ocued_kit.runners.runner import Runner, RunnerState


@dataclass
class Recorder:
    """It always holds a whole round, so it can be saved at any moment."""

    config: Config
    plan: Plan
    runner: Runner
    folder: RunFolder | None
    state: RunnerState
    history: History
    failure: KitError | None = None  # Why it cannot go on.
    saved: bool = False  # Until it is, the folder is free for other settings, if it was before.

    @property
    def steps(self) -> int:
        """How many the student has learned from."""
        return int(self.state.student.steps)

    def policy(self, state: RunnerState, history: History) -> Policy:
        """The student's policy in `state`, which the rounds in `history` led to."""
        card, played = self.plan.card, last_row(history.logs)["steps_played"]
        steps = {"steps": card.steps + int(state.student.steps)}
        if card.steps_played is not None:
            steps["steps_played"] = card.steps_played + int(played)
        return Policy(card.model_copy(update=steps), jax.device_put(state.student.player.params))

    def next_stop(self, steps: int) -> int:
        """How far the device may play on from `steps` before the weights are needed here."""
        config = self.config
        saving = [config.checkpoint_every, config.archive_every] if self.folder else []
        due = [(steps // every + 1) * every for every in (config.evaluate_every, *saving) if every]
        return 0 if self.failure else min([config.steps, *due])

    def record(
        self, state: RunnerState, metrics: Metrics, measure: Callable[[Policy], Row]
    ) -> list[Row]:
        """Take in the rounds that led to `state`, evaluate and save if due, and give their rows."""
        if not self.saved:
            self.save()
        config, before, done = self.config, self.steps, int(state.student.steps)
        history = History(*map(list, self.history))
        for each in unstack(metrics):
            self._log(history, each)
        kept = f" {self.folder.path} keeps the last good checkpoint." if self.folder else ""
        if fault := divergence.fault(self.state, state, metrics, history.logs[-1]["round"], kept):
            raise KitError(fault)
        if self._due(config.evaluate_every, before, done):
            history.logs[-1] |= measure(self.policy(state, history))
        if self.folder and self._due(config.archive_every, before, done):
            self.folder.archive(self.policy(state, history))
        self.state, self.history = state, history  # One statement: an interrupt cannot part them.
        if done // config.checkpoint_every > before // config.checkpoint_every:
            self.save()
        return history.logs[-len(metrics["round"]) :]

    def save(self) -> None:
        """Write the folder, if there is one."""
        if self.folder:
            if not self.saved:
                self.folder.describe(self.plan)
            self.folder.save(self.state, self.history, self.policy(self.state, self.history))
        self.saved = True

    def run(self) -> Run:
        """The run so far."""
        logs, levels = self.history.frames()
        folder = self.folder.path if self.folder else None
        names = self.folder.names(self.plan) if self.folder else self.plan.names
        policy = self.policy(self.state, self.history)
        return Run(self.config, logs, policy, folder, levels, self.plan.hashes(), names)

    def _log(self, history: History, metrics: Metrics) -> None:
        """Add one round's row, and some of its levels if a snapshot is due."""
        env, every, (rows, snapshots) = self.runner.env, self.config.snapshot_every, history
        trained_on = metrics.pop("trained_on", None)
        row = _row(rows, metrics)
        before, done = last_row(rows)["steps_learned"], row["steps_learned"]
        _stop_if_idle(rows, done, self.runner.patience)
        if done > before and trained_on:
            columns = level_log.described(env, trained_on)
            row |= level_log.averages(columns)
            if self._due(every, before, done) or (every and not before):
                snapshots += level_log.snapshot(env, trained_on["level"], columns, row)
        rows.append(row)

    def _due(self, every: int, before: int, done: int) -> bool:
        return every > 0 and (done >= self.config.steps or done // every > before // every)


def _row(rows: list[Row], metrics: Metrics) -> Row:
    """One round's log row. It holds no clock time, so that equal runs have equal logs."""
    for name, value in metrics.items():
        if np.ndim(value):
            raise KitError(f"The metric {name!r} has shape {np.shape(value)}. Log single numbers.")
    last, learned = last_row(rows), int(metrics["steps_learned"])
    played = int(metrics.get("steps_played", learned - last["steps_learned"]))
    return {name: float(value) for name, value in metrics.items()} | {
        "round": last["round"] + 1,
        "steps_learned": learned,
        "steps_played": last["steps_played"] + played,
    }


def _stop_if_idle(rows: list[Row], learned: int, patience: int) -> None:
    if len(rows) >= patience and rows[-patience]["steps_learned"] == learned:
        raise KitError(
            f"The student has not learned for {patience} rounds, so the run would never end. "
            "Does the curriculum's update put the new student into the state that it returns? "
            "If it waits for a buffer to fill, are there that many different levels?"
        )
