"""The checks of notebook 4."""

from types import SimpleNamespace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ocued_course.checks import checked, compiles, rounds
from ocued_kit.envs import kitchen


class _Level(NamedTuple):
    cells: jax.Array  # The parent's number, the edits, and a number that shows the key.


@checked
def edit(edit):
    def mutate(key, level, edits):
        assert isinstance(level, _Level), (
            "`env.mutate` takes a key, a level and `k`, in that order."
        )
        assert key.shape == () and level.cells.shape == (3,), (
            "`env.mutate` takes one key and one level. Map over both the keys and the parents."
        )
        return _Level(level.cells + jnp.array([0, edits, jax.random.uniform(key)]))

    env, parents = SimpleNamespace(mutate=mutate), _Level(jnp.outer(jnp.arange(4), jnp.eye(3)[0]))
    children, others = (edit(env, jax.random.key(seed), parents, 7) for seed in (0, 1))
    assert isinstance(children, _Level), "Give one batch of levels, as `jax.vmap` does."
    assert children.cells.shape == (4, 3), "Give one child for each parent."
    parent, edits, keys = np.asarray(children.cells).T
    assert edits.any(), "These are the parents. Return the children."
    assert (parent == range(4)).all(), "Each child must come from its own parent."
    assert (edits == 7).all(), "Each child must have `k` edits."
    assert len({*keys}) == 4, "All children get the same edits. Each needs a key of its own."
    assert (keys != others.cells[:, 2]).all(), "Other keys give the same edits. Use `key`."
    compiles(lambda key, parents: edit(env, key, parents, 7), jax.random.key(0), parents)
    return "Right."


@checked
def select(select):
    held, chances = jnp.array([0.9, 0.1, 0.5, 0.4, 0.05]), jnp.array([0.4, 0.25, 0.05, 0.1, 0.2])

    def tried(*children):
        results = select(jnp.array(children), held, chances)
        assert len(results) == 3, "Return three arrays: `order`, `slots` and `enters`."
        assert all(np.shape(each) == (3,) for each in results), (
            "`order`, `slots` and `enters` each have one entry for each child."
        )
        return [np.asarray(each).tolist() for each in results]

    order, slots, enters = tried(0.3, 0.2, 0.6)
    assert sorted(order) == [0, 1, 2], "`order` holds the children's indices. Use `argsort`."
    assert order != [1, 0, 2], "This starts with the worst child. Start with the best."
    assert order == [2, 0, 1], "`order` must list the children from the highest score down."
    assert slots != [4, 1, 3], "This replaces the lowest scores. Replace the lowest chances."
    assert slots != [0, 1, 4], "These are the most likely levels. Replace the least likely."
    assert slots == [2, 3, 4], "`slots` must list the levels from the lowest chance up."
    assert min(enters) >= 0, "`~` is for true and false. Count the losses, and then test `== 0`."
    assert enters != [True, False, True], "When one child loses, the worse ones stay out too."
    assert enters == [True, False, False], (
        "Compare the children, in their `order`, with the scores in their `slots`. "
        "A child wins if its score is no lower."
    )
    assert tried(0.05, 0.5, 0.4)[2] == 3 * [True], "An equal score is enough to enter."
    compiles(lambda *given: tuple(select(*given)), held[:3], held, chances)
    return "Right."


@checked
def accel_round(accel_round):
    for replays, kind in {False: rounds.NEW, True: rounds.EDITED}.items():
        runner = rounds.StandIn(replays)
        state, happened = rounds.run(accel_round, runner)
        learned, buffer, games = state.student.learned, state.buffer, state.buffer.last
        assert runner.coin is not None, "Ask `runner.replays` whether this round replays."
        assert buffer.offered, "No level reaches the buffer. Keep what `offer` gives back."
        assert buffer.draws or not replays, (
            "After a replay, keep the buffer that `draw` gives back, or nothing gets stale."
        )
        assert not buffer.draws or replays, "Replay only if `replays` is true."
        assert learned % 10 != kind, "This learns from the candidates. They are only scored."
        assert learned == replays * rounds.REPLAYED, (
            "The student must learn from replayed levels. Keep the new one."
        )
        assert games.levels.kind == kind, (
            "Play and offer the candidates: after a replay the children, and else new levels."
        )
        assert buffer.offered == 10 * replays * rounds.REPLAYED + kind, (
            "The replayed levels need new scores too. Offer them before the children."
        )
        assert games.student.learned == learned, "The new student must play the candidates."
        assert buffer.last_edits == replays * (rounds.EDITS + 1), (
            "Give the candidates' `edits` to the last `offer`."
        )
        assert buffer.with_edits == 1, (
            "Give `edits` to the last `offer` alone. Replayed levels are no candidates."
        )
        used = {
            "the_coin": runner.coin,
            "the_candidates": games.levels.key,
            "their_games": games.key,
        }
        if replays:
            used |= {"the_draw": happened.rollout.levels.key, "learning": happened.rollout.key}
        rounds.fresh_keys(state, **used)
        rounds.with_keys(accel_round, runner)
    return "Right."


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
    assert found == [0.2, 0.4, 0.6, 0.9], "Take the children one by one, from the best."
    return "Right. 0.6 replaces the 0.5 of slot 2, and 0.3 loses against the 0.4 of slot 3."


@checked
def soup_test(soup_test):
    scores = jnp.array([0.7, 0.3, 0.5, 0.9, 0.6])
    soups, last_scores = jnp.array([0.0, 3, 0, 2, 1]), jnp.array([0.0, 0.0, 0.4, 0.2, 0.0])
    found = np.asarray(soup_test(scores, soups, last_scores), float)
    assert found.shape == (5,), "Give one score for each level."
    assert found[0] == 0, "A level where no soup was ever served must score 0."
    assert found[1] or found[2], "This asks for a soup now and also earlier. One of them is enough."
    assert found[2], "This forgets earlier visits. One bad episode would remove a good level."
    assert found[1] and found[4], "This refuses a new level on which a soup was just served."
    assert np.allclose(found[1:], scores[1:]), "A level that passes keeps its new score, unchanged."
    compiles(soup_test, scores, soups, last_scores)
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
