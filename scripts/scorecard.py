"""Test chefs beside all the strangers, for the scorecard in docs/partners.md.

    python scripts/scorecard.py LABEL=POLICY...

A policy may be a folder of seeds. Its rows in figures/data/scorecard.csv are replaced: one for each
seed, partner and kitchen, or kind of kitchen in the suite.
"""

import sys
from pathlib import Path

import pandas as pd

import ocued_kit as ok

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
    return played.groupby(KEYS, sort=False, dropna=False).agg(**means).round(3).reset_index()


if __name__ == "__main__":
    for label, policy in (argument.split("=") for argument in sys.argv[1:]):
        new = scorecard(label, policy).round({"return": 1, "error": 1})
        old = pd.read_csv(FILE) if FILE.exists() else new
        pd.concat([old[old["policy"] != label], new]).to_csv(FILE, index=False)
