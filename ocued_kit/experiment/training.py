"""`train`: the loop around a curriculum, with its logs, checkpoints and progress bar."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm.auto import tqdm

from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import Who
from ocued_kit.experiment import level_log
from ocued_kit.experiment.config import Config, dotted
from ocued_kit.experiment.folder import (
    History,
    Run,
    RunFolder,
    check_free,
    claim,
    log_frame,
    snapshot_frame,
)
from ocued_kit.experiment.level_log import Row
from ocued_kit.experiment.monitor import monitor
from ocued_kit.experiment.plan import Plan, make_plan
from ocued_kit.models.policy import Policy
from ocued_kit.runners.runner import Runner, RunnerState


def train(
    preset: str | Path = "quick",
    out: str | Path | None = None,
    *,
    curriculum: str | None = None,
    seed: int | None = None,
    seeds: int | Sequence[int] | None = None,
    steps: int | None = None,
    levels: Any = None,
    partner: Who | None = None,
    init: Who | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Any:
    """Train a policy and return the `Run`; with `seeds`, a list of runs.

    Args:
        preset: `quick`, `local`, `maze`, a TOML file, or another run's `config.json`.
        out: The run's folder; None keeps nothing. The same call again takes up the run where it
            stopped, and more `steps` extend it.
        curriculum: What chooses the levels: `dr`, `plr`, `accel`, `paired`, `sfl` and others.
        seeds: How many seeds, or which. Each gets a folder `seed-N` inside `out`.
        steps: Environment steps to learn from, rounded up to whole rounds.
        levels: Train on these, given as to `evaluate`, and not on generated ones.
        partner: Train beside `random`, `stay`, `scripted` or a frozen policy, not in self-play.
        init: A policy to start from. Its view and network come with it.
        settings: Any other settings, such as `{"ppo.epochs": 4}`.

    An interrupt saves the run. In a notebook `train` then returns it; elsewhere it raises again.
    """
    named: dict[str, Any] = {"curriculum": curriculum, "seed": seed, "steps": steps}
    named |= {"levels": levels, "partner": partner, "init": init}
    changes = dotted(settings or {}) | {key: v for key, v in named.items() if v is not None}
    plan = make_plan(preset, changes)
    jobs = _jobs(plan, None if out is None else Path(out).expanduser(), seeds, "seed" in changes)

    @cache  # Seeds share one compilation.
    def compiled(fade_steps: int) -> tuple[Runner, Any, Any]:
        runner = plan.runner(fade_steps)
        return runner, jax.jit(runner.init), jax.jit(runner.update)

    runs = []
    for config, path in jobs:
        with nullcontext() if path is None else claim(path, plan, config) as folder:
            config = folder.config if folder else config
            runs.append(_train(plan, config, folder, *compiled(config.fade_steps), progress))
        if not runs[-1].finished:
            break
    return runs[0] if seeds is None else runs


def _jobs(
    plan: Plan, out: Path | None, seeds: int | Sequence[int] | None, has_seed: bool
) -> list[tuple[Config, Path | None]]:
    """Each seed's config and folder. All are checked before the first one trains."""
    config = plan.config
    if seeds is None:
        jobs = [(config, out)]
    else:
        numbers = list(range(seeds) if isinstance(seeds, int) else seeds)
        if has_seed or not numbers or len(set(numbers)) < len(numbers):
            raise KitError("Give either seed or seeds, and as seeds a count or different numbers.")
        configs = [Config.checked(config.model_dump() | {"seed": number}) for number in numbers]
        jobs = [(config, out and out / f"seed-{config.seed}") for config in configs]
    return [(check_free(path, plan, config), path) for config, path in jobs]


def _train(
    plan: Plan,
    config: Config,
    folder: RunFolder | None,
    runner: Runner,
    init: Any,
    update: Any,
    progress: bool,
) -> Run:
    def policy_of(state: RunnerState) -> Policy:
        card = plan.card.model_copy(update={"steps": int(state.student.steps)})
        return Policy(card, state.student.player.params)

    def save() -> None:
        if folder:
            folder.save(state, history, policy_of(state))

    def due(before: int, after: int, every: int) -> bool:
        return after >= config.steps or _passed(before, after, every)

    state = init(jax.random.key(config.seed))
    state, history = (folder and folder.restore(state)) or (state, History([], []))
    jax.eval_shape(update, state)  # A slip in a user's curriculum shows before the folder is used.
    if folder:
        folder.describe(plan)
    save()
    measure, done = monitor(policy_of(state)), int(state.student.steps)
    first_round = len(history.logs) + 1
    bar = tqdm(
        desc=f"seed {config.seed}",
        total=max(config.steps, done),
        initial=done,
        unit=" steps",
        unit_scale=True,
        mininterval=1,
        postfix="compiling",
        disable=not progress,
    )
    try:
        while done < config.steps:
            following, metrics = update(state)
            trained_on, (rows, snapshots) = metrics.pop("trained_on", None), history
            row = _row(rows, following, metrics)
            before, done = done, row["steps_learned"]
            _stop_if_idle(rows, done, runner.patience)
            if done > before:
                _stop_if_diverged(row, following, folder)
            _stop_if_unranked(row)
            if done > before and trained_on:
                table = level_log.described(runner.env, trained_on)
                row |= level_log.averages(table)
                if config.snapshot_every and (
                    not before or due(before, done, config.snapshot_every)
                ):
                    taken = level_log.snapshot(runner.env, trained_on["level"], table, row)
                    snapshots = snapshots + taken
            if config.evaluate_every and due(before, done, config.evaluate_every):
                row |= measure(policy_of(following))
            # One statement: an interrupt cannot part them.
            state, history = following, History([*rows, row], snapshots)
            if _passed(before, done, config.checkpoint_every):
                save()
            if len(history.logs) == first_round:
                bar.unpause()  # Compiling happens once, so it must not count in the time left.
            if done > before and "train_return" in row:
                bar.set_postfix_str(f"return {row['train_return']:.3g}", refresh=False)
            bar.update(min(done, config.steps) - before)
    except KeyboardInterrupt:
        if "ipykernel" not in sys.modules:
            raise
        print(f"Interrupted after {int(state.student.steps):,} steps.", file=sys.stderr)
    finally:
        bar.close()
        save()
    logs, levels = log_frame(history.logs), snapshot_frame(history.snapshots)
    return Run(config, logs, policy_of(state), folder.path if folder else None, levels)


def _passed(before: int, after: int, every: int) -> bool:
    return after // every > before // every


def _row(rows: list[Row], state: RunnerState, metrics: Mapping[str, Any]) -> Row:
    """One round's log row. It holds no clock time, so that equal runs have equal logs."""
    for name, value in metrics.items():
        if np.ndim(value):
            raise KitError(f"The metric {name!r} has shape {np.shape(value)}. Log single numbers.")
    last = rows[-1] if rows else {"steps_learned": 0, "steps_played": 0}
    learned = int(state.student.steps)
    played = int(metrics.get("steps_played", learned - last["steps_learned"]))
    return {name: float(value) for name, value in metrics.items()} | {
        "round": len(rows) + 1,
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


def _stop_if_unranked(row: Row) -> None:
    """No score compares with NaN, so one in a buffer would keep every later level out."""
    if row.get("buffer_levels") and np.isnan(row.get("buffer_score", 0.0)):
        raise KitError(
            f"A level's score (plr.score) was NaN in round {row['round']}, so training stopped. "
            "If it divides by a return or a value, which can be 0, add a small constant to that."
        )


def _stop_if_diverged(row: Row, state: RunnerState, folder: RunFolder | None) -> None:
    weights = jax.tree.leaves(state.student.player.params)
    if not all(np.isfinite(values).all() for values in [row.get("loss", 0.0), *weights]):
        kept = f" {folder.path} keeps the last good checkpoint." if folder else ""
        raise KitError(
            f"The loss turned NaN or infinite in round {row['round']}, so training stopped.{kept} "
            "Try a lower ppo.learning_rate or reward.scale."
        )
