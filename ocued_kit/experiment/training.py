"""`train`: the loop around a curriculum, with its logs, checkpoints and progress bar."""

import math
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
from ocued_kit.experiment.config import Config, dotted
from ocued_kit.experiment.folder import Row, Run, RunFolder, check_free, claim, log_frame
from ocued_kit.experiment.monitor import monitor
from ocued_kit.experiment.plan import Plan, make_plan
from ocued_kit.models.policy import Policy
from ocued_kit.runners.runner import RunnerState

MAX_IDLE_ROUNDS = 200  # A curriculum may play for a while without learning, as to fill a buffer.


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
        preset: `quick`, `local`, a TOML file, or another run's `config.json`.
        out: The run's folder; None keeps nothing. The same call again takes up the run where it
            stopped, and more `steps` extend it.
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
    def compiled(fade_steps: int) -> tuple[Any, Any]:
        runner = plan.runner(fade_steps)
        return jax.jit(runner.init), jax.jit(runner.update)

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
    plan: Plan, config: Config, folder: RunFolder | None, init: Any, update: Any, progress: bool
) -> Run:
    def policy_of(state: RunnerState) -> Policy:
        card = plan.card.model_copy(update={"steps": int(state.student.steps)})
        return Policy(card, state.student.player.params)

    def save() -> None:
        if folder:
            folder.save(state, rows, policy_of(state))

    state = init(jax.random.key(config.seed))
    state, rows = (folder and folder.restore(state)) or (state, [])
    jax.eval_shape(update, state)  # A slip in a user's curriculum shows before the folder is used.
    if folder:
        folder.describe(plan)
    save()
    measure, done = monitor(policy_of(state)), int(state.student.steps)
    first_round = len(rows) + 1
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
            row = _row(rows, following, metrics)
            _stop_if_diverged(row, following, folder)
            _stop_if_idle([*rows[-MAX_IDLE_ROUNDS:], row])
            before, done = done, row["steps_learned"]
            if config.evaluate_every and (
                done >= config.steps or _passed(before, done, config.evaluate_every)
            ):
                row |= measure(policy_of(following))
            state, rows = following, [*rows, row]  # One statement: an interrupt cannot part them.
            if _passed(before, done, config.checkpoint_every):
                save()
            if len(rows) == first_round:
                bar.unpause()  # Compiling happens once, so it must not count in the time left.
            bar.set_postfix_str(f"return {row.get('train_return', math.nan):.3g}", refresh=False)
            bar.update(min(done, config.steps) - before)
    except KeyboardInterrupt:
        if "ipykernel" not in sys.modules:
            raise
        print(f"Interrupted after {int(state.student.steps):,} steps.", file=sys.stderr)
    finally:
        bar.close()
        save()
    return Run(config, log_frame(rows), policy_of(state), folder.path if folder else None)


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


def _stop_if_idle(rows: list[Row]) -> None:
    if len(rows) > MAX_IDLE_ROUNDS and rows[0]["steps_learned"] == rows[-1]["steps_learned"]:
        raise KitError(
            f"The student has not learned for {MAX_IDLE_ROUNDS} rounds, so the run would never "
            "end. Does the curriculum's update put the new student into the state that it returns?"
        )


def _stop_if_diverged(row: Row, state: RunnerState, folder: RunFolder | None) -> None:
    weights = jax.tree.leaves(state.student.player.params)
    if not all(np.isfinite(values).all() for values in [row.get("loss", 0.0), *weights]):
        kept = f" {folder.path} keeps the last good checkpoint." if folder else ""
        raise KitError(
            f"The loss turned NaN or infinite in round {row['round']}, so training stopped.{kept} "
            "Try a lower ppo.learning_rate or reward.scale."
        )
