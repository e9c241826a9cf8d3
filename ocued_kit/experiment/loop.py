"""The training loop. For each chunk of rounds: fit, check, log, evaluate and save."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import jax
from tqdm.auto import tqdm

from ocued_kit.errors import KitError
from ocued_kit.experiment import divergence
from ocued_kit.experiment.config import Config
from ocued_kit.experiment.engine import Chunk, Engine
from ocued_kit.experiment.folder import Run, RunFolder
from ocued_kit.experiment.history import History, is_due, last_row
from ocued_kit.experiment.level_log import Row
from ocued_kit.experiment.monitor import monitor
from ocued_kit.models.policy import Policy
from ocued_kit.runners.runner import Runner, RunnerState

Callback = Callable[[Config, Row], object]


@dataclass
class Seed:
    """One seed's run so far. It always holds a whole round, so it can be saved at any moment."""

    folder: RunFolder
    state: RunnerState
    history: History
    failure: str | None = None  # Why it cannot go on.

    @property
    def steps(self) -> int:
        """How many steps the student has learned from."""
        return int(self.state.student.steps)

    def policy(self, state: RunnerState, history: History) -> Policy:
        """The student's policy in `state`, which the rounds in `history` led to."""
        card, played = self.folder.plan.card, last_row(history.logs)["steps_played"]
        steps = {"steps": card.steps + int(state.student.steps)}
        if card.steps_played is not None:
            steps["steps_played"] = card.steps_played + int(played)
        return Policy(card.model_copy(update=steps), jax.device_put(state.student.player.params))

    def next_stop(self, state: RunnerState) -> int:
        """The steps at which the host next needs the weights, or 0 if the run ends in `state`."""
        config, steps = self.folder.config, int(state.student.steps)
        saving = [config.checkpoint_every, config.archive_every] if self.folder.path else []
        due = [(steps // every + 1) * every for every in (config.evaluate_every, *saving) if every]
        return 0 if self.failure or steps >= config.steps else min([config.steps, *due])

    def save(self) -> None:
        """Write the logs, the policy and a checkpoint."""
        self.folder.save(self.state, self.history, self.policy(self.state, self.history))

    def run(self) -> Run:
        """The run so far, as `train` returns it."""
        own, (logs, snapshots) = self.folder, self.history.frames()
        policy = self.policy(self.state, self.history)
        return Run(own.config, logs, policy, own.path, snapshots, own.hashes, own.names)


def train_seeds(
    runner: Runner, seeds: list[Seed], callback: Callback | None, label: str | None
) -> None:
    """Play rounds until every seed has finished or failed. With a `label`, show a progress bar."""
    plan = seeds[0].folder.plan
    config, measure = plan.config, monitor(Policy(plan.card, None))

    def learned() -> int:
        return sum(min(seed.steps, config.steps) for seed in seeds)

    def record(seed: Seed, chunk: Chunk) -> list[Row]:
        """Log, evaluate and save one seed's chunk, and return its rows."""
        before, done = seed.steps, int(chunk.state.student.steps)
        history = seed.history.extended(chunk.metrics, runner, config)
        if is_due(config.evaluate_every, before, done, config):
            history.logs[-1] |= measure(seed.policy(chunk.state, history))
        if is_due(config.archive_every, before, done, config):
            seed.folder.archive(seed.policy(chunk.state, history))
        seed.state, seed.history = chunk.state, history  # At once: an interrupt cannot part them.
        if done // config.checkpoint_every > before // config.checkpoint_every:
            seed.save()
        return history.logs[-len(chunk.metrics["round"]) :]

    units = {"unit": " steps", "unit_scale": True, "mininterval": 1, "postfix": "compiling"}
    total = config.steps * len(seeds)
    with tqdm(desc=label, total=total, initial=learned(), disable=not label, **units) as bar:
        engine = Engine(runner, [seed.state for seed in seeds], config, plan.program_key)
        bar.unpause()  # Compiling happens once, so it must not count in the time that is left.
        bar.set_postfix_str("")
        with closing(engine):
            engine.start([seed.next_stop(seed.state) for seed in seeds])
            while engine.playing:
                played = list(zip(seeds, engine.finish(), strict=True))  # Fit.
                faults = [_fault(seed, chunk) for seed, chunk in played]  # Check.
                if any(faults) and engine.rounds > 1:
                    # Play the same rounds again in smaller chunks, to find the last good one.
                    engine.load([seed.state for seed in seeds])
                    engine.start([seed.next_stop(seed.state) for seed in seeds])
                    continue
                engine.speed_up(may=not callback)  # A callback may stop the run after any round.
                for seed, fault in zip(seeds, faults, strict=True):
                    seed.failure = seed.failure or fault
                engine.start([seed.next_stop(chunk.state) for seed, chunk in played])

                for seed, chunk in played:  # The device is playing the next chunk meanwhile.
                    try:
                        # Settings that cannot play one round leave the folder free for others.
                        if not seed.folder.is_begun:
                            seed.save()
                        is_over = seed.failure or not len(chunk.metrics["round"])
                        rows = [] if is_over else record(seed, chunk)
                    except KitError as error:
                        rows, seed.failure = [], str(error)
                    for row in rows:
                        if callback:
                            callback(seed.folder.config, dict(row))
                        if not math.isnan(row.get("loss", 0)) and "train_return" in row:
                            bar.set_postfix_str(f"return {row['train_return']:.3g}", refresh=False)
                    bar.update(learned() - bar.n)


def _fault(seed: Seed, chunk: Chunk) -> str | None:
    """What went wrong in the chunk, if anything did."""
    if seed.failure:
        return None
    number = last_row(seed.history.logs)["round"] + len(chunk.metrics["round"])
    return divergence.fault(seed.state, *chunk, number, seed.folder.path)
