"""Runs side by side: one test for all, and a row for each group of seeds."""

import sys
from typing import Any

import pandas as pd

from ocued_kit.errors import KitError, unequal_steps
from ocued_kit.evaluation.crossplay import cross_play
from ocued_kit.evaluation.partners import Who
from ocued_kit.evaluation.population import Population
from ocued_kit.evaluation.statistics import improvement, over_seeds, require_columns, seeds_met
from ocued_kit.experiment.grouping import Runs, arms


def compare(
    runs: Runs, levels: Any = None, partner: Who | Population = "self", episodes: int = 32
) -> pd.DataFrame:
    """Evaluate runs, and give a row for each group of them that differ only in their seed.

    `runs` is a list of runs or folders, or a dict from your own labels to such lists. All play the
    same episodes. `mean` and `iqm` (the interquartile mean) are over seeds and levels.
    `worst_tenth` is the mean return on each seed's worst tenth of the levels. `improvement` is the
    chance that a seed of this row beats one of the first row on a level. Their 95% intervals,
    `*_low` and `*_high`, are over seeds, and are NaN for fewer than three. `seen` marks a row that
    trained on test levels, and `differs_in` names the settings that set it apart. If the runs
    learned from unequal steps, a note on standard error says so.
    """
    return summarise_runs(evaluate_runs(runs, levels, partner, episodes))


def evaluate_runs(
    runs: Runs, levels: Any = None, partner: Who | Population = "self", episodes: int = 32
) -> pd.DataFrame:
    """What `compare` summarises: a row for each run and level.

    The columns are `runs` (the group's label), `run` (its place in the group), `steps_learned`,
    `steps_played`, `level`, the means of `return` and `solved`, `seen` and `differs_in`.
    """
    groups = arms(runs)
    policies = {label: [run.policy for run in arm.runs] for label, arm in groups.items()}
    played = cross_play(policies, levels, {"": partner}, episodes)
    tables = []
    for (label, place), games in played.groupby(["policy", "seed"], sort=False):
        run = groups[label].runs[place]
        known = {"runs": label, "run": place, "steps_learned": run.policy.card.steps}
        known["steps_played"] = run.steps_played
        by_level = games.groupby("level", sort=False, as_index=False)
        averaged = dict.fromkeys(games.filter(["return", "solved", "self_play"]), "mean")
        means = by_level.agg(averaged | {"seen": "any"})
        means["differs_in"] = groups[label].differs_in
        tables.append(means.assign(**known)[[*known, *means]])
    return pd.concat(tables, ignore_index=True)


def summarise_runs(returns: pd.DataFrame) -> pd.DataFrame:
    """The table of `compare`, from the frame of `evaluate_runs`."""
    rows, scores = {}, by_run_and_level(returns)
    baseline = next(iter(scores.values())).to_numpy()
    met = seeds_met(returns)
    for label, group in returns.groupby("runs", sort=False):
        own = scores[label].to_numpy()
        rows[label] = {
            "seeds": len(own),
            "steps_learned": group["steps_learned"].min(),
            "steps_played": group["steps_played"].min(),
            **over_seeds(own, met),
            "solved_rate": group["solved"].mean(),
            **improvement(own, baseline, met),
            **({"gap": (group["self_play"] - group["return"]).mean()} if met else {}),
            **group.filter(["seen", "differs_in"]).max(),
        }
    if unequal := unequal_steps(zip(returns["runs"], returns["steps_learned"], strict=True)):
        print(f"These runs learned from {unequal}.", file=sys.stderr)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("runs")


def by_run_and_level(returns: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each group's returns as [run, level], from the frame of `evaluate_runs`."""
    require_columns(returns, ["runs", "run", "level", "return"], "evaluate_runs")
    groups = returns.groupby("runs", sort=False)
    scores = {label: group.pivot_table("return", "run", "level") for label, group in groups}
    if pd.concat(scores).isna().any(axis=None):
        raise KitError("The runs were not all evaluated on the same levels, so do not compare.")
    return scores
