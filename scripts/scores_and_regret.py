"""Set each level score against true regret, for students who have learned from random levels.

    python scripts/scores_and_regret.py runs/results/dr runs/maze/maze-dr

It writes figures/data/scores.csv, with rows for each seed in those folders. A score comes from one
round, as in training. Regret is the mean of other rounds, so that the two share no luck.
"""

import sys
from pathlib import Path

import jax
import pandas as pd
import ungated  # noqa: F401  It registers that score.

import ocued_kit as ok
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners import SCORES
from ocued_kit.storage.places import run_folders

FILE = Path(__file__).parents[1] / "figures/data/scores.csv"
LEVELS, ROUNDS = 1024, 4
NAMES = ["max-mc", "positive-advantage", "absolute-advantage", "mna", "negative-return"]
NAMES += ["ungated", "relative-advantage", "hard-but-possible", "oracle-regret"]


def measure(run: ok.Run, settings: dict[str, object]) -> pd.DataFrame:
    """A row for each score: its rank correlation with regret, and what its top tenth is like."""
    plan = make_plan(run.folder / "config.json", {"init": run.policy} | settings)
    runner = plan.runner(run.config.steps)
    student = runner.new_student(jax.random.key(0)).replace(steps=run.config.steps)
    levels = runner.new_levels(jax.random.key(1), LEVELS)

    @jax.jit
    def scored(key: jax.Array) -> dict[str, jax.Array]:
        trial = runner.trial(student, runner.play(key, levels, runner.seats(student, LEVELS)))
        return {name: SCORES[name](trial) for name in NAMES}

    scores, *others = (pd.DataFrame(scored(jax.random.key(2 + n))) for n in range(1 + ROUNDS))
    facts = pd.DataFrame(jax.vmap(runner.env.describe)(levels))[["solvable"]]
    facts["regret"] = sum(other["oracle-regret"] for other in others) / ROUNDS
    rows = {
        name: facts.loc[scores[name].nlargest(LEVELS // 10).index].mean().to_dict()
        | {"correlation": scores[name].corr(facts["regret"], "spearman")}
        for name in NAMES
    }
    return pd.DataFrame({"all levels": facts.mean().to_dict()} | rows).T


if __name__ == "__main__":
    chefs, walkers = (run_folders(Path(folder)) for folder in sys.argv[1:])
    places = {
        "rooms": (chefs, {}),
        "paper": (chefs, {"env.generator": "paper"}),
        "maze": (walkers, {"env.walls": 60}),
    }
    tables = {
        (place, run.config.seed): measure(run, settings)
        for place, (folders, settings) in places.items()
        for run in map(ok.load_run, folders)
    }
    pd.concat(tables, names=["levels", "seed", "score"]).round(3).to_csv(FILE)
