"""Test chefs beside all the strangers, for the scorecard in docs/partners.md.

    python scripts/scorecard.py LABEL=POLICY...

A policy may be a folder of seeds. The label is a shipped run. Its rows in
figures/data/scorecard.csv are replaced: one for each seed, partner and kitchen, or kind of
kitchen in the suite.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.evaluation.population import population_files
from ocued_kit.evaluation.statistics import of_best

FILE = Path(__file__).parents[1] / "figures/data/scorecard.csv"
POPULATIONS = ["held-out", "held-out-rules", "held-out-habits"]
# These solve 99% of the validation kitchens or more with themselves.
COMPETENT = ["self", "scripted", "chef-detour", "chef-plr", "chef-accel", "chef", "challenge"]
TESTS = [("test", POPULATIONS, 8), ("test", [*COMPETENT, "human-proxy"], 16)]
TESTS += [("suite", COMPETENT, 1)]
KEYS = ["policy", "seed", "partner", "member", "skill", "group"]


def scorecard(label: str, policy: str) -> pd.DataFrame:
    played = pd.concat(ok.cross_play({label: policy}, *test) for test in TESTS)
    means = {"return": ("return", "mean"), "stalled": ("stalled", "mean")}
    means |= {"games": ("return", "size"), "error": ("return", "sem")}
    rows = played.groupby(KEYS, sort=False, dropna=False).agg(**means).reset_index()
    return rows.round({"return": 1, "stalled": 3, "error": 1})


def best_responses() -> pd.Series:
    """By population, member and kitchen: the mean over both seats."""
    found = {}
    for name in POPULATIONS:
        for population in map(ok.load_population, population_files(name)):
            for member, each in population.members.items():
                found |= {(name, member, level): np.mean(x) for level, x in each.meta.best.items()}
    return pd.Series(found, name="best")


def marks(rows: pd.DataFrame) -> dict[str, float]:
    """One seed's figures."""
    strangers, is_test = (
        rows["partner"].isin(POPULATIONS),
        rows["group"].isin(kitchen.test_levels()),
    )
    familiar, cooks = rows["partner"].isin(COMPETENT), rows[rows["skill"] == "cook"]
    held_out = rows[rows["partner"] == "held-out"].pivot_table("return", "group", "skill")
    specialist = pd.read_csv(FILE.with_name("baselines.csv")).query("runs == 'specialist'")
    specialist = specialist.groupby("partners")["mean_return"].mean()
    by_player = [games for _, games in rows[~is_test].groupby("partner")]
    by_partner = rows[is_test].groupby("partner")["return"]

    def stalled(games: pd.DataFrame) -> float:
        return 100 * np.average(games["stalled"], weights=games["games"])

    return {
        "Stalls beside competent players in the test kitchens, %": stalled(
            rows[familiar & is_test]
        ),
        "The same in the suite, %": stalled(rows[~is_test]),
        "The same beside the worst of those players, %": max(map(stalled, by_player)),
        "Stalls beside `held-out`, %": stalled(rows[rows["partner"] == "held-out"]),
        "Stalls beside the rule followers who can cook, %": stalled(cooks),
        "Return beside them": cooks["return"].mean(),
        "The same, for the worst follower and kitchen": cooks["return"].min(),
        "`of_best` beside all three populations, %": 100 * of_best(rows[strangers]),
        "Return beside `held-out`": held_out.mean(axis=None),
        "The same, as % of `specialist`": 100 * held_out.mean(axis=None) / specialist["all"],
        "The same beside its skilled third": 100 * held_out["high"].mean() / specialist["high"],
        "Return beside `held-out` in `forced_coord`": held_out.loc["forced_coord"].mean(),
        "Return beside `held-out-habits`": by_partner.mean()["held-out-habits"],
        "Return beside `human-proxy`": by_partner.mean()["human-proxy"],
        "Self-play in the worst test kitchen": by_partner.min()["self"],
    }


def table() -> dict[str, dict[str, str]]:
    """Cells by row and column. Where a shipped run is one of the seeds, it is in bold."""
    rows = pd.read_csv(FILE).join(best_responses(), on=["partner", "member", "group"])
    cells: dict[str, dict[str, str]] = {}
    for label, own in rows.groupby("policy"):
        seeds = pd.DataFrame({seed: marks(games) for seed, games in own.groupby("seed")})
        shipped = ok.load_run(label).config.seed if seeds.shape[1] > 1 else None
        for name, values in seeds.iterrows():
            texts = values.map(("{:.1f}" if values.max() < 10 else "{:.0f}").format)
            shown = (f"**{text}**" if seed == shipped else text for seed, text in texts.items())
            cells.setdefault(name, {})[f"`{label}`"] = ", ".join(shown)
    return cells


if __name__ == "__main__":
    for label, policy in (argument.split("=") for argument in sys.argv[1:]):
        new = scorecard(label, policy)
        old = pd.read_csv(FILE) if FILE.exists() else new
        pd.concat([old[old["policy"] != label], new]).to_csv(FILE, index=False)
