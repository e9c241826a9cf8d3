"""Making a population: self-play runs, and from each one a poor, a middling and a good chef."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ocued_kit.arguments import as_path, whole
from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import tournament
from ocued_kit.evaluation.levels import named_levels
from ocued_kit.evaluation.partners import SELF, SPECIALIST
from ocued_kit.evaluation.population import MAX_MEMBERS, Member, Meta, Population
from ocued_kit.experiment.folder import ARCHIVE, Run, stray_file
from ocued_kit.experiment.given import arguments, given
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.training import train
from ocued_kit.models.policy import Policy, load_policy
from ocued_kit.storage.places import POPULATION_FILE, run_folders

TRAINING = "training"  # The folder of the runs, inside the population's.
SKILLS = {"low": 0.2, "mid": 0.5, "high": 1.0}  # Each one's share of its run's best return.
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
    folder, count = out / TRAINING, whole("seeds", seeds, 1, MAX_MEMBERS // len(SKILLS)) + 1
    first = (0 if held_out else FIRST_SEED) if seed is None else whole("seed", seed, 0)
    if not folder.is_dir() and (stray := stray_file(out)):
        raise KitError(f"{out} holds {stray} and no {TRAINING} folder to go on. Use a new folder.")
    if (begun := run_folders(folder)) and folder / f"seed-{first}" not in begun:
        raise KitError(f"{out} was begun with another --seed or --held-out. Use a new folder.")
    changes = given(settings) | arguments(steps=steps)
    config = make_plan(preset, changes).config
    if config.partner != SELF or config.levels:
        raise KitError("A population needs partner=self, and no levels among its settings.")
    changes |= given({"archive_every": config.archive_every or max(config.steps // STAGES, 1)})
    env, numbers = config.env.build(), range(first, first + count)
    home = None if level is None else _solvable(env, level)
    if home and len(home) > 1:
        raise KitError(f"A population is for one level, and that is {len(home)}.")

    runs = train(preset, folder, seeds=numbers, levels=home, settings=changes, progress=progress)
    *stages, last = (_stages(run, home or "validation", held_out, progress) for run in runs)
    members = {f"seed-{m.meta.seed}-{skill}": m for run in stages for skill, m in run.items()}
    texts = {name: env.write_level(level) for name, level in (home or {}).items()}
    population = Population(members, last["high"], texts)
    population.save(out)
    return population


def folder_for_each(out: Path, levels: Any, preset: str | None) -> dict[Path, Any]:
    """Where the population of each level goes: `out` for one, and its folders for several."""
    homes = levels and _solvable(make_plan(preset or SPECIALIST, {}).config.env.build(), levels)
    if not homes or len(homes) == 1:
        return {out: homes or None}
    if (out / POPULATION_FILE).exists() or (out / TRAINING).exists():
        raise KitError(f"{out} holds the population of a single level. Use a new folder.")
    folders = {out / re.sub(r"[^\w-]", "_", name): {name: level} for name, level in homes.items()}
    if len(folders) < len(homes):
        raise KitError("Two of these levels would share a folder. Give them other names.")
    return folders


def choose(returns: np.ndarray) -> dict[str, int]:
    """The best stage, and up to it those whose returns are nearest to each skill's share."""
    so_far = returns[: returns.argmax() + 1]
    return {skill: int(abs(so_far - part * so_far[-1]).argmin()) for skill, part in SKILLS.items()}


def _solvable(env: Any, levels: Any) -> dict[str, Any]:
    """The levels by name, after checking that each can be solved."""
    for name, level in (named := named_levels(env, levels)).items():
        if not env.describe(level).get("solvable", True):
            raise KitError(f"{name} cannot be solved, so no chef could become skilled in it.")
    return named


def _stages(run: Run, levels: Any, held_out: bool, progress: bool) -> dict[str, Member]:
    """Choose a member of each skill from the policies that a run kept in its archive."""
    archive, named = Path(run.folder or "", ARCHIVE), named_levels(run.policy.env, levels)
    if not (kept := [load_policy(x).compact() for x in sorted(archive.glob("*.safetensors"))]):
        raise KitError(f"{archive} has lost its policies. Use a new folder.")

    def returns(policies: list[Policy], episodes: int, seed: int) -> np.ndarray:
        played = tournament({"": policies}, named, {"": SELF}, max(episodes // len(named), 1), seed)
        return played.groupby("seed")["return"].mean().to_numpy()

    chosen = [kept[stage] for stage in choose(returns(kept, CHOOSING, 0)).values()]
    # The best of many scores is too high by luck, so the chosen ones are rated on new episodes.
    ratings, members = returns(chosen, RATING, 1).round(1).tolist(), {}
    for skill, policy, rating in zip(SKILLS, chosen, ratings, strict=True):
        marked = Policy(policy.card.model_copy(update={"held_out": held_out}), policy.params)
        members[skill] = Member(marked, Meta(seed=run.config.seed, skill=skill, self_play=rating))
    if progress or not any(ratings):
        shown = ", ".join(f"{skill} {member.meta.self_play:g}" for skill, member in members.items())
        failed = "It never earned anything. Try more steps, in a new folder."
        print(f"seed {run.config.seed}: {shown if any(ratings) else failed}", file=sys.stderr)
    return members
