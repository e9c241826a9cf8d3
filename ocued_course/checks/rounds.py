"""A stand-in for a runner, on which the checks try a student's round without playing a game.

Its levels, games and students are a few numbers that say where each came from. So the result of a
round shows what was played and learned, in whatever form the round is written.
"""

from copy import copy
from functools import partial
from itertools import combinations
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

import ocued_kit as ok
from ocued_kit import runners

NEW, REPLAYED, EDITED, DESIGNED = 1, 2, 3, 4  # The kinds of level.
PROTAGONIST, ANTAGONIST = 0, 1
EDITS = 7  # Of the levels in the buffer. A child has one more.
KEY = np.array([0, 5], np.uint32)
CONSTANT = "Every round draws the same numbers. All its keys must come from `state.key`."


class Levels(struct.PyTreeNode):
    kind: Any
    key: Any  # That which made them. Keys are kept as their numbers.


class Student(struct.PyTreeNode):
    role: Any = PROTAGONIST
    learned: Any = 0  # The kinds of level that it has learned from, as digits.


class Seats(struct.PyTreeNode):
    student: Student


class Games(struct.PyTreeNode):
    levels: Levels
    student: Student
    key: Any
    steps = 400


class Buffer(struct.PyTreeNode):
    edits: Any
    draws: Any = 0
    offered: Any = 0  # The kinds of level that were offered to it, as digits.
    last: Any = None  # The games of the last offer.
    last_edits: Any = -1
    with_edits: Any = 0  # How many offers came with counts of edits.


class Teacher(struct.PyTreeNode):
    reward: Any = None
    key: Any = None


class Designing(struct.PyTreeNode):
    """The teacher's episodes."""


class StandIn:
    """It has the methods that the rounds of notebooks 2 to 5 call."""

    envs = 2

    def __init__(self, replays=False):
        self.is_replay, self.coin = replays, None

    @property
    def env(self):
        raise AssertionError("Use the runner's methods in the table. `new_levels` draws levels.")

    def new_levels(self, key, count=None):
        return Levels(NEW, _numbers(key, "new_levels"))

    def seats(self, student, count=None):
        _expect("`seats` takes a student.", (student, Student))
        return Seats(student)

    def play(self, key, levels, /, seats):
        order = "`play` takes a key, the levels and `runner.seats(student)`, in that order."
        _expect(order, (levels, Levels), (seats, Seats))
        return Games(levels, seats.student, _numbers(key, "play"))

    def play_and_learn(self, key, student, levels, /):
        order = "`play_and_learn` takes a key, a student and the levels, in that order."
        _expect(order, (student, Student), (levels, Levels))
        learned = student.replace(learned=10 * student.learned + levels.kind)
        return learned, Games(levels, student, _numbers(key, "play_and_learn")), {"loss": 0.0}

    def replays(self, key, buffer):
        _expect("`replays` takes a key and the buffer.", (buffer, Buffer))
        self.coin = _numbers(key, "replays")
        return jnp.array(self.is_replay)

    def draw(self, key, buffer, count=None):
        _expect("`draw` takes a key and the buffer.", (buffer, Buffer))
        levels = Levels(REPLAYED, _numbers(key, "draw"))
        return buffer.replace(draws=buffer.draws + 1), levels, jnp.arange(self.envs)

    def offer(self, buffer, student, rollout, edits=None):
        order = "`offer` takes the buffer, a student and a rollout, in that order."
        _expect(order, (buffer, Buffer), (student, Student), (rollout, Games))
        offered = 10 * buffer.offered + rollout.levels.kind
        edited, edits = buffer.with_edits + (edits is not None), -1 if edits is None else edits[0]
        kept = buffer.replace(offered=offered, last=rollout, last_edits=edits, with_edits=edited)
        return kept, jnp.ones(self.envs)

    def children(self, key, levels, scores, edits):
        _expect("`children` takes a key, the levels, their scores and edits.", (levels, Levels))
        assert len(edits) == self.envs, "Give `children` the edits of the drawn `slots` alone."
        kind = jnp.where(levels.kind == REPLAYED, EDITED, levels.kind)
        return Levels(kind, _numbers(key, "children")), edits + 1

    def build(self, key, teacher):
        _expect("`build` takes a key and the teacher.", (teacher, Teacher))
        return Designing(), Levels(DESIGNED, _numbers(key, "build"))

    def regret(self, state, antagonist, protagonist):
        order = "`regret` takes the state, and then the rollouts of the two students."
        _expect(order, (state, ok.RunnerState), (antagonist, Games), (protagonist, Games))
        return antagonist, protagonist

    def teach(self, key, teacher, designing, reward, student):
        order = "`teach` takes a key, the teacher, `designing`, the reward and the student."
        _expect(order, (teacher, Teacher), (designing, Designing), (reward, tuple))
        _expect("The last argument of `teach` is `state.student`.", (student, Student))
        return Teacher(reward, _numbers(key, "teach")), {}


def run(function, runner, **parts):
    """The state after one round, and what happened in it."""
    state = first_state(runner, **parts)
    results = function(runner, state)
    kinds = [type(each) for each in results] if isinstance(results, tuple) else []
    assert kinds == [ok.RunnerState, runners.Round], "Return the new state, and then a `Round`."
    assert isinstance(results[0].student, Student), "`state.student` must hold a student."
    assert isinstance(results[1].rollout, Games), "A `Round` begins with the rollout."
    jax.eval_shape(partial(function, copy(runner)), state)  # It must compile.
    return results


def first_state(runner, **parts):
    games = Games(Levels(0, KEY), Student(), KEY)
    buffer = Buffer(jnp.full(3 * runner.envs, EDITS), last=games)
    parts = {"buffer": buffer, "teacher": Teacher(), "antagonist": Student(ANTAGONIST)} | parts
    return ok.RunnerState(jax.random.wrap_key_data(KEY), Student(), **parts)


def with_keys(function, runner, count=2, **parts):
    """The states, `Round`s and coins from `count` keys. Refuse a round that ignores its key."""

    def one(key):
        own = copy(runner)
        state, happened = function(own, first_state(runner, **parts).replace(key=key))
        return state.replace(key=_numbers(state.key, "state.replace")), happened, own.coin

    results = jax.jit(jax.vmap(one))(jax.random.split(jax.random.key(1), count))
    for leaf in jax.tree.leaves(results):
        # The first state holds `KEY`, and a branch that plays nothing leaves zeros.
        if leaf.dtype == KEY.dtype and (leaf != KEY).any() and leaf.any():
            assert (leaf != leaf[0]).any(), CONSTANT
    return results


def fresh_keys(state, **used):
    """Refuse a round that uses one key twice, or leaves a used key for the next round."""
    following = _numbers(state.key, "state.replace")
    assert not np.array_equal(following, KEY), (
        "The new state has the old key, so every round would draw the same numbers."
    )
    used = {name: key for name, key in used.items() if key is not None}
    assert all(key.any() for key in used.values()), CONSTANT  # That is `jax.random.key(0)`.
    used |= {"the next round": following, "the split": KEY}
    for (first, one), (second, other) in combinations(used.items(), 2):
        names = f"{first} and {second}".replace("_", " ")
        assert not np.array_equal(one, other), f"One key serves {names}. Each needs its own."


def _numbers(key, method):
    is_key = isinstance(key, jax.Array) and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)
    assert is_key and key.shape == (), f"`{method}` needs one key. Do you give it several, or none?"
    return jax.random.key_data(key)


def _expect(message, *pairs):
    assert all(isinstance(given, kind) for given, kind in pairs), message
