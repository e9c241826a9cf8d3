"""The checks of notebook 3."""

import jax.numpy as jnp
import numpy as np

from ocued_course.checks import checked


@checked
def first(regret, max_mc, lowest_return):
    regret, max_mc, lowest = (str(x).strip().upper() for x in (regret, max_mc, lowest_return))
    assert {regret, max_mc, lowest} <= {*"ABC"}, 'Give each answer as "A", "B" or "C".'
    assert regret != "A", "Regret: a low return is not enough. Could any policy do better there?"
    assert regret != "B", "Regret: that is the highest best return. Subtract the chef's return."
    assert max_mc != "C", "MaxMC subtracts the critic's value, and not the chef's mean return."
    assert max_mc != "A", "MaxMC: the highest score is ranked first, not the lowest."
    assert lowest == "A", "Lowest return looks at the chef's return alone, and not at the best."
    return "Right."


@checked
def loss(positive_value_loss):
    given = np.array([[2.0, -1.0, 0.5], [-4.0, -3.0, 1.5], [1.0, -2.0, 0.0], [-1.0, -2.0, 4.0]])
    found = np.asarray(positive_value_loss(jnp.asarray(given)), float)
    assert found.shape == (3,), "Give one score for each level: take the mean over the steps."
    right = given.clip(0).mean(0)
    mistakes = {
        "This counts negative advantages by their size. Count them as 0.": abs(given).mean(0),
        "This takes the mean first, so good and bad steps cancel.": given.mean(0).clip(0),
        "This keeps the negative advantages.": given.mean(0),
        "This is the sum over the steps. Use the mean.": 4 * right,
        "This leaves out the other steps. They count too, as 0.": [1.5, 0, 2],
    }
    for message, wrong in mistakes.items():
        assert not np.allclose(np.nan_to_num(found), wrong, atol=1e-3), message
    assert np.allclose(found, right, atol=1e-3), f"For\n{given}\nit should not give {found}."
    return "Right."


@checked
def proportional(proportional):
    scores = np.array([0.2, 0.9, 0.5, 0.1])
    for beta in [0.5, 2.0]:
        found = np.asarray(proportional(jnp.asarray(scores), beta), float)
        assert found.shape == scores.shape, "Give one chance for each level."
        assert abs(found.sum() - 1) < 1e-3, "The chances must add up to 1."
        mistakes = {
            "This ignores the temperature.": scores,
            "This has the power beta. Low temperatures must prefer high scores.": scores**beta,
            "This still uses the ranks.": np.array([3, 1, 2, 4]) ** (-1 / beta),
            "This prefers low scores. The minus sign was only for ranks.": scores ** (-1 / beta),
            "This is a softmax. Use a power of the score.": np.exp(scores / beta),
        }
        for message, wrong in mistakes.items():
            assert not np.allclose(found, wrong / wrong.sum(), atol=1e-3), message
        close = np.allclose((found / found[1]) ** beta, scores / scores[1], atol=5e-3)
        assert close, f"For the scores {scores} and beta = {beta}, it should not give {found}."
    return "Right."
