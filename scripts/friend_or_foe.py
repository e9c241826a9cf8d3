"""Run all of lab 3 with five seeds, for the table in docs/labs.md.

    python scripts/friend_or_foe.py

It keeps its runs in `runs`, so a repeat resumes them, and writes figures/data/friend_or_foe.csv.
"""

from pathlib import Path

import matplotlib
import nbformat
import pandas as pd

ROOT = Path(__file__).parents[1]


def means(seed: int) -> pd.DataFrame:
    """Each chef's mean return, and how often the judge is right at step 100."""
    cells = nbformat.read(ROOT / "notebooks/labs/3_friend_or_foe.ipynb", as_version=4).cells
    before, after = "\n".join(x.source for x in cells if x.cell_type == "code").split("SEED = 0")
    lab: dict = {}
    exec(f"{before}SEED = {seed}{after}", lab)
    keys = ["kitchens", "chef", "role"]
    rows = lab["returns"].groupby(keys, sort=False)[["return"]].mean()
    rows["right"] = lab["judging"].query("step == 100").groupby(keys)["right"].mean()
    return rows.reset_index().assign(seed=seed).round(3)


if __name__ == "__main__":
    matplotlib.use("agg")
    pd.concat(map(means, range(5))).to_csv(ROOT / "figures/data/friend_or_foe.csv", index=False)
