"""The checks of notebook 12."""

import numpy as np

from ocued_course.checks import checked


@checked
def fit(fit):
    observations, actions = np.array([0, 0, 0, 0, 7, 7]), np.array([4, 4, 4, 2, 5, 4])
    counts = np.zeros((24, 6))
    counts[0], counts[7] = [0, 0, 1, 0, 3, 0], [0, 0, 0, 0, 1, 1]
    with np.errstate(invalid="ignore"):
        found = np.asarray(fit(observations, actions), float)
    assert found.shape == (24, 6), f"The shape is {found.shape}. Give a row for each observation."
    assert (found > 0).all(), (
        "An action that was never seen has no probability. Add 1 to each count."
    )
    assert not np.allclose(found.sum(0), 1), "Each column sums to 1. It should be each row."
    assert np.allclose(found.sum(1), 1, atol=1e-3), "A row does not sum to 1. Divide it by its sum."
    assert not np.allclose(found[0], found[7]), "The rows are all the same. Use the observation."
    assert not np.isclose(found[0, 4], found[0, 2]), "A repeated pair was counted only once."
    assert np.allclose(found / found[:, :1], counts + 1, rtol=0.01), "Add exactly 1 to each count."
    return "Right."


@checked
def lost(lost):
    for epsilon, steps in [(0.1, 5), (0.01, 400), (0.5, 2)]:
        found = lost(epsilon, steps)
        assert found is not None and np.ndim(found) == 0, "Return one number."
        expected, working = 0.0, 1.0
        for step in range(steps):
            expected += working * epsilon * (steps - step)
            working *= 1 - epsilon
        if np.isclose(found, expected, rtol=0.01):
            continue
        mistakes = {
            "This counts the mistakes of a clone that recovers at once.": epsilon * steps,
            "This is the probability of a mistake, not a number of steps.": 1 - working,
            "This counts the steps that are not lost.": steps - expected,
            "The step of the mistake is lost too.": expected - (1 - working),
            "This is the share of the steps. Return their number.": expected / steps,
            "This is an upper bound. A frozen clone cannot freeze again.": epsilon * steps**2,
        }
        for message, value in mistakes.items():
            assert not np.isclose(found, value, rtol=0.01), message
        hint = "For each step, find the probability that a mistake has happened by then."
        raise AssertionError(f"lost({epsilon}, {steps}) is not {found:.3g}. {hint}")
    return f"Right: with 1% of mistakes, {lost(0.01, 400) / 400:.0%} of the episode is lost."
