"""The checks of notebook 6."""

import numpy as np

from ocued_course.checks import checked, compiles


@checked
def variation(score):
    x = np.array([[100, 0, 0, 0, 20], [120, 60, 0, 0, 0], [80, 20, 0, 0, 0]], float)
    bonus = np.array([[90, 12, 0, 0, 24], [105, 50, 3, 0, 9], [70, 25, 0, 0, 6]], float)
    by_level = "Give one number for each level. The episodes are on axis 0."
    try:
        found = np.asarray(score(x.copy(), bonus.copy()), float)
    except (ValueError, TypeError) as error:
        raise AssertionError(f"It fails: {error} {by_level}") from error
    assert found.shape == (5,), by_level
    assert np.isfinite(found).all(), "A score is infinite or NaN. Use c, or you divide by 0."

    def formula(variance, mean):
        return (variance + 1) / (mean + 3) ** 2

    variance, mean = (x + bonus).var(0), (x + bonus).mean(0)
    mistakes = {
        "This is the paper's score, p (1 - p).": (x >= 40).var(0),
        "This uses only the returns. Add the shaped reward.": formula(x.var(0), x.mean(0)),
        "This uses only the shaped reward. Add the returns.": formula(bonus.var(0), bonus.mean(0)),
        "This adds two variances. Add the tables first.": formula(x.var(0) + bonus.var(0), mean),
        "This uses the standard deviation. Use the variance.": formula(variance**0.5, mean),
        "This mixes all levels. Give `var` an axis.": formula((x + bonus).var(), mean),
        "This mixes all levels. Give `mean` an axis.": formula(variance, mean.mean()),
        "Square the denominator.": (variance + 1) / (mean + 3),
        "Add c to the mean before you square it.": (variance + 1) / (mean**2 + 3),
        "Add d to the variance.": variance / (mean + 3) ** 2,
        "c and d are swapped.": (variance + 3) / (mean + 1) ** 2,
    }
    for message, values in mistakes.items():
        assert not np.allclose(found, values, atol=0.001), message
    # A variance may divide by the number of episodes, or by one less.
    right = [formula((x + bonus).var(0, ddof=ddof), mean) for ddof in (0, 1)]
    assert any(np.allclose(found, values, atol=0.001) for values in right), (
        f"It gives {found} for\n{x}\nand\n{bonus}."
    )
    compiles(score, x, bonus)
    return "Right."


@checked
def chance(chance_of_zero):
    cases = [(0.05, 4), (0.3, 2), (0.5, 4), (0.9, 7)]
    found = np.array([float(chance_of_zero(p, n)) for p, n in cases])
    p, n = np.array(cases).T
    fails, succeeds = (1 - p) ** n, p**n
    mistakes = {
        "The score is also 0 if every episode succeeds.": fails,
        "The score is also 0 if every episode fails.": succeeds,
        "This is the chance that the score is above 0.": 1 - fails - succeeds,
        "The two cases cannot both happen. Add their chances.": fails * succeeds,
        "This is the score itself, and not the chance that it is 0.": p * (1 - p),
    }
    for message, values in mistakes.items():
        assert not np.allclose(found, values, atol=0.01), message
    assert np.allclose(found, fails + succeeds, atol=0.01), f"For {cases} it gives {found}."
    return "Right."


@checked
def smoothed(score):
    x = np.array([[100, 0, 0, 40, 20], [120, 60, 0, 20, 0], [80, 20, 0, 40, 20]] * 2, float)
    bonus = np.array([[90, 12, 0, 35, 24], [105, 50, 3, 10, 9], [70, 25, 0, 38, 15]] * 2, float)
    found = np.asarray(score(x.copy(), bonus.copy()), float).squeeze()
    assert found.shape == (5,), "Give one number for each level. The episodes are on axis 0."

    def smooth(solved):
        return (solved.sum(axis=0) + 1) / (len(solved) + 2)

    p, wins, n = smooth(x >= 40), (x >= 40).sum(axis=0), len(x)
    assert not np.allclose(found, p, atol=0.002), "This is p. Return the learnability."
    mistakes = {
        "This is the plain score. Add the two imagined episodes.": wins / n,
        "The imagined episodes also count in the total, and there are two.": (wins + 1) / (n + 1),
        "The imagined episodes also count in the total.": (wins + 1) / n,
        "This adds two failures. One of them must be a success.": wins / (n + 2),
        "An episode is solved by two soups or more: a return of 40.": smooth(x > 0),
        "A return of exactly 40 is solved too.": smooth(x > 40),
        "Shaped reward does not count towards a success.": smooth(x + bonus >= 40),
    }
    for message, q in mistakes.items():
        assert not np.allclose(found, q * (1 - q), atol=0.002), message
    assert np.allclose(found, p * (1 - p), atol=0.002), f"It gives {found} for the returns\n{x}."
    return "Right."


@checked
def luck(highest_score, highest_regret):
    levels = {"A": (0.9, 1), "B": (0.3, 0.8), "C": (0.5, 0.5), "D": (0, 1)}
    given = [str(answer).strip().upper() for answer in (highest_score, highest_regret)]
    assert set(given) <= set(levels), "Give two letters from A to D."
    p, best = np.array(list(levels.values())).T
    first, second = map(list(levels).index, given)
    assert p[first] > 0, "A level that is never solved has the score 0."
    assert first != p.argmax(), "That is the highest success rate, and not the highest score."
    assert first == (p * (1 - p)).argmax(), "The score sees only p. It cannot see why results vary."
    assert best[second] > p[second], "There is no regret where no policy can do better."
    assert second == (best - p).argmax(), "Regret is the best policy's rate minus the student's."
    return f"Right. The scores are {(p * (1 - p)).round(2)}, and the regrets {(best - p).round(2)}."
