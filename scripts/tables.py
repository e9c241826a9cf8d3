"""Write the docs' tables of returns, from figures/data.

    python scripts/tables.py

Each replaces the table that follows its mark, `<!-- table: NAME -->`.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from curriculum_study import ABLATIONS, FRESH

from ocued_kit.evaluation.statistics import improvement, over_seeds
from ocued_kit.figures import study
from ocued_kit.figures.scores import SHORT
from ocued_kit.figures.tables import Tables

ROOT = Path(__file__).parents[1]
DATA = ROOT / "figures" / "data"
PAGES = [ROOT / "docs" / "results.md", ROOT / "docs" / "curricula.md"]
MARKED = re.compile(r"(<!-- table: ([\w-]+) -->\n\n)(?:\|.*\n)*")
HAND_OFFS = "^(?:pass|share|handoff)"  # How the names of those kitchens begin.
STUDY = Tables(DATA)
Rows = dict[str, dict[str, str]]  # Cells by row and column.


def of_study(table: str, label: str, value: str = "mean_return") -> pd.DataFrame:
    """[seed, level], and empty where it was not measured."""
    rows = STUDY[table]
    rows = rows[rows["partners"] == "all"] if "partners" in rows else rows
    return rows[rows["runs"] == label].pivot_table(value, "seed", "level")


def read_other(name: str) -> pd.DataFrame:
    """The returns of one of curriculum_study.py's runs."""
    return pd.read_csv(DATA / "curricula" / f"{name.replace('/', '_')}.csv")


def of_other(name: str, levels: str) -> pd.DataFrame:
    """[seed, level]: returns, or in the maze the percentage solved."""
    rows = read_other(name)
    scores = 100 * rows["solved"] if name.startswith("maze") else rows["return"]
    return rows.assign(score=scores)[rows["levels"] == levels].pivot_table("score", "run", "level")


def cell(scores: pd.DataFrame, name: str = "mean") -> str:
    return "" if scores.empty else with_interval(over_seeds(scores.to_numpy()), name)


def with_interval(figures: dict[str, float], name: str, digits: int = 0) -> str:
    value, low, high = (f"{figures[name + end]:.{digits}f}" for end in ("", "_low", "_high"))
    return value if low == "nan" else f"{value} ({low} to {high})"


def millions(steps: pd.Series) -> str:
    return f"{steps.mean() / 1e6:.1f}M"


def validation(scores: pd.DataFrame) -> dict[str, str]:
    return {
        "mean": cell(scores),
        "IQM": cell(scores, "iqm"),
        "hand-offs": cell(scores.filter(regex=HAND_OFFS)),
        "worst tenth": cell(scores, "worst_tenth"),
    }


def curricula(labels: list[str]) -> Rows:
    """On the validation kitchens. The first is the control."""
    runs, control, rows = STUDY["runs"], of_study("validation", labels[0]).to_numpy(), {}
    for label in labels:
        scores = of_study("validation", label)
        chance = with_interval(improvement(scores.to_numpy(), control), "improvement", 2)
        rows[label] = {
            "steps played": millions(runs["steps_played"][runs["runs"] == label]),
            **validation(scores),
            "chance to beat DR in a kitchen": "" if label == labels[0] else chance,
        }
    return rows


def share_of_specialist(mean: float) -> str:
    return f"{mean / of_study('baselines', 'specialist').mean(axis=None):.0%}"


def test_kitchens() -> Rows:
    rows = {}
    for label, runs in STUDY["runs"].groupby("runs", sort=False):
        alone, beside = of_study("self_play", label), of_study("with_partners", label)
        rows[label] = {
            "view": runs["view"].iloc[0],
            "seeds": str(len(runs)),
            "self-play": cell(alone),
            "in `forced_coord`": f"{alone['forced_coord'].mean():.0f}",
            "solved": f"{of_study('self_play', label, 'solved_rate').mean(axis=None):.0%}",
            "beside `held-out`": cell(beside),
            "share of `specialist`": share_of_specialist(beside.mean(axis=None)),
            "beside `human-proxy`": cell(of_study("with_proxy", label)),
        }
    return rows


def counts(name: str) -> dict[str, str]:
    rows = read_other(name)
    steps = {"steps learned from": rows["steps_learned"], "steps played": rows["steps_played"]}
    return {"seeds": str(rows["run"].nunique())} | {key: millions(x) for key, x in steps.items()}


def fresh() -> Rows:
    return {f"`{name}`": counts(name) | validation(of_other(name, "suite")) for name in FRESH}


def other_budgets() -> Rows:
    names = ["quick", "dr-longer", "parallel-plr", "parallel-accel"]
    return {
        f"`{name}`": counts(name)
        | validation(of_other(name, "validation"))
        | {"test kitchens": cell(of_other(name, "test"))}
        for name in [*(f"rooms/{each}" for each in names), "paper/dr-longer"]
    }


def maze() -> Rows:
    return {
        f"`{name}`": counts(name)
        | {f"{levels}, %": cell(of_other(name, levels)) for levels in ("validation", "test")}
        for name in ["maze/dr", "maze/dr-longer", "maze/robust-plr", "maze/accel"]
    }


def ablations() -> Rows:
    labels = {f"rooms/{name}": label for label, name in study.ON_ROOMS.items()}
    labels |= {f"paper/{name}": label for label, name in study.ON_PAPER.items()}
    rows = {}
    for name, changes in ABLATIONS.items():
        base, scores = name.partition("+")[0], of_other(name, "validation")
        own = (
            of_study("validation", labels[base]) if base in labels else of_other(base, "validation")
        )
        rows[f"`{name}`"] = {
            "change": ", ".join(f"`{key}={value}`" for key, value in changes.items()),
            "five seeds without it": "{:.0f} to {:.0f}".format(
                *own.mean(axis=1).agg(["min", "max"])
            ),
            "with it": cell(scores),
            "its hand-offs": cell(scores.filter(regex=HAND_OFFS)),
        }
    return rows


def shipped(partners: list[str]) -> Rows:
    played = pd.read_csv(DATA / "shipped.csv").set_index(["partner", "policy", "level"])["return"]
    pairs = dict.fromkeys(played[partners].index.droplevel("level"))
    means = {f"`{policy}` beside `{partner}`": played[partner][policy] for partner, policy in pairs}
    if is_test := partners == ["held-out"]:
        for name in STUDY["baselines"]["runs"].unique():
            means[f"`{name}` beside `held-out`"] = of_study("baselines", name).mean()
    return {
        label.replace("beside `self`", "with itself"): (
            {short: f"{returns[level]:.0f}" for level, short in SHORT.items()}
            | {"mean": f"**{returns.mean():.0f}**"}
            | ({"share of `specialist`": share_of_specialist(returns.mean())} if is_test else {})
        )
        for label, returns in means.items()
    }


TABLES: dict[str, Callable[[], Rows]] = {
    "rooms": partial(curricula, [*study.ON_ROOMS]),
    "paper": partial(curricula, [*study.ON_PAPER]),
    "fresh": fresh,
    "test-kitchens": test_kitchens,
    "other-budgets": other_budgets,
    "maze": maze,
    "ablations": ablations,
    "shipped-with-strangers": partial(shipped, ["held-out"]),
    "shipped": partial(shipped, ["self", "stay"]),
}


def markdown(rows: Rows) -> str:
    columns = ["", *next(iter(rows.values()))]
    lines = [columns, ["---"] * len(columns), *([key, *row.values()] for key, row in rows.items())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def filled(page: str) -> str:
    return MARKED.sub(lambda found: found[1] + markdown(TABLES[found[2]]()), page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text("utf-8")), "utf-8")
