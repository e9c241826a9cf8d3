"""Making a population: self-play runs, and from each one a poor, a middling and a good chef."""

import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ocued_kit.arguments import as_path, whole
from ocued_kit.envs.contract import Environment
from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import play_matches
from ocued_kit.evaluation.levels import named_levels
from ocued_kit.evaluation.matches import MAX_SEED, SPECIALIST, Match
from ocued_kit.evaluation.partners import SELF
from ocued_kit.evaluation.population import (
    MAX_MEMBERS,
    SKILLS,
    Member,
    Meta,
    Population,
)
from ocued_kit.experiment.folder import ARCHIVE, Run, stray_file
from ocued_kit.experiment.given import arguments, given
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.training import train
from ocued_kit.models.policy import POPULATION_FILE, Policy, load_policy, run_folders

TRAINING = "training"  # The folder of the runs, inside the population's.
MAX_SEEDS = MAX_MEMBERS // len(SKILLS)
FIRST_SEED = 1000  # Of partners to train with. Held-out ones and learners count from 0.
STAGES = 160  # To choose from in each run, unless `archive_every` is set.
CHOOSING, RATING = 16, 128  # Episodes for each stage of a run, and for each stage that is chosen.


def make_population(
    out: str | Path,
    level: Any = None,
    *,
    preset: str | Path | None = None,
    seeds: int = 8,
    seed: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    held_out: bool = False,
    progress: bool = True,
) -> Population:
    """Train `seeds` self-play runs and one more for the specialist, and write their folder.

    Args:
        out: The population's folder. The same call again takes up the runs where they stopped.
        level: The one level to train on, as a value, a name, a file or a text. With None, the
            runs train on generated levels, and their stages are chosen on validation levels.
        preset: By default `specialist`, or without a level `quick`.
        seed: The first run's. By default 1000, or 0 with `held_out`, so that the partners to
            train with are never those to test with.
        held_out: Mark the members as for testing only, so that no run can train with them.
    """
    out, preset = as_path("out", out), preset or ("quick" if level is None else SPECIALIST)
    seeds = whole("seeds", seeds, 1, MAX_SEEDS)
    if not (out / TRAINING).is_dir() and (stray := stray_file(out)):
        raise KitError(f"{out} holds {stray} and no {TRAINING} folder to go on. Use a new folder.")
    first = (0 if held_out else FIRST_SEED) if seed is None else whole("seed", seed, 0, MAX_SEED)
    begun = run_folders(out / TRAINING)
    if begun and out / TRAINING / f"seed-{first}" not in begun:
        raise KitError(f"{out} was begun with another --seed or --held-out. Use a new folder.")
    changes = given(settings) | arguments(steps=steps)
    config = make_plan(preset, changes).config
    if config.partner != SELF or config.levels:
        raise KitError("A population needs partner=self, and no levels among its settings.")
    changes |= given({"archive_every": config.archive_every or max(config.steps // STAGES, 1)})
    env = config.env.build()
    home = {} if level is None else _home(env, level)

    runs = train(
        preset,
        out / TRAINING,
        seeds=range(first, first + seeds + 1),
        levels=home or None,
        settings=changes,
        progress=progress,
    )
    *stages, last = (_stages(run, home or "validation", held_out, progress) for run in runs)
    members = {f"seed-{m.meta.seed}-{skill}": m for run in stages for skill, m in run.items()}
    texts = {name: env.write_level(level) for name, level in home.items()}
    population = Population(members, last["high"], texts)
    population.save(out)
    return population


def folder_for_each(out: Path, levels: Any, preset: str | None) -> dict[Path, Any]:
    """Where the population of each level goes: `out` for one, and its folders for several."""
    if not levels:
        return {out: None}
    env = make_plan(preset or SPECIALIST, {}).config.env.build()
    homes = [_home(env, {name: level}) for name, level in named_levels(env, levels).items()]
    if len(homes) == 1:
        return {out: homes[0]}
    if (out / POPULATION_FILE).exists() or (out / TRAINING).exists():
        raise KitError(f"{out} holds the population of a single level. Use a new folder.")
    folders = {out / re.sub(r"[^\w-]", "_", next(iter(home))): home for home in homes}
    if len(folders) < len(homes):
        raise KitError("Two of these levels would share a folder. Give them other names.")
    return folders


def choose(returns: np.ndarray) -> dict[str, int]:
    """The best stage, and up to it those whose returns are nearest to each skill's share."""
    best = int(returns.argmax())
    gaps = {skill: returns[: best + 1] - share * returns[best] for skill, share in SKILLS.items()}
    return {skill: int(np.abs(gap).argmin()) for skill, gap in gaps.items()}


def _home(env: Environment, level: Any) -> dict[str, Any]:
    home = named_levels(env, level)
    if len(home) > 1:
        raise KitError(f"A population is for one level, and that is {len(home)}.")
    ((name, only),) = home.items()
    if not env.describe(only).get("solvable", True):
        raise KitError(f"{name} cannot be solved, so no chef could become skilled in it.")
    return home


def _stages(run: Run, levels: Any, held_out: bool, progress: bool) -> dict[str, Member]:
    """Those chosen are rated on new episodes, because the best of many scores flatters."""
    assert run.folder
    files = sorted((run.folder / ARCHIVE).glob("*.safetensors"))
    policies = [load_policy(file).compact() for file in files]
    if not policies:
        raise KitError(f"{run.folder / ARCHIVE} has lost its policies. Use a new folder.")
    chosen = {s: policies[i] for s, i in choose(_returns(policies, levels, CHOOSING, 0)).items()}
    ratings = _returns(list(chosen.values()), levels, RATING, 1).round(1).tolist()
    if progress:
        shown = ", ".join(f"{skill} {r:g}" for skill, r in zip(chosen, ratings, strict=True))
        print(f"seed {run.config.seed}: {shown}", file=sys.stderr)
    if not any(ratings):
        advice = "Try more steps, in a new folder."
        print(f"seed {run.config.seed} never earned anything. {advice}", file=sys.stderr)
    return {
        skill: Member(
            Policy(policy.card.model_copy(update={"held_out": held_out}), policy.params),
            Meta(seed=run.config.seed, skill=skill, self_play=rating),
        )
        for (skill, policy), rating in zip(chosen.items(), ratings, strict=True)
    }


def _returns(policies: list[Policy], levels: Any, episodes: int, seed: int) -> np.ndarray:
    """Each one's mean return with itself. `episodes` are shared out among the levels."""
    first = Match.arrange(policies[0], levels, SELF, seed)
    arranged = [replace(first, player=policy.player) for policy in policies]
    played = play_matches(arranged, max(episodes // len(first.levels), 1), seed)
    return np.array([frame["return"].mean() for frame in played])
