"""The checks of notebook 4."""

import jax.numpy as jnp
import numpy as np

from ocued_course.checks import checked
from ocued_kit.envs import kitchen


@checked
def buffer(scores):
    assert all(map(jnp.isscalar, scores)), "Give one flat list of the scores."
    found = sorted(round(float(score), 3) for score in scores)
    assert len(found) == 4, "The buffer keeps its size: a child that enters replaces a level."
    assert 0.2 in found, "This replaces the lowest score. Replace the lowest chance of replay."
    assert 0.3 not in found, (
        "A child enters only if its score is no lower than the one it replaces."
    )
    assert found != [0.2, 0.4, 0.5, 0.9], "No child entered. Start with the best child."
    assert found != [0.2, 0.5, 0.6, 0.9], "The best child competes with the least likely level."
    assert found == [0.2, 0.4, 0.6, 0.9], "Not yet. Follow the lines of `select` one by one."
    return "Right."


@checked
def soup_test(soup_test):
    scores = jnp.array([0.7, 0.3, 0.5, 0.9, 0.6])
    soups, last_scores = jnp.array([0, 3, 0, 2, 1]), jnp.array([0.0, 0.0, 0.4, 0.2, 0.0])
    found = np.asarray(soup_test(scores, soups, last_scores), float)
    assert found.shape == (5,), "Give one score for each level."
    assert found[0] == 0, "A level where no soup was ever served must score 0."
    assert found[1] or found[2], "This asks for a soup now and also earlier. One of them is enough."
    assert found[2], "This forgets earlier visits. One bad episode would remove a good level."
    assert found[1] and found[4], "This refuses a new level on which a soup was just served."
    assert np.allclose(found[1:], scores[1:]), "A level that passes keeps its new score, unchanged."
    return "Right."


@checked
def careful(careful):
    good = [
        kitchen.Level.from_text(f"WWPWWW\nOA  AX\n{row}\nWWBWWW") for row in ("W    W", "WW   W")
    ]
    bad = kitchen.Level.from_text("OWPWWW\nWA  AX\nW    W\nWWBWWW")

    def gives(parent, child, expected):
        found = careful(parent, child)
        assert isinstance(found, type(parent)), "Give back a level: the parent or the child."
        return np.array_equal(found.cells, expected.cells)

    keeps, refuses = gives(good[0], good[1], good[1]), gives(good[0], bad, good[0])
    assert keeps or refuses, "The two cases are exchanged."
    assert keeps, "This gives the parent although the child is solvable. Nothing would evolve."
    assert refuses, "This lets an impossible child through. Test the child, and not the parent."
    assert gives(bad, good[1], good[1]), "A solvable child is kept, whatever its parent is."
    return "Right."
