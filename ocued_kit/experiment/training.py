"""`train`: settings, a run folder, evaluation and a progress bar, around `fit`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any

import jax

from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import Seeds, Who
from ocued_kit.evaluation.population import Population
from ocued_kit.experiment import sweep as sweeping
from ocued_kit.experiment.compiling import program
from ocued_kit.experiment.engine import jit_init, mesh_for, trace_play
from ocued_kit.experiment.folder import Run, RunFolder, padded_as_begun
from ocued_kit.experiment.history import History
from ocued_kit.experiment.loop import Callback, Seed, train_seeds
from ocued_kit.experiment.memory import within_memory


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
    named: Any = {"curriculum": curriculum, "seed": seed, "steps": steps, "partner": partner}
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
        begun: list[Seed] = []
        # Seeds that were first started with other steps anneal at another pace, so train apart.
        for _, together in groupby(group.jobs, lambda folder: folder.config.anneal_steps):
            try:
                with within_memory(group.plan.config):
                    _train_together(group.name, list(together), begun, callback, progress)
            except KeyboardInterrupt:
                if runs or begun:
                    raise Interrupted(runs + [seed.run() for seed in begun]) from None
                raise
        for seed in begun:
            runs.append(seed.run())
            who = f"{group.name} seed {seed.folder.config.seed}: ".lstrip()
            if seed.failure:
                failures.append(f"{who if group.name or len(begun) > 1 else ''}{seed.failure}")
    if failures:
        raise KitError("\n".join(failures))
    return runs


def trace(group: sweeping.Group) -> None:
    """Trace a group's rounds, so that a mistake in them shows now. Training takes up this trace."""
    runner, key = group.plan.runner(group.plan.config.steps), group.plan.program_key
    state = program(jit_init, runner, key, jax.random.key(0))[1].out_info
    # The engine loads states from the host, where no type is weak.
    state = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), state)
    trace_play(runner, [state] * len(group.jobs), None, key)


def _train_together(
    name: str,
    folders: list[RunFolder],
    begun: list[Seed],
    callback: Callback | None,
    progress: bool,
) -> None:
    """Lock the folders, take up their runs, and train them. The seeds are added to `begun`."""
    config = folders[0].config
    leads = mesh_for(config) is None or jax.process_index() == 0  # Only one process writes.
    with ExitStack() as locks:
        for folder in folders:
            locks.enter_context(folder.locked(leads))
        plan = padded_as_begun(folders)
        runner = plan.runner(config.anneal_steps or config.steps)
        init, traced = program(jit_init, runner, plan.program_key, jax.random.key(0))
        seeds = []
        for folder in folders:
            start = folder.restore(traced.out_info)  # That takes no compiling.
            start = start or (init(jax.random.key(folder.config.seed)), History([], []))
            seeds.append(Seed(folder, *start))
        begun += seeds
        left = [seed for seed in seeds if seed.steps < config.steps]
        who = f"{len(left)} seeds" if len(left) != 1 else f"seed {left[0].folder.config.seed}"
        label, is_interrupted = f"{name} {who}".strip() if progress and leads else None, False
        try:
            if left:
                train_seeds(runner, left, callback if leads else None, label)
        except KeyboardInterrupt:
            is_interrupted = True
            raise
        finally:
            for seed in seeds:
                if seed.folder.is_begun or is_interrupted or seed.steps >= config.steps:
                    seed.save()
