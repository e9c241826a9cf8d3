"""The checks of notebook 2."""

from types import SimpleNamespace

import jax
import numpy as np

import ocued_kit as ok
from ocued_course.checks import checked, compiles, rounds
from ocued_kit.envs import kitchen


@checked
def sample_levels(sample_levels):
    def random_level(key):
        assert key.shape == (), "`random_level` takes one key. `jax.vmap` calls it for each key."
        return {"cells": jax.random.uniform(key, (4,))}

    env = SimpleNamespace(random_level=random_level)
    levels, others = (sample_levels(env, jax.random.key(seed), 5) for seed in (0, 1))
    assert not isinstance(levels, list), "This is a list. `jax.vmap` gives one batch."
    assert isinstance(levels, dict), "Return the levels that `env.random_level` makes."
    cells = np.asarray(levels["cells"])
    assert cells.ndim == 2, "This is one level. Make a key for each level, and use `jax.vmap`."
    assert len(cells) == 5, f"For a `count` of 5, this gives {len(cells)} levels."
    assert len(sample_levels(env, jax.random.key(0), 3)["cells"]) == 3, "Make `count` levels."
    assert len(np.unique(cells, axis=0)) == 5, "The levels are equal. Each needs a key of its own."
    assert not np.isin(cells, others["cells"]).any(), "Other keys give the same levels. Use `key`."
    compiles(lambda key: sample_levels(env, key, 5), jax.random.key(0))
    return "Right."


@checked
def dr_round(dr_round):
    state, happened = rounds.run(dr_round, rounds.StandIn())
    rounds.fresh_keys(state, the_levels=happened.rollout.levels.key, the_games=happened.rollout.key)
    assert state.student.learned, "The state keeps the old student, so nothing is ever learned."
    assert state.student.learned == rounds.NEW, "Learn once in a round, from the new levels."
    rounds.with_keys(dr_round, rounds.StandIn())
    return "Right."


@checked
def gains(easy, onions):
    gains, changes, p = np.array([easy, onions], float), np.array([15, 160]), np.array([0.8, 0.05])
    mistakes = {
        "That is the gain in one kitchen. Multiply by how often such a kitchen comes.": changes,
        "Use probabilities between 0 and 1, not percentages.": 100 * p * changes,
        "The two kinds of kitchen are not equally likely.": changes / 2,
        "The other 15% of the kitchens count in the average too.": p / p.sum() * changes,
        "The two answers are in the wrong order.": (p * changes)[::-1],
    }
    for mistake, values in mistakes.items():
        assert not np.allclose(gains, values, rtol=0.02), mistake
    assert np.allclose(gains, p * changes, rtol=0.02), "Look at one term of the sum in J."
    return "Right. DR prefers less than one more soup in the easy kitchens to eight in the others."


@checked
def probabilities(probabilities):
    for rare in (np.arange(10) == 3, np.arange(10) % 4 == 0):
        p = np.asarray(probabilities(rare), float)
        assert p.shape == rare.shape, "Return one probability for each level."
        assert np.isclose(p.sum(), 1), f"The probabilities sum to {p.sum():.3g}, not to 1."
        assert not np.allclose(p, p[0]), "All levels are equally likely, as in plain DR."
        assert p[~rare].sum() > 0, "Only rare levels are played. The chef needs the others too."
        assert np.isclose(p[rare].sum(), 0.5), (
            f"The rare levels get {p[rare].sum():.0%}. Count how many levels each kind has."
        )
        assert all(np.allclose(p[kind], p[kind][0]) for kind in (rare, ~rare)), (
            "Levels of the same kind must be equally likely."
        )
    return "Right."


@checked
def hard(mine, chef):
    facts = kitchen.analyse(mine)
    assert facts.solvable, f"{facts} Every chef earns 0 there, so the regret is 0."
    assert not facts.needs_handoff, "It needs a hand-off. One chef must be able to do it all."
    yours, scripted = (
        ok.evaluate(who, mine, episodes=8)["return"].mean() for who in (chef, "scripted")
    )
    assert yours < scripted / 2, (
        f"The chef does too well: {yours:.0f} against {scripted:.0f}. Try another shape."
    )
    return f"Right: {yours:.0f} against {scripted:.0f}."
