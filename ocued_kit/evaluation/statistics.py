"""From episodes to tables of returns, and the statistics of Agarwal et al. (2021)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import ocued_kit.lazy_pandas as pd
from ocued_kit.errors import KitError, unknown
from ocued_kit.evaluation.intervals import Noise, around_chance, jackknife, margin
from ocued_kit.evaluation.partners import SPECIALIST


def summarise(episodes: "pd.DataFrame") -> "pd.DataFrame":
    """A row for each level in a frame from `evaluate`, and a last row, `mean`, over the levels.

    `low` and `high` are a 95% interval. For one policy it is over episodes, and says nothing about
    another training seed. If the frame holds several seeds, it is over those, and needs three.
    `seen` marks a test level that was played by a policy which trained on test levels.
    """
    require_columns(episodes, ["level", "seat", "return", "solved"], "evaluate")
    if "policy" in episodes and episodes["policy"].nunique() > 1:
        raise KitError("This frame holds several policies. Pick one, or use ok.cross_play_table.")
    by_level = episodes.groupby("level", sort=False)
    parts = [*by_level, (_mean_label(episodes["level"]), episodes)]
    return pd.DataFrame([{"level": name} | _row(games) for name, games in parts]).set_index("level")


def _row(games: "pd.DataFrame") -> dict[str, Any]:
    """The means of some games, in which each level weighs the same."""
    mean, solved = games.groupby("level")[["return", "solved"]].mean().mean()
    if "seed" in games and games["seed"].nunique() > 1:
        by_seed = games.groupby(["seed", "level"])["return"].mean().groupby("seed").mean()
        half = margin(jackknife(np.mean, by_seed.to_numpy(), met=seeds_met(games)))
    else:  # Each level and seat has a fixed number of episodes, so only luck within them counts.
        cells = games.groupby(["level", "seat"], sort=False)["return"].agg(["sem", "size"])
        shares = cells["size"] / cells["size"].groupby("level").transform("sum")
        errors = cells["sem"] * shares / games["level"].nunique()
        half = margin(*map(Noise, errors**2, cells["size"]))
    return _columns(games, mean, half, solved_rate=solved, episodes=len(games))


def seeds_met(games: "pd.DataFrame") -> bool:
    """Whether the partner in these games was `seeds`."""
    return "self_play" in games and games["self_play"].notna().all()


def _columns(games: "pd.DataFrame", mean: float, half: float, **others: Any) -> dict[str, Any]:
    """One row of a table: a mean in its interval, `others`, and what only some frames have."""
    row = {"mean_return": mean, "low": mean - half, "high": mean + half} | others
    if seeds_met(games):
        alone = games["self_play"].mean()
        row |= {"self_play": alone, "gap": alone - games["return"].mean()}
    return row | ({"seen": bool(games["seen"].any())} if "seen" in games else {})


def seed_matrix(played: "pd.DataFrame") -> "pd.DataFrame":
    """Each seed's mean return beside each other seed, with self-play on the diagonal."""
    games = played.dropna(subset="self_play").astype({"partner_seed": int})
    alone = games.assign(**{"partner_seed": games["seed"], "return": games["self_play"]})
    return pd.concat([games, alone]).pivot_table("return", ["policy", "seed"], "partner_seed")


def cross_play_table(played: "pd.DataFrame", by: str = "level") -> "pd.DataFrame":
    """A row for each policy, partner and value of the column `by`, and one for their `mean`.

    `by` is most often `level`, `group` or `skill`. `low` and `high` are a 95% interval over the
    seeds of the policy and of the population. They are NaN unless each side has one seed or at
    least three, and one side has three. `of_specialist` is there if `specialist` played, and
    `of_best` if the partners' best responses are known. `stalled` is the share of games that did.
    Then come the policy's share of each piece of work, and `seen`, which is as in `summarise`.
    Beside the partner `seeds`, `self_play` is the return with itself, and `gap` is its lead.
    """
    require_columns(played, ["policy", "partner", "seed", "seat", "return", "solved"], "cross_play")
    if not isinstance(by, str) or by not in played:
        raise unknown("column", str(by), played.columns)
    rows, mean = {}, _mean_label(played[by])
    for (policy, partner), games in played.groupby(["policy", "partner"], sort=False):
        for value, part in [*games.groupby(by, sort=False), (mean, games)]:
            rows[policy, partner, value] = _summary(part)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["policy", "partner", by])
    if best := {key[1:]: rows[key]["mean_return"] for key in rows if key[0].lower() == SPECIALIST}:
        theirs = [best.get(key[1:]) or np.nan for key in rows]
        table.insert(3, "of_specialist", table["mean_return"] / theirs)
    return table


def _summary(games: "pd.DataFrame") -> dict[str, Any]:
    """The means of some games, with an interval over the seeds of the policy and its partners."""
    partner_seed = games.get("partner_seed", pd.Series(0, games.index)).fillna(0)
    pairs = games["return"].groupby([games["seed"], partner_seed])
    sums = np.stack([x.unstack(fill_value=0) for x in (pairs.sum(), pairs.size())], axis=-1)
    sides = [axis for axis in (0, 1) if sums.shape[axis] > 1]  # A single seed is taken as given.
    if met := seeds_met(games):  # Then both sides are the same seeds.
        sides = [0]
    half = margin(*(jackknife(lambda x: np.divide(*x.sum((0, 1))), sums, n, met) for n in sides))
    work = games[games["seat"] != "both"].filter(regex="^(own|their)_").sum()
    own = {key.removeprefix("own_"): work[key] for key in work.index if key.startswith("own_")}
    shares = {name: done / (done + work[f"their_{name}"] or np.nan) for name, done in own.items()}
    mean, solved = games["return"].mean(), games["solved"].mean()
    rates = {"of_best": of_best(games)} if "best" in games else {}
    rates |= {"solved_rate": solved, **games.filter(["stalled"]).mean()}
    return _columns(games, mean, half, **rates, **shares)


def of_best(games: "pd.DataFrame") -> float:
    """The games' returns over their best responses'. NaN if any is unknown, or if all are 0."""
    return games["return"].sum() / (games["best"].sum(skipna=False) or np.nan)


def _mean_label(names: Iterable[str]) -> str:
    """`mean`, in as many brackets as it takes to differ from all of `names`."""
    label, taken = "mean", set(names)
    while label in taken:
        label = f"({label})"
    return label


def require_columns(frame: Any, columns: Sequence[str], source: str) -> None:
    """Refuse anything but a frame with rows, and with these columns."""
    if not isinstance(frame, pd.DataFrame) or frame.empty or set(columns) - set(frame):
        raise KitError(f"Give a frame from ok.{source}, with the columns {', '.join(columns)}.")


def over_seeds(scores: np.ndarray, met: bool = False) -> dict[str, float]:
    """The mean, IQM and worst tenth of `scores`, [seed, level], with intervals over seeds."""
    statistics: Any = {"mean": np.mean, "iqm": interquartile_mean, "worst_tenth": worst_tenth}
    halves = {name: margin(jackknife(f, scores, met=met)) for name, f in statistics.items()}
    # With few seeds the middle half may come from just two, which can lie close together by luck.
    halves["iqm"] = np.maximum(halves["iqm"], halves["mean"])
    summary: dict[str, float] = {}
    for name, half in halves.items():
        value = float(statistics[name](scores))
        summary |= {name: value, f"{name}_low": value - half, f"{name}_high": value + half}
    return summary


def improvement(scores: np.ndarray, baseline: np.ndarray, met: bool = False) -> dict[str, float]:
    """The probability of improvement (Agarwal et al., 2021), with an interval over both's seeds.

    It is the chance that a seed of `scores` beats a seed of `baseline` on a level, both
    [seed, level]. A tie counts as half.
    """
    wins = (1 + np.sign(scores[:, None] - baseline)).mean(-1) / 2  # [seed, baseline's seed]
    low, high = around_chance(wins.mean(), *(jackknife(np.mean, wins, n, met) for n in (0, 1)))
    return {"improvement": wins.mean(), "improvement_low": low, "improvement_high": high}


def worst_means(returns: ArrayLike) -> np.ndarray:
    """[..., n]: the mean of the n + 1 lowest of `returns`, [..., level]. This is the CVaR."""
    ordered = np.sort(returns)
    return ordered.cumsum(-1) / np.arange(1, ordered.shape[-1] + 1)


def worst_tenth(returns: ArrayLike) -> float:
    """The mean on the worst tenth of the levels, rounded up. Each seed has its own worst."""
    means = worst_means(returns)
    return float(means[..., math.ceil(means.shape[-1] / 10) - 1].mean())


def shares_above(returns: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """[..., threshold]: the share of `returns`, [..., level], above each. A performance profile."""
    return (np.asarray(returns)[..., None] > np.asarray(thresholds)).mean(-2)


def interquartile_mean(values: np.ndarray) -> float:
    """The mean without the lowest and the highest quarter."""
    ordered = np.sort(values, axis=None)
    quarter = len(ordered) // 4
    return float(ordered[quarter : len(ordered) - quarter].mean())
