"""`train`: settings, a run folder, evaluation and a progress bar, around `fit`."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import jax
from tqdm.auto import tqdm

from ocued_kit.envs.stacks import stack, unstack
from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import Seeds, Who
from ocued_kit.evaluation.population import Population
from ocued_kit.experiment import sweep as sweeping
from ocued_kit.experiment.background import in_background
from ocued_kit.experiment.config import Config
from ocued_kit.experiment.engine import Engine, Played, jit_init, leads, mesh_for
from ocued_kit.experiment.folder import Run, RunFolder, claim
from ocued_kit.experiment.history import History
from ocued_kit.experiment.level_log import Row
from ocued_kit.experiment.memory import within_memory
from ocued_kit.experiment.monitor import monitor
from ocued_kit.experiment.plan import Plan
from ocued_kit.experiment.recorder import Recorder
from ocued_kit.models.policy import Policy

Callback = Callable[[Config, Row], object]
LEAD = 16  # Dispatches that may be played while an earlier one is still being evaluated or saved.


class Interrupted(KeyboardInterrupt):
    """Training was stopped. `runs` are those begun so far, each as of its last whole round."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        kept = "It is saved. Run the same call again to go on."
        if not runs[-1].folder:
            kept = "It has no folder. In a notebook, sys.last_value.runs holds it for now."
        super().__init__(f"{runs[-1]} was interrupted. {kept}")

    def _render_traceback_(self) -> list[str]:
        """A notebook shows these lines in place of a traceback."""
        return [str(self)]


def train(
    preset: str | Path = "quick",
    out: str | Path | None = None,
    *,
    curriculum: str | None = None,
    seed: int | None = None,
    seeds: int | Sequence[int] | None = None,
    steps: int | None = None,
    levels: Any = None,
    partner: Seeds | Population | None = None,
    init: Who | None = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Any:
    """Train a policy and return the `Run`; with `seeds` or a sweep, a list of runs.

    Args:
        preset: A name such as `quick`, a TOML file, another run's `config.json`, or a JSON
            configuration of the original's.
        out: The run's folder; None keeps nothing. The same call again takes up the run where it
            stopped, and more `steps` extend it.
        curriculum: What chooses the levels: `dr`, `plr`, `accel`, `paired`, `sfl` and others.
        seeds: How many seeds, or which. They train together, each in a folder `seed-N` of `out`.
        steps: Environment steps to learn from, rounded up to whole rounds.
        levels: Train on these, given as to `evaluate`, and not on generated ones.
        partner: Not self-play, but beside `random`, `stay`, `scripted`, a frozen policy, a frozen
            population, or with `partner-design` flawed copies of the learner.
        init: A policy or a run to start from. Its view and network come with it.
        settings: Any other settings, such as `{"ppo.epochs": 4}`.
        sweep: Lists of values, such as `{"ppo.epochs": [1, 4]}`. Each mix of them is a run.
        callback: Called after every round with the run's config and that round's log row.

    An interrupt saves the run and is raised again, so that no later cell takes it as finished.
    """
    if not (callback is None or callable(callback)):
        raise KitError(f"callback must be a function, not {type(callback).__name__}.")
    named = {"curriculum": curriculum, "seed": seed, "steps": steps, "partner": partner}
    groups, is_sweep = sweeping.expand(
        preset, out, settings, sweep, seeds, levels=levels, init=init, **named
    )
    runs = train_groups(groups, callback, progress)
    return runs if is_sweep else runs[0]


def train_groups(
    groups: list[sweeping.Group], callback: Callback | None, progress: bool
) -> list[Run]:
    """Train runs that have all been checked, one group of seeds after another."""
    runs: list[Run] = []
    failures = []  # A run that diverges must not keep the rest of a sweep from its turn.
    for group in groups:
        sweeping.TRAINING.set(group.name)
        with within_memory(group.plan.config):
            recorders, interrupted = _train_group(group, callback, progress)
        for each in recorders:
            runs.append(each.run())
            if each.failure:
                who = f"{group.name} seed {each.config.seed}: ".lstrip()
                failures.append(f"{who if group.name or len(group.jobs) > 1 else ''}{each.failure}")
        if interrupted:
            raise Interrupted(runs)
    if failures:
        raise KitError("\n".join(failures))
    return runs


def _train_group(
    group: sweeping.Group, callback: Callback | None, progress: bool
) -> tuple[list[Recorder], bool]:
    """The recorder of each seed that began, and whether the user interrupted."""
    plan, mesh = group.plan, mesh_for(group.plan.config)
    with ExitStack() as locks:
        folders = [
            locks.enter_context(claim(path, plan, config, leads(mesh))) if path else None
            for config, path in group.jobs
        ]
        configs = [f.config if f else job[0] for f, job in zip(folders, group.jobs, strict=True)]
        plan = _padded_as_begun(plan, folders)
        recorders: dict[int, Recorder] = {}
        # Seeds that were first started with other steps anneal at another pace, so train apart.
        for anneal_steps in dict.fromkeys(config.anneal_steps for config in configs):
            runner = plan.runner(anneal_steps or plan.config.steps)
            init = jit_init(runner)
            for config, folder in zip(configs, folders, strict=True):
                if config.anneal_steps == anneal_steps:
                    start = _start(init, config, folder)
                    recorders[config.seed] = Recorder(config, plan, runner, folder, *start)
            together = [each for each in recorders.values() if each.runner is runner]
            shown = leads(mesh)
            done = _play(group, together, callback if shown else None, progress and shown)
            if not done:
                break
    return [recorders[config.seed] for config in configs if config.seed in recorders], not done


def _padded_as_begun(plan: Plan, folders: list[RunFolder | None]) -> Plan:
    """A run goes on with levels of the size that its checkpoint's buffer has."""
    size = next(filter(None, (folder.old_padding() for folder in folders if folder)), None)
    if plan.given_levels is None or size is None:
        return plan
    env, levels = plan.config.env.build(), unstack(plan.given_levels)
    return replace(plan, given_levels=stack([env.fit(level, size) for level in levels]))


def _start(init: Any, config: Config, folder: RunFolder | None) -> tuple[Any, History]:
    """The last checkpoint, which takes no compiling, or else the first state."""
    key = jax.random.key(config.seed)
    return (folder and folder.restore(init.eval_shape(key))) or (init(key), History([], []))


def _play(
    group: sweeping.Group, everyone: list[Recorder], callback: Callback | None, progress: bool
) -> bool:
    """Play rounds until every seed is finished. False if the user interrupted."""
    config = group.plan.config
    seeds = [each for each in everyone if each.steps < config.steps]
    for each in everyone:
        if each.steps >= config.steps:
            each.save()
    if not seeds:
        return True
    engine = Engine(seeds[0].runner, [each.state for each in seeds], config)

    def learned() -> int:
        return sum(min(each.steps, config.steps) for each in seeds)

    measure = monitor(Policy(group.plan.card, None))

    def record(played: Played) -> list[tuple[Config, Row]]:
        each = seeds[played.seed]
        try:
            rows = [] if each.failure else each.record(played.state, played.metrics, measure)
        except KitError as error:
            rows, each.failure = [], error
        return [(each.config, row) for row in rows]

    who = f"{len(seeds)} seeds" if len(seeds) > 1 else f"seed {seeds[0].config.seed}"
    bar = tqdm(
        desc=f"{group.name} {who}".strip(),
        total=config.steps * len(seeds),
        initial=learned(),
        unit=" steps",
        unit_scale=True,
        mininterval=1,
        postfix="compiling",
        disable=not progress,
    )
    # A callback must see every row that is saved, and processes must stop at the same round.
    lead = 0 if callback or jax.process_count() > 1 else LEAD
    dispatches = engine.dispatches(lambda seed, steps: seeds[seed].next_stop(steps), not callback)
    interrupted = False
    try:
        with closing(in_background(record, dispatches, lead)) as rows:
            for count, (own, row) in enumerate(chain.from_iterable(rows)):
                if callback:
                    callback(own, dict(row))
                if count == 0:
                    bar.unpause()  # Compiling happens once, so it must not count in the time left.
                if not math.isnan(row.get("loss", 0)) and "train_return" in row:
                    bar.set_postfix_str(f"return {row['train_return']:.3g}", refresh=False)
                bar.update(learned() - bar.n)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        bar.close()
        for each in seeds:
            if each.saved or interrupted:  # Settings that cannot play one round claim no folder.
                each.save()
    return not interrupted
