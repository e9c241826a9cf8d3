"""Means with honest intervals: 95% percentile intervals from a seeded bootstrap."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

RESAMPLES = 2000


def summarise(episodes: pd.DataFrame) -> pd.DataFrame:
    """A row for each level in a frame from `evaluate`, and a last row, `mean`, over the levels.

    `low` and `high` show how far the mean would move if this policy played these levels again.
    They say nothing about another training seed; `compare` does.
    """
    rng = np.random.default_rng(0)
    rows, draws = [], []
    for name, games in episodes.groupby("level", sort=False):
        by_seat = [seat["return"].to_numpy() for _, seat in games.groupby("seat", sort=False)]
        means = [resample(rng, returns).mean(1) for returns in by_seat]
        draws.append(np.average(means, axis=0, weights=[len(returns) for returns in by_seat]))
        mean, solved = games["return"].mean(), games["solved"].mean()
        rows.append((name, mean, *interval(draws[-1]), solved, len(games)))
    _, returns, _, _, rates, _ = zip(*rows, strict=True)
    overall = interval(np.mean(draws, axis=0))
    rows.append(("mean", np.mean(returns), *overall, np.mean(rates), len(episodes)))
    columns = ["level", "mean_return", "low", "high", "solved_rate", "episodes"]
    return pd.DataFrame(rows, columns=columns).set_index("level")


def over_seeds(scores: np.ndarray) -> dict[str, float]:
    """The mean and the interquartile mean of `scores`, [seed, level], with intervals over seeds."""
    draws = resample(np.random.default_rng(0), scores)
    summary: dict[str, float] = {}
    for name, statistic in (("mean", np.mean), ("iqm", interquartile_mean)):
        low, high = interval([float(statistic(draw)) for draw in draws])
        summary |= {name: float(statistic(scores)), f"{name}_low": low, f"{name}_high": high}
    return summary


def over_both_seeds(totals: pd.DataFrame, episodes: pd.DataFrame) -> tuple[float, float]:
    """An interval for a mean return, from sums and counts, [policy's seed, partner's seed]."""
    rng, shape = np.random.default_rng(0), totals.shape
    rows, columns = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) for n in shape)
    total, count = ((rows @ x.to_numpy() * columns).sum(1) for x in (totals, episodes))
    return interval(total[count > 0] / count[count > 0]) if max(shape) > 1 else (np.nan, np.nan)


def interquartile_mean(values: np.ndarray) -> float:
    """The mean without the lowest and the highest quarter."""
    ordered = np.sort(values, axis=None)
    quarter = len(ordered) // 4
    return float(ordered[quarter : len(ordered) - quarter].mean())


def resample(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """[resample, ...]: the rows of `values` drawn again. One row shows no spread, so gives NaN."""
    draws = values[rng.integers(len(values), size=(RESAMPLES, len(values)))]
    return draws if len(values) > 1 else np.full(draws.shape, np.nan)


def interval(draws: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """The middle 95% of `draws`."""
    low, high = np.percentile(draws, [2.5, 97.5])
    return float(low), float(high)
