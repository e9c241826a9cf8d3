"""Write the docs' tables of results, from figures/data and from the held-out partners' ratings.

    python scripts/tables.py

Each replaces the table that follows its mark, `<!-- table: NAME -->`. The file
figures/data/experiments/NAME.csv is the `returns.csv` of experiments/NAME.toml.
"""

import json
import re
import tomllib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import pandas as pd
import scorecard
from scipy import stats

from ocued_kit.envs import kitchen
from ocued_kit.evaluation.statistics import improvement, over_seeds
from ocued_kit.experiment.config import dotted
from ocued_kit.figures.scores import SHORT
from ocued_kit.figures.tables import Tables

ROOT = Path(__file__).parents[1]
DATA = ROOT / "figures" / "data"
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if "<!-- table" in page.read_text("utf-8")]
MARKED = re.compile(r"(<!-- table: ([\w-]+) -->\n\n)(?:\|.*\n)*")
HAND_OFFS = "^(?:pass|share|handoff)"  # How the names of those kitchens begin.
STUDY = Tables(DATA)
SHIPPED = pd.read_csv(DATA / "shipped.csv").set_index(["partner", "policy", "level"])["return"]
# For each group of ablations, the run of the study `results` that it departs from.
CONTROLS = {"rooms/plr": "PLR", "rooms/accel": "ACCEL"}
Rows = dict[str, dict[str, str]]  # Cells by row and column.


def of_study(table: str, label: str, value: str = "mean_return") -> pd.DataFrame:
    """[seed, level], and empty where it was not measured."""
    rows = STUDY[table]
    rows = rows[rows["partners"] == "all"] if "partners" in rows else rows
    return rows[rows["runs"] == label].pivot_table(value, "seed", "level")


@cache
def arms(experiment: str) -> dict[str, pd.DataFrame]:
    """The returns of each arm of an experiment."""
    rows = pd.read_csv(DATA / "experiments" / f"{experiment}.csv")
    return dict(list(rows.groupby("runs", sort=False)))


def of_arm(rows: pd.DataFrame, test: str) -> pd.DataFrame:
    """[seed, level]: returns, or in the maze the percentage solved."""
    scores = 100 * rows["solved"] if rows["runs"].iloc[0].startswith("maze") else rows["return"]
    return rows.assign(score=scores)[rows["test"] == test].pivot_table("score", "run", "level")


def by_seed(rows: pd.DataFrame, test: str, value: str = "return", levels: str = "") -> pd.Series:
    """Each seed's mean over the episodes of a test, on the levels whose names begin like that."""
    rows = rows[(rows["test"] == test) & rows["level"].str.startswith(levels)]
    return rows.groupby("run")[value].mean()


def with_seeds(means: pd.Series, form: str = "**{:.0f}**") -> str:
    each = ", ".join(form.strip("*").format(mean) for mean in means)
    return form.format(means.mean()) + (f" ({each})" if len(means) > 1 else "")


def by_kitchen(returns: pd.Series) -> dict[str, str]:
    return {short: f"{returns[level]:.0f}" for level, short in SHORT.items() if level in returns}


def cell(scores: pd.DataFrame, name: str = "mean") -> str:
    return "" if scores.empty else with_interval(over_seeds(scores.to_numpy()), name)


def with_interval(figures: dict[str, float], name: str, digits: int = 0) -> str:
    value, low, high = (f"{figures[name + end]:z.{digits}f}" for end in ("", "_low", "_high"))
    return value if low == "nan" else f"{value} ({low} to {high})"


def millions(steps: pd.Series) -> str:
    return f"{steps.mean() / 1e6:.1f}M"


def in_a_set(scores: pd.DataFrame) -> dict[str, str]:
    return {
        "mean": cell(scores),
        "IQM": cell(scores, "iqm"),
        "hand-offs": cell(scores.filter(regex=HAND_OFFS)),
        "worst tenth": cell(scores, "worst_tenth"),
    }


def curricula(labels: list[str]) -> Rows:
    """In the suite. The first is the control."""
    runs, control, rows = STUDY["runs"], of_study("suite", labels[0]).to_numpy(), {}
    for label in labels:
        scores = of_study("suite", label)
        chance = with_interval(improvement(scores.to_numpy(), control), "improvement", 2)
        rows[label] = {
            "steps played": millions(runs["steps_played"][runs["runs"] == label]),
            **in_a_set(scores),
            "chance to beat DR in a kitchen": "" if label == labels[0] else chance,
        }
    return rows


def share_of_specialist(scores: pd.DataFrame) -> pd.Series:
    """For each seed in `scores`, [seed, level], over the same levels."""
    return scores.mean(axis=1) / of_study("baselines", "specialist")[scores.columns].mean(axis=None)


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
            "share of `specialist`": f"{share_of_specialist(beside).mean():.0%}",
            "beside `human-proxy`": cell(of_study("with_proxy", label)),
        }
    return rows


def counts(rows: pd.DataFrame) -> dict[str, str]:
    steps = {"steps learned from": rows["steps_learned"], "steps played": rows["steps_played"]}
    return {"seeds": str(rows["run"].nunique())} | {key: millions(x) for key, x in steps.items()}


def other_budgets() -> Rows:
    return {
        f"`{name}`": counts(rows)
        | in_a_set(of_arm(rows, "suite"))
        | {"test kitchens": cell(of_arm(rows, "test"))}
        for name, rows in arms("budgets").items()
    }


def maze() -> Rows:
    return {
        f"`{name}`": counts(rows)
        | {f"{test}, %": cell(of_arm(rows, test)) for test in ("validation", "test")}
        for name, rows in arms("maze").items()
    }


def teachers() -> Rows:
    """By kind of kitchen. A gain is over the frozen teacher."""
    runs, rows = arms("teachers"), {}
    for name, own in runs.items():
        suite = of_arm(own, "suite")
        kinds = suite.columns.map(kind_of)
        onions = suite.loc[:, kinds == "onions"].mean(axis=1)
        rows[f"`{name}`"] = {
            "mean": cell(suite),
            "gain": over_frozen(runs, name, "suite"),
            "no hand-off": cell(suite.loc[:, kinds == "none"]),
            "other hand-offs": cell(suite.loc[:, kinds == "other"]),
            "onion hand-offs, by seed": ", ".join(f"{mean:.0f}" for mean in onions),
        }
    return rows


@cache
def kind_of(name: str) -> str:
    facts = kitchen.analyse(kitchen.load_level(name))
    return "onions" if facts.must_pass[0] else "other" if facts.needs_handoff else "none"


def gain(scores: pd.DataFrame, control: pd.DataFrame) -> str:
    """The difference of two means, with Welch's interval over seeds. Both are [seed, level]."""
    means = scores.mean(axis=1), control.mean(axis=1)
    low, high = stats.ttest_ind(*means, equal_var=False).confidence_interval()
    return f"{means[0].mean() - means[1].mean():+z.0f} ({low:z.0f} to {high:z.0f})"


def over_frozen(runs: dict[str, pd.DataFrame], name: str, test: str) -> str:
    """The gain of an arm over its frozen twin, if it has one."""
    frozen = runs.get(f"{name}, frozen")
    return "" if frozen is None else gain(of_arm(runs[name], test), of_arm(frozen, test))


def maze_teachers() -> Rows:
    runs, rows = arms("teachers-maze"), {}
    for name, own in runs.items():
        rows[f"`{name}`"] = {}
        for test in ("validation", "test"):
            rows[f"`{name}`"][f"{test}, %"] = cell(of_arm(own, test))
            rows[f"`{name}`"][f"gain in {test}"] = over_frozen(runs, name, test)
    return rows


def ablations() -> Rows:
    """In the suite. What stands before the plus sign in an arm's name is its control."""
    file, rows = tomllib.loads((ROOT / "experiments/ablations.toml").read_text()), {}
    for name, own in arms("ablations").items():
        changes, scores = dotted(file["arms"][name]), of_arm(own, "suite")
        del changes["curriculum"]
        control = of_study("suite", CONTROLS[name.partition("+")[0]])
        rows[f"`{name}`"] = {
            "change": ", ".join(f"`{key}={value}`" for key, value in changes.items()),
            "mean": cell(scores),
            "gain": gain(scores, control),
            "gain in hand-offs": gain(*(x.filter(regex=HAND_OFFS) for x in (scores, control))),
        }
    return rows


def shipped(partners: list[str]) -> Rows:
    pairs = dict.fromkeys(SHIPPED[partners].index.droplevel("level"))
    means = {f"`{policy}` beside `{other}`": SHIPPED[other][policy] for other, policy in pairs}
    if is_test := partners == ["held-out"]:
        for name in STUDY["baselines"]["runs"].unique():
            means[f"`{name}` beside `held-out`"] = of_study("baselines", name).mean()
    rows = {}
    for label, returns in means.items():
        row = by_kitchen(returns) | {"mean": f"**{returns.mean():.0f}**"}
        if is_test:
            row["share of `specialist`"] = f"{share_of_specialist(returns.to_frame().T).mean():.0%}"
        rows[label.replace("beside `self`", "with itself")] = row
    return rows


def by_test_kitchen(alone: list[pd.DataFrame], beside: list[pd.DataFrame]) -> Rows:
    """Each list has the returns and the shares solved, as [seed, level]."""
    shares = with_seeds(share_of_specialist(beside[0]), "{:.0%}")
    tests = [("Self-play", *alone, ""), ("Beside `held-out`", *beside, shares)]
    return {
        label: by_kitchen(returns.mean())
        | {"mean": with_seeds(returns.mean(axis=1)), "solved": f"{solved.mean(axis=None):.0%}"}
        | {"share of `specialist`": share}
        for label, returns, solved, share in tests
    }


def challenge() -> Rows:
    alone, beside = (
        [of_study(table, "challenge", value) for value in ("mean_return", "solved_rate")]
        for table in ("self_play", "with_partners")
    )
    return by_test_kitchen(alone, beside)


def challenge_5x5() -> Rows:
    (own,) = arms("challenge-5x5").values()
    own = own[own["level"].isin(["cramped_room", "coord_ring", "forced_coord"])]
    alone, beside = (
        [own[own["test"] == test].pivot_table(x, "run", "level") for x in ("return", "solved")]
        for test in ("self-play", "held-out")
    )
    return by_test_kitchen(alone, beside)


def speed() -> Rows:
    rates = STUDY["speed"].pivot_table("steps_per_second", "envs", ["library", "view"]) / 1e6
    ours, theirs = rates["ocued-kit"], rates["JaxMARL", "grid"]
    rows = {
        "`grid` view": ours["grid"].map("{:.2f}".format),
        "JaxMARL, the same view": theirs.map("{:.2f}".format),
        "**times JaxMARL**": (ours["grid"] / theirs).map("**{:.1f}**".format),
        **{f"`{view}` view": ours[view].map("{:.2f}".format) for view in ("local", "route")},
    }
    return {label: row.rename("{:,}".format).to_dict() for label, row in rows.items()}


def challenge_elsewhere() -> Rows:
    own = arms("challenge")["challenge"]
    places = {
        f"The suite's 100 `{x}` kitchens": ("suite", x) for x in ("solo", "narrow", "handoff")
    }
    places["All 300"] = "suite", ""
    places["The test kitchens, turned and mirrored"] = "turned", ""
    places["The validation kitchens"] = "validation", ""
    return {
        label: {
            "self-play": with_seeds(by_seed(own, test, "return", levels), "{:.0f}"),
            "solved": f"{by_seed(own, test, 'solved', levels).mean():.1%}",
        }
        for label, (test, levels) in places.items()
    }


def beside_the_first(experiment: str, tests: dict[str, str]) -> Rows:
    """A gain is over the first arm, in the suite. `tests` has a heading for each other test."""
    runs, rows = arms(experiment), {}
    first, *_ = runs.values()
    for name, own in runs.items():
        suite = of_arm(own, "suite")
        rows[name] = {
            "the suite": cell(suite),
            "gain": "" if own is first else gain(suite, of_arm(first, "suite")),
            "hand-offs": cell(suite.filter(regex=HAND_OFFS)),
        } | {heading: cell(of_arm(own, test)) for test, heading in tests.items()}
    return rows


def people() -> Rows:
    scores = {name: of_arm(own, "human-proxy") for name, own in arms("people").items()}
    scores |= {f"`{x}`": SHIPPED["human-proxy"][x].to_frame().T for x in ("chef-detour", "chef")}
    return {
        name: by_kitchen(own.mean()) | {"mean (by seed)": with_seeds(own.mean(axis=1))}
        for name, own in scores.items()
    }


def clones(forms: dict[str, str]) -> Rows:
    """The columns that `forms` names, for each player that has any of them."""
    rows = pd.read_csv(DATA / "clones.csv", index_col="who").rename(columns=SHORT)[[*forms]]
    return {
        who: {column: "" if pd.isna(x) else forms[column].format(x) for column, x in row.items()}
        for who, row in rows.dropna(how="all").iterrows()
    }


def scores_and_regret() -> Rows:
    means = pd.read_csv(DATA / "scores.csv").groupby(["score", "levels"], sort=False).mean()
    rows = {}
    for score, own in means.groupby("score", sort=False):
        own, is_score = own.droplevel("score"), own["correlation"].notna().all()
        row = {
            f"`{levels}`": f"{x.regret:.{2 if levels == 'maze' else 0}f}, {x.solvable:.0%}"
            for levels, x in own.iterrows()
        }
        ranks = ", ".join(f"{x:z.2f}" for x in own["correlation"].dropna())
        rows[f"`{score}`" if is_score else score] = row | {"rank correlation, in each": ranks}
    return rows


def friend_or_foe() -> Rows:
    """In the generator's kitchens. The chefs of one seed share their parts, so gains are paired."""
    rows = pd.read_csv(DATA / "friend_or_foe.csv").query("kitchens == 'fresh kitchens'")
    returns = rows.pivot_table("return", "seed", ["chef", "role"], sort=False)
    return {
        f"`{chef}`": {f"beside a {role}": cell(returns[chef][[role]]) for role in returns[chef]}
        | {"mean": cell(returns[chef])}
        | {"`judging` gains": "" if chef == "judging" else cell(returns["judging"] - returns[chef])}
        for chef in rows["chef"].unique()
    }


def held_out() -> Rows:
    """The ratings in each kitchen's `population.json`."""
    ratings = []
    for level in SHORT:
        file = ROOT / "ocued_kit/shipped/held-out" / level / "population.json"
        record = json.loads(file.read_text())
        record["specialist_meta"]["skill"] = "specialist"
        ratings += [x | {"level": level} for key, x in record.items() if key.endswith("_meta")]
    groups = pd.DataFrame(ratings).groupby(["skill", "level"])["self_play"]
    rows = {f"`{skill}`": groups.mean()[skill] for skill in ("low", "mid", "high")}
    rows |= {"the worst `high`": groups.min()["high"], "`specialist`": groups.mean()["specialist"]}
    return {label: by_kitchen(returns) for label, returns in rows.items()}


TABLES: dict[str, Callable[[], Rows]] = {
    "rooms": partial(curricula, ["DR", "PLR", "Robust PLR", "ACCEL", "SFL"]),
    "paper": partial(curricula, ["DR, paper", "ACCEL, paper", "PAIRED, paper"]),
    "test-kitchens": test_kitchens,
    "other-budgets": other_budgets,
    "maze": maze,
    "teachers": teachers,
    "teachers-maze": maze_teachers,
    "ablations": ablations,
    "shipped-with-strangers": partial(shipped, ["held-out"]),
    "shipped": partial(shipped, ["self", "stay"]),
    "challenge": challenge,
    "challenge-elsewhere": challenge_elsewhere,
    "challenge-5x5": challenge_5x5,
    "challenge-parts": partial(
        beside_the_first,
        "challenge-parts",
        {"self-play": "test kitchens", "held-out": "beside `held-out`"},
    ),
    "people": people,
    "clones": partial(
        clones,
        dict.fromkeys([*SHORT.values(), "generated"], "{:.0f}")
        | dict.fromkeys(["stay", "stalled"], "{:.0%}"),
    ),
    "log-loss": partial(clones, dict.fromkeys(["train", "test"], "{:.2f}")),
    "scores-and-regret": scores_and_regret,
    "learners": partial(beside_the_first, "learners", {"test": "test kitchens"}),
    "delays": partial(beside_the_first, "delays", {"test": "test kitchens"}),
    "friend-or-foe": friend_or_foe,
    "held-out": held_out,
    "scorecard": scorecard.table,
    "speed": speed,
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
