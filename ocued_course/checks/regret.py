"""The checks of notebook 0."""

import numpy as np

from ocued_course.checks import checked

CHEFS, KITCHENS = ["fast", "careful", "flexible"], ["open", "ring", "divided"]
V = np.array([[400, 320, 0], [160, 140, 120], [340, 260, 60]])
REGRETS = V.max(axis=0) - V


@checked
def choices(average, worst_case, regret, largest_regret):
    names = [str(name).strip().lower() for name in (average, worst_case, regret)]
    assert set(names) <= set(CHEFS), f"Name each chef as one of {CHEFS}."
    rows = [CHEFS.index(name) for name in names]
    assert V[rows[0]].mean() == V.mean(axis=1).max(), "Average: another row has a higher mean."
    assert V[rows[1]].min() == V.min(axis=1).max(), (
        "Worst case: take the lowest return of each row. Another row has a higher one."
    )
    if REGRETS[rows[2]].max() > REGRETS.max(axis=1).min():
        assert rows[2] != REGRETS.mean(axis=1).argmin(), (
            "Regret: this chef has the least mean regret. Compare the largest regret of each chef."
        )
        raise AssertionError("Regret: subtract from the best return of the column, not of the row.")
    assert float(largest_regret) >= 0, (
        "Regret is never negative. It is the best return minus yours."
    )
    assert np.isclose(float(largest_regret), REGRETS[rows[2]].max()), (
        "The chefs are right, but not the number. Compare with the best chef in the same kitchen."
    )
    return "Right: three rules, and three different chefs."


@checked
def mixture(x, worst_regret):
    x, worst_regret = float(x), float(worst_regret)
    assert 0 <= x <= 1, "x is a probability, between 0 and 1."
    assert 0 < x < 1, "That is a single chef. A mixture has less worst regret."
    chances = np.linspace(0, 1, 301)
    least = (np.column_stack([chances, 1 - chances]) @ REGRETS[:2]).max(axis=1).min()
    yours, swapped = np.array([[x, 1 - x], [1 - x, x]]) @ REGRETS[:2]
    if yours.max() > least + 2:
        assert swapped.max() > least + 2, "That is the probability of the careful chef."
        worst = KITCHENS[yours.argmax()]
        raise AssertionError(
            f"The {worst} kitchen has regret {yours.max():.0f}. Another x gives less."
        )
    assert abs(worst_regret - yours.mean()) > 2, "x is right, but that is the mean regret."
    assert abs(worst_regret - least) <= 2, "x is right. Now take the largest of its three regrets."
    regrets = (f"{kitchen} {regret:.0f}" for kitchen, regret in zip(KITCHENS, yours, strict=True))
    return f"Right. Your mixture's regrets are: {', '.join(regrets)}."


@checked
def probabilities(p):
    p = np.asarray(p, float)
    assert p.shape == (3,), "Give three numbers, for open, ring and divided."
    assert (p >= 0).all() and abs(p.sum() - 1) < 0.011, "Probabilities are 0 or more, and sum to 1."
    fast, careful, flexible = V @ p
    assert flexible > fast + 1e-4, "The fast chef is at least as good. Divided is too rare."
    assert flexible > careful + 1e-4, "The careful chef is at least as good. Divided is too common."
    return f"Right: fast {fast:.0f}, careful {careful:.0f}, flexible {flexible:.0f}."


@checked
def table(table):
    table = np.asarray(table, float)
    assert table.ndim == 2 and table.shape[1] == 2 and len(table) >= 3, (
        "Give three or more rows, each with two returns."
    )
    rules = {
        "best average": table.mean(axis=1),
        "best worst case": table.min(axis=1),
        "least worst regret": -(table.max(axis=0) - table).max(axis=1),
    }
    chosen = {}
    for rule, values in rules.items():
        assert np.isclose(values, values.max()).sum() == 1, f"There is a tie for the {rule}."
        row = values.argmax()
        assert row not in chosen, f"One row has both the {chosen[row]} and the {rule}."
        chosen[row] = rule
    return "Right: " + ", ".join(f"row {row} has the {rule}" for row, rule in chosen.items())
