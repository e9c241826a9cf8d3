"""95% intervals that hold the true value 95% of the time, even with three seeds.

A percentile bootstrap does not: over three seeds it gives their range, which holds the true mean
76% of the time. These intervals use Student's t, with the variance that the jackknife estimates.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

MIN_SEEDS = 3  # Two seeds say almost nothing about how far a third may fall from them.
Statistic = Callable[[np.ndarray], Any]


class Noise(NamedTuple):
    """How much one source of chance moves an estimate."""

    variance: Any
    draws: int  # How many seeds or episodes the variance was estimated from.


def jackknife(statistic: Statistic, values: np.ndarray, axis: int = 0, met: bool = False) -> Noise:
    """The noise in `statistic(values)` that comes from the seeds, which lie along `axis`.

    Each seed is left out in turn. For a mean, this gives the usual squared standard error.
    If the seeds `met` as partners, one that is left out is still in the values of all the others.
    The error is then larger, by a factor that is exact for a mean over the pairs.
    """
    seeds = values.shape[axis]
    if seeds < MIN_SEEDS:
        return Noise(np.nan, seeds)
    others = [statistic(np.delete(values, seed, axis)) for seed in range(seeds)]
    factor = 2 * (seeds - 1) / (seeds - 2) if met else 1
    return Noise(factor**2 * (seeds - 1) * np.var(others, axis=0), seeds)


def margin(*sources: Noise) -> Any:
    """Half the width of a 95% interval, for independent sources of noise. NaN if one is unknown."""
    from scipy.special import stdtrit  # The quantiles of Student's t. It is slow to import.

    if not sources or min(source.draws for source in sources) < 2:
        return np.nan
    variance = sum(source.variance for source in sources)
    doubt = sum(source.variance**2 / (source.draws - 1) for source in sources)
    freedom = np.where(doubt > 0, variance**2 / np.where(doubt > 0, doubt, 1), 1)  # Welch's rule.
    return stdtrit(freedom, 0.975) * np.sqrt(variance)


def around_chance(chance: float, *sources: Noise) -> tuple[float, float]:
    """A 95% interval for a probability. It is made on the log-odds, so it stays within 0 and 1."""
    from scipy.special import expit, logit

    half = margin(*sources)
    if np.isnan(half):
        return np.nan, np.nan
    if half > 1e-9:
        half /= chance * (1 - chance)
        return float(expit(logit(chance) - half)), float(expit(logit(chance) + half))
    # All seeds agree, as three against three do by luck in one trial of ten. Wilson's interval
    # then counts each seed of the smaller group as one toss of a coin.
    doubt = 1.96**2 / min(source.draws for source in sources)
    half = np.sqrt(doubt * chance * (1 - chance) + doubt**2 / 4)
    low, high = np.clip((chance + doubt / 2 + np.array([-half, half])) / (1 + doubt), 0, 1)
    return float(low), float(high)
