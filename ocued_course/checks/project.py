"""The checks of notebook 14."""

from functools import partial
from operator import is_
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

from ocued_course.checks import checked, compare, compiles, rounds

EMPTY = -np.inf
BY_SLOT = "Give one number for each slot."


def _buffer(scores, last_drawn, draws):
    """Its levels are numbered by their slots."""
    numbers = jnp.arange(len(scores))
    levels = {"number": numbers, "cells": jnp.tile(numbers[:, None], (1, 2))}
    times = {"last_drawn": jnp.array(last_drawn), "draws": jnp.array(draws)}
    return {"levels": levels, "scores": jnp.array(scores, jnp.float32)} | times


def _same_form(found, buffer):
    assert isinstance(found, dict) and found.keys() == buffer.keys(), (
        "Give back a whole buffer: a dictionary with the same four entries."
    )
    forms = [jax.tree.map(lambda x: jnp.asarray(x).aval.str_short(), b) for b in (found, buffer)]
    assert forms[0] == forms[1], f"Arrays must keep their shapes and types. Yours are {forms[0]}."


def _unchanged(function, *arguments, buffer):
    """What `function` gives, unless it changes the dictionary `buffer` among its arguments."""
    before = jax.tree.leaves(buffer)
    results = function(*arguments)
    assert all(map(is_, jax.tree.leaves(buffer), before)), (
        "This changes the buffer that it was given. Make a copy with `|`, and not with `|=`."
    )
    return results


@checked
def score(score):
    random = np.random.default_rng(1)
    advantages, values = (
        random.normal(size=(5, 4, 2)),
        random.random((5, 4, 2)) - [[0], [0.4], [0], [1]],
    )
    soups, last = np.zeros((5, 4)), np.array([0, 0, 0.4, 0.2])
    soups[2, [1, 3]], passes = 20, np.array([0, 1, 1, 1])
    squares, mean = (advantages**2).mean((0, 2)), values.mean((0, 2))
    below = mean.clip(0) + 0.02
    right = squares**0.5 / below
    mistakes = {
        "A level where no soup was ever served must score 0.": right,
        "A last score above 0 shows that a soup was served before.": right * [0, 1, 0, 1],
        "A soup on this visit is enough, on a new level too.": right * [0, 0, 1, 1],
        "Take the square root of the mean square.": passes * squares / below,
        "Square the advantages, take their mean, and only then the root.": (
            passes * abs(advantages).mean((0, 2)) / below
        ),
        "Divide by what the critic predicted.": passes * squares**0.5,
        "Take the mean of the values first, and only then the maximum with 0.": (
            passes * squares**0.5 / (values.clip(0).mean((0, 2)) + 0.02)
        ),
        "A negative mean value must count as 0.": passes * squares**0.5 / (mean + 0.02),
    }
    given = tuple(map(jnp.array, (advantages, values, soups, last)))
    shape = "Give one score for each level: take means over the steps and the chefs."
    compare(score(*given), passes * right, mistakes, shape, "our four levels")
    compiles(score, *given)
    return "Right."


@checked
def chances(chances):
    buffer = _buffer([0.2, EMPTY, 0.9, 0.0, EMPTY, 0.5], [8, 0, 9, 4, 0, 7], 10)
    ranks, waited = np.array([3, 5, 1, 4, 6, 2]), np.array([2, 10, 1, 6, 10, 3])
    filled = np.array([1, 0, 1, 1, 0, 1])

    def mixed(by_score=ranks**-2.0, by_staleness=waited, rho=0.3, filled=filled):
        first, second = filled * by_score, filled * by_staleness
        return (1 - rho) * first / first.sum() + rho * second / second.sum()

    found = chances(buffer, 0.5, 0.3)
    mistakes = {
        "An empty slot must have no chance.": mixed(filled=1),
        "Leave out the empty slots before you divide by the sums.": filled * mixed(filled=1),
        "Leave out the empty slots in each of the two terms, before you mix them.": (
            filled * mixed(filled=1) / (filled * mixed(filled=1)).sum()
        ),
        "A level with the score 0 is not an empty slot.": mixed(filled=filled * (ranks != 4)),
        "Staleness is `draws` minus `last_drawn`.": mixed(by_staleness=10 - waited),
        "Rho is the share of the staleness term.": mixed(rho=0.7),
        "The power of the rank is -1 / beta.": mixed(ranks**-0.5),
    }
    compare(found, mixed(), mistakes, BY_SLOT, f"the scores {buffer['scores']}")
    found = chances(_buffer([0.2, 0.9, EMPTY], [0, 0, 0], 0), 1.0, 0.3)
    assert jnp.isfinite(found).all(), (
        "Before the first draw no level is stale, and you divide by 0."
    )
    right = [0.7 / 3 + 0.15, 1.4 / 3 + 0.15, 0]
    equal = {"Where no level is stale, the levels share that term equally.": [0.7 / 3, 1.4 / 3, 0]}
    compare(found, right, equal, BY_SLOT, "two levels that were never drawn")
    found = chances(_buffer([EMPTY, EMPTY, EMPTY], [0, 0, 0], 0), 1.0, 0.3)
    assert (found == 0).all(), "In an empty buffer every chance must be 0. Do you divide by 0?"
    compiles(chances, buffer, 0.5, 0.3)
    return "Right."


@checked
def draw(draw):
    buffer, p = _buffer([0.2, 0.9, 0.5, 0.1], [3, 5, 7, 9], 10), jnp.array([0.2, 0.0, 0.8, 0.0])
    results = _unchanged(draw, jax.random.key(0), buffer, p, 500, buffer=buffer)
    assert isinstance(results, tuple) and len(results) == 2, "Return the buffer and the slots."
    found, slots = results
    _same_form(found, buffer)
    assert jnp.shape(slots) == (500,), "Draw `count` slots. A slot may come more than once."
    assert jnp.issubdtype(slots.dtype, jnp.integer), "Give the slots' numbers, not their scores."
    assert set(slots.tolist()) <= {0, 2}, "This draws a slot that has no chance. Use `p`."
    assert 0.7 < (slots == 2).mean() < 0.9, "Draw each slot at random, with its chance in `p`."
    other = draw(jax.random.key(1), buffer, p, 500)[1]
    assert (slots != other).any(), "Every key gives the same slots. Use the key."
    assert found["draws"] == 510, "`draws` counts levels, so it must grow by `count`."
    last = found["last_drawn"].tolist()
    assert last[1::2] == [5, 9], "A level that was not drawn keeps its `last_drawn`."
    assert min(last[::2]) > 10 and max(last) <= 510, (
        "A level that was drawn is no longer stale. Set its `last_drawn` to the new `draws`."
    )
    compiles(lambda key, buffer, p: draw(key, buffer, p, 5)[1], jax.random.key(0), buffer, p)
    return "Right."


@checked
def admit(admit):
    def after(held, p, scores):
        buffer = _buffer(held, [1, 2, 3, 4, 5], 10)
        levels = jax.tree.map(lambda x: x[:3] + 10, buffer["levels"])
        given = jnp.array(p), levels, jnp.array(scores)
        found = _unchanged(admit, buffer, *given, buffer=buffer)
        _same_form(found, buffer)
        compiles(admit, buffer, *given)
        numbers, cells = (found["levels"][name].tolist() for name in ("number", "cells"))
        assert cells == [[n, n] for n in numbers], "Write every array of a level: `jax.tree.map`."
        true = [held[n] if n < 10 else scores[n - 10] for n in numbers]
        assert np.allclose(found["scores"], true), "Each score must go where its level goes."
        assert found["last_drawn"].tolist() == [n + 1 if n < 10 else 10 for n in numbers], (
            "A level that enters is not stale: its `last_drawn` is `draws`. The others keep theirs."
        )
        return numbers

    found = after([0.9, EMPTY, 0.5, EMPTY, EMPTY], [0.6, 0, 0.4, 0, 0], [0.0, 0.7, 0.1])
    assert sorted(found) == [0, 2, 10, 11, 12], "While slots are empty, every level takes one."
    found = after([0.9] * 5, [0.1, 0.15, 0.2, 0.25, 0.3], [0.3, 0.2, 0.6])
    assert found[4] == 4, "This overwrites the last slot. The index -1 is not past the end."
    found = after([0.9, 0.1, 0.5, 0.4, 0.05], [0.4, 0.25, 0.05, 0.1, 0.2], [0.3, 0.2, 0.6])
    assert found != [0, 1, 2, 3, 4], "No level entered. The best one meets the least likely slot."
    assert found[4] != 12 and found[1] == 1, "Replace the lowest chance, and not the lowest score."
    assert found[2] == 12, "The best new level meets the least likely slot."
    assert found[3] == 3, "A level enters only if its score is no lower than the one it replaces."
    assert found == [0, 1, 12, 3, 4], "When one level loses, the worse ones stay out too."
    found = after([0.0] * 5, [0.1, 0.15, 0.2, 0.25, 0.3], [0.0] * 3)
    assert sorted(found) == [3, 4, 10, 11, 12], "An equal score is enough to enter."
    return "Right."


class _Bare(rounds.StandIn):
    """Its levels are stacks. A level scores 0.25 if a soup is served, which happens on new ones."""

    env = SimpleNamespace(
        random_level=lambda key: rounds.Levels(jnp.array(rounds.NEW), jax.random.key_data(key))
    )
    envs, soup = 4, 20.0

    def new_levels(self, key, count=None):
        return jax.vmap(self.env.random_level)(jax.random.split(key, self.envs))

    def play_and_learn(self, key, student, levels, /):
        learned, *others = super().play_and_learn(key, student, levels)
        return learned.replace(learned=learned.learned[0]), *others

    def trial(self, student, rollout):
        ones, soups = jnp.ones((1, self.envs, 2)), self.soup * (rollout.levels.kind == rounds.NEW)
        return SimpleNamespace(advantage=0.25 * ones, value=0.98 * ones, env_reward=soups[None])


class _Barren(_Bare):
    """No soup is ever served, and a round is large enough to show how levels are drawn."""

    envs, soup = 10, 0.0


@checked
def robust_plr(robust_plr):
    def holding(held, last_drawn=10 * [0]):
        levels = rounds.Levels(jnp.full(10, rounds.REPLAYED), jnp.tile(rounds.KEY, (10, 1)))
        return _buffer(held + (10 - len(held)) * [EMPTY], last_drawn, 3) | {"levels": levels}

    def after(held, runner=_Bare, last_drawn=10 * [0], **settings):
        buffer = holding(held, last_drawn)
        state, happened = rounds.run(lambda *x: robust_plr(*x, **settings), runner(), extra=buffer)
        _same_form(state.extra, buffer)
        rounds.fresh_keys(state, the_games=happened.rollout.key)
        return state.extra, state.student.learned, happened.rollout.levels

    _, _, levels = after([0.5], replay_chance=1.0)
    assert levels.kind[0] == rounds.NEW, "Do not replay until `least_fill` of the slots are filled."
    buffer, learned, levels = after(3 * [0.5], replay_chance=0.0)
    assert levels.kind[0] == rounds.NEW, "Replay only with the probability `replay_chance`."
    assert len(np.unique(levels.key, axis=0)) == 4, "Each new level needs a key of its own."
    assert not learned, "This learns from new levels. Robust PLR only scores them."
    assert np.isclose(buffer["scores"], 0.25).sum() == 4, (
        "Score the new levels, admit them, and keep that buffer as the state's `extra`."
    )
    assert buffer["draws"] == 3, "A round that replays nothing must not count any draws."
    buffer, learned, levels = after(3 * [0.5], replay_chance=1.0)
    assert levels.kind[0] == rounds.REPLAYED, (
        "With enough levels and a chance of 1, it must replay."
    )
    assert learned, "The student learns nothing. Put the new student into the state."
    assert buffer["draws"] == 7, "Keep the buffer that `draw` gives back, or nothing gets stale."
    scores, drawn = np.asarray(buffer["scores"]), np.asarray(buffer["last_drawn"]) > 3
    assert (scores > EMPTY).sum() == 3, "Replayed levels are held already. Do not admit them again."
    assert scores[drawn].all(), "Give `score` the last scores of the replayed levels."
    assert np.allclose(scores[drawn], 0.25), "Each replayed level gets its new score."
    assert after(3 * [0.0], replay_chance=1.0)[1], "A slot whose level scores 0 is filled too."
    scores = after(3 * [0.5], _Barren, replay_chance=0.0)[0]["scores"]
    assert (scores == 0).sum() == 7, "A new level has no last score. Give `score` zeros for those."
    # Slot 0 has the highest score, and slot 9 alone is stale.
    uneven = np.linspace(1, 0.1, 10).tolist(), _Barren, 9 * [3] + [0]
    for slot, settings in {0: {"beta": 0.05, "rho": 0.0}, 9: {"rho": 1.0}}.items():
        drawn = after(*uneven, replay_chance=1.0, **settings)[0]["last_drawn"] > 3
        assert drawn.sum() == drawn[slot] == 1, "Give the round's `beta` and `rho` to `chances`."
    _chance_in(partial(robust_plr, replay_chance=0.5), holding(10 * [0.5]))
    return "Right."


def _chance_in(robust_plr, buffer):
    """Refuse a round whose coin, draws and games are not each random in their own way."""
    states, happened, _ = rounds.with_keys(robust_plr, _Bare(), 32, extra=buffer)
    levels, keys = happened.rollout.levels, jax.random.wrap_key_data(happened.rollout.key)
    replays = levels.kind[:, 0] == rounds.REPLAYED
    assert 0 < replays.mean() < 1, "Toss a coin in each round, with a key from `state.key`."
    drawn = np.unique(states.extra["last_drawn"][replays], axis=0)
    assert len(drawn) > 1, "Every round draws the same slots. Use a key from `state.key`."
    same_coin = jax.vmap(jax.random.bernoulli)(keys) == replays
    same_levels = jax.vmap(_Bare().new_levels)(keys).key == levels.key
    assert not same_coin.all(), "One key serves the coin and the games. Each needs its own."
    assert not same_levels.any(), "One key serves the levels and the games. Each needs its own."
