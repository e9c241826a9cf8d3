"""Set each level score against true regret, for a student who has learned from random levels.

    python scripts/scores_and_regret.py runs/results/dr/seed-0 runs/maze/maze-dr/seed-0

A score comes from one round, as in training. Regret is the mean of other rounds, so that the two
share no luck.
"""

import sys

import jax
import pandas as pd
import ungated  # noqa: F401  It registers that score.

import ocued_kit as ok
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners import SCORES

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
    chef, walker = map(ok.load_run, sys.argv[1:])
    tables = {
        "rooms": measure(chef, {}),
        "paper": measure(chef, {"env.generator": "paper"}),
        "maze": measure(walker, {"env.walls": 60}),
    }
    print(pd.concat(tables, axis=1).round(2).to_string())
