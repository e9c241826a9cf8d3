"""The checks of notebook 5."""

import re

import jax.numpy as jnp
import numpy as np

from ocued_course.checks import checked, compare, compiles, rounds


@checked
def regret(regret):
    a = np.array([[100, 60, 20], [0, 0, 0], [40, 100, 40], [20, 0, 40], [0, 20, 160]], float)
    p = np.array([[20, 40, 0], [0, 0, 0], [40, 100, 40], [60, 80, 160], [180, 0, 30]], float)
    by_level = "Give one number for each level. The episodes are on axis 1."
    try:
        found = np.asarray(regret(a.copy(), p.copy()), float)
    except (ValueError, TypeError) as error:
        pairwise = "To compare each number with 0, use `jnp.maximum`, and not `max`."
        assert not re.search("truth value|as an integer", str(error)), pairwise
        assert not isinstance(error, np.exceptions.AxisError), by_level
        assert "broadcast" not in str(error), by_level
        raise
    assert found.ndim, f"{by_level} To compare each number with 0, use `jnp.maximum`."
    assert found.shape == (len(a),), by_level
    right = a.max(1) - p.mean(1)
    mistakes = {
        "This uses only the first episode. Use all of them.": a[:, 0] - p[:, 0],
        "This uses the antagonist's mean. Use its best episode.": a.mean(1) - p.mean(1),
        "This uses the best episode of both. Use the protagonist's mean.": a.max(1) - p.max(1),
        "The roles are swapped. The antagonist comes first.": p.max(1) - a.mean(1),
        "The mean and the best are swapped.": a.mean(1) - p.max(1),
        "The sign is wrong. Subtract the protagonist's return.": -right,
        "This takes the best of both students. Use the antagonist's.": (
            np.maximum(a, p).max(1) - p.mean(1)
        ),
        "This uses the protagonist's worst episode. Use its mean.": a.max(1) - p.min(1),
        "This subtracts episode by episode. Their order means nothing.": (a - p).max(1),
        "This takes the best over all levels. Give `max` an axis.": a.max() - p.mean(1),
        "This takes the mean over all levels. Give `mean` an axis.": a.max(1) - p.mean(),
        "This takes the absolute value. Replace a negative estimate by 0.": abs(right),
    }
    for message, values in mistakes.items():
        assert not np.allclose(found.clip(0), values.clip(0), atol=0.01), message
    assert found.min() >= 0, "Regret is never negative. Replace a negative estimate by 0."
    assert np.allclose(found, right.clip(0), atol=0.01), f"It gives {found} for\n{a}\nand\n{p}."
    compiles(regret, a, p)
    return "Right."


@checked
def paired_round(paired_round):
    state, happened = rounds.run(paired_round, rounds.StandIn())
    students = {"protagonist": state.student, "antagonist": state.antagonist}
    assert isinstance(state.antagonist, rounds.Student), "`state.antagonist` must hold a student."
    assert [each.role for each in students.values()] == [rounds.PROTAGONIST, rounds.ANTAGONIST], (
        "The students are mixed up. `state.student` is the protagonist, and `state.antagonist` is "
        "the other."
    )
    for name, student in students.items():
        assert student.learned, f"The {name} never learns. Put the new one into the state."
        assert student.learned == rounds.DESIGNED, "Each student learns once, from the designs."
    assert getattr(state.teacher, "reward", None), "The teacher never learns. Keep the new one."
    other, own = state.teacher.reward
    assert (other.student.role, own.student.role) == (rounds.ANTAGONIST, rounds.PROTAGONIST), (
        "The roles are swapped in `regret`, or one student has both."
    )
    assert (other.levels.key == own.levels.key).all(), "Both must play the same levels."
    assert happened.rollout.student.role == rounds.PROTAGONIST, "Log the protagonist's rollout."
    used = {"the_protagonist": own.key, "the_antagonist": other.key, "teaching": state.teacher.key}
    rounds.fresh_keys(state, the_designs=own.levels.key, **used)
    rounds.with_keys(paired_round, rounds.StandIn())
    return "Right."


@checked
def relative_regret(relative_regret):
    first, second = np.array([3.0, 20, 0, 240, 0.02]), np.array([0.0, 80, 0, 220, 0.05])
    given = jnp.array(first), jnp.array(second)
    found, better = relative_regret(*given), np.maximum(first, second)
    share = abs(first - second) / better.clip(1e-9)
    mistakes = {
        "Where nobody earns anything you divide by 0. The reward there is 0.": (
            np.where(better > 0, share**2, np.nan)
        ),
        "Square the share.": share,
        "This pays only where the first student is better.": share**2 * (first > second),
        "Divide by the better return.": (first - second) ** 2,
        "Square the whole share, and not only its top.": share**2 * better,
        "This divides by the sum of the returns. Divide by the better one.": (
            ((first - second) / (first + second).clip(1e-9)) ** 2
        ),
        "This takes the best over all levels. Use `maximum`, and not `max`.": (
            ((first - second) / better.max()) ** 2
        ),
    }
    case = f"the returns {first} and {second}"
    compare(found, share**2, mistakes, "Give one number for each level.", case)
    compiles(relative_regret, *given)
    return "Right."


@checked
def choices(minimax, paired, true_regret):
    levels = dict(
        zip(
            "ABCDE",
            [(260, 240, 220), (180, 20, 20), (0, 0, 0), (200, 40, 180), (160, 140, 60)],
            strict=True,
        )
    )
    given = [str(answer).strip().upper() for answer in (minimax, paired, true_regret)]
    assert set(given) <= set(levels), "Give three letters from A to E."
    best, antagonist, protagonist = np.array(list(levels.values())).T
    first, second, third = map(list(levels).index, given)
    assert first == protagonist.argmin(), (
        "The minimax adversary wants the lowest return, even on an impossible level."
    )
    gap = antagonist - protagonist
    assert gap[second] >= 0, "PAIRED: the roles are swapped. The antagonist must be the better one."
    assert gap[second] > 0, "PAIRED's teacher earns nothing where the two students are equal."
    assert second == gap.argmax(), (
        "PAIRED's teacher wants the largest difference between the students."
    )
    assert third != second, "True regret does not depend on the antagonist."
    assert third == (best - protagonist).argmax(), (
        "True regret compares the best policy with the protagonist."
    )
    return (
        f"Right. PAIRED's teacher earns {gap.clip(0)}. The true regrets are {best - protagonist}."
    )


@checked
def population(reward):
    x = np.array(
        [
            [[100, 60], [0, 0], [20, 40], [80, 80]],
            [[20, 40], [0, 0], [60, 0], [80, 80]],
            [[0, 20], [0, 0], [200, 100], [80, 20]],
        ],
        float,
    )
    found = np.asarray(reward(x.copy()), float).squeeze()
    assert found.shape == (4,), "Give one number for each level. The levels are on axis 1."
    best, mean = x.max(2), x.mean(2)  # [student, level]
    mistakes = {
        "This uses the best student's mean. Use its best episode.": mean.max(0) - mean.mean(0),
        "This subtracts the mean of the best episodes. Use all episodes.": best.max(0)
        - best.mean(0),
        "This subtracts one student's mean. Use all students.": best.max(0) - mean[0],
        "This subtracts the worst student's mean. Use all students.": best.max(0) - mean.min(0),
        "The sign is wrong. Subtract the mean from the best.": mean.mean(0) - best.max(0),
    }
    for message, values in mistakes.items():
        assert not np.allclose(found, values, atol=0.01), message
    assert np.allclose(found, best.max(0) - mean.mean(0), atol=0.01), f"It gives {found} for\n{x}."
    return "Right."
