"""Runs side by side: one test for all, and a row for each group of seeds."""

import sys
from typing import Any

import ocued_kit.lazy_pandas as pd
from ocued_kit.errors import KitError, unequal_steps
from ocued_kit.evaluation.crossplay import tournament
from ocued_kit.evaluation.statistics import (
    improvement,
    of_best,
    over_seeds,
    require_columns,
    seeds_met,
)
from ocued_kit.experiment.grouping import Runs, differences, grouped


def compare(
    runs: Runs, levels: Any = None, partner: Any = "self", episodes: int = 32
) -> "pd.DataFrame":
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
    runs: Runs, levels: Any = None, partner: Any = "self", episodes: int = 32
) -> "pd.DataFrame":
    """What `compare` summarises: a row for each run and level.

    The columns are `runs` (the group's label), `run` (its place in the group), `steps_learned`,
    `steps_played`, `level`, `seen`, `differs_in`, and means of the columns of `cross_play`:
    `return`, `solved`, `stalled` and, where it is known, `best`.
    """
    groups, tables = grouped(runs), []
    apart = dict(zip(groups, differences([own[0] for own in groups.values()]), strict=True))
    policies = {label: [run.policy for run in own] for label, own in groups.items()}
    played = tournament(policies, levels, {"": partner}, episodes)
    averaged = played.filter(["return", "solved", "stalled", "best", "self_play"])
    how = dict.fromkeys(averaged, "mean") | {"seen": "any"}
    for (label, place), games in played.groupby(["policy", "seed"], sort=False):
        run, means = groups[label][place], games.groupby("level", sort=False).agg(how).reset_index()
        steps = {"steps_learned": run.policy.card.steps, "steps_played": run.steps_played}
        known = pd.DataFrame({"runs": label, "run": place} | steps, means.index)
        tables.append(known.join(means).assign(differs_in=", ".join(apart[label])))
    return pd.concat(tables, ignore_index=True)


def summarise_runs(returns: "pd.DataFrame") -> "pd.DataFrame":
    """The table of `compare`, from the frame of `evaluate_runs`."""
    rows, scores, met = {}, by_run_and_level(returns), seeds_met(returns)
    for label, group in returns.groupby("runs", sort=False):
        rows[label] = {
            "seeds": len(scores[label]),
            **{steps: group[steps].min() for steps in ("steps_learned", "steps_played")},
            **over_seeds(scores[label], met),
            "solved_rate": group["solved"].mean(),
            **group.filter(["stalled"]).mean(),
            **({"of_best": of_best(group)} if "best" in group else {}),
            **improvement(scores[label], next(iter(scores.values())), met),
            **({"gap": (group["self_play"] - group["return"]).mean()} if met else {}),
            **group.filter(["seen", "differs_in"]).max(),
        }
    if unequal := unequal_steps(zip(returns["runs"], returns["steps_learned"], strict=True)):
        print(f"These runs learned from {unequal}.", file=sys.stderr)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("runs")


def by_run_and_level(returns: "pd.DataFrame") -> dict[str, Any]:
    """Each group's returns as an array, [run, level], from the frame of `evaluate_runs`."""
    require_columns(returns, ["runs", "run", "level", "return"], "evaluate_runs")
    scores = returns.pivot_table("return", ["runs", "run"], "level")
    if scores.isna().any(axis=None):
        raise KitError("The runs were not all evaluated on the same levels, so do not compare.")
    return {label: scores.loc[label].to_numpy() for label in returns["runs"].unique()}
