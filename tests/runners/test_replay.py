"""PLR and ACCEL."""

import jax
import jax.numpy as jnp
import ladder
import numpy as np
import pytest
from helpers import KEY, same, train

from ocued_kit.runners import Runner


def rounds(runner, count):
    """The state before each round, the state after it, and its metrics."""
    state, update = runner.init(KEY), jax.jit(runner.update)
    for _ in range(count):
        before, (state, metrics) = state, update(state)
        jax.effects_barrier()
        yield before, state, metrics


def held(state):
    return state.buffer.tasks[: state.buffer.count].tolist()


@pytest.mark.parametrize(
    "curriculum", ["plr", "robust-plr", "parallel-plr", "accel", "parallel-accel"]
)
def test_only_plain_plr_learns_from_levels_that_it_did_not_replay(curriculum, monkeypatch):
    learned_from, learn, seen = [], Runner.learn, set()

    def watched(self, key, student, rollout):
        jax.debug.callback(lambda levels: learned_from.extend(levels.tolist()), rollout.levels)
        return learn(self, key, student, rollout)

    monkeypatch.setattr(Runner, "learn", watched)
    for before, after, metrics in rounds(ladder.runner(curriculum, {"plr.buffer_size": 40}), 14):
        replayed, ready = bool(metrics["replayed"]), len(held(before)) >= 20
        seen.add(replayed)
        assert replayed == ready if "parallel" in curriculum else replayed <= ready
        learns = replayed or curriculum == "plr"
        assert same(before.student, after.student) != learns
        assert after.student.steps - before.student.steps == learns * ladder.ROUND
        if learns:
            assert learned_from == 2 * metrics["trained_on"]["level"].tolist()
            assert (set(learned_from) <= set(held(before))) == replayed
        assert len(set(held(after))) == len(held(after))
        learned_from.clear()
    assert seen == {True, False}


def test_max_mc_remembers_the_best_return_of_all_visits():
    best = {}
    runner = ladder.runner("plr", {"plr.buffer_size": 200, "plr.min_fill": 0.01})
    for _, state, metrics in rounds(runner, 20):  # noqa: B007
        played = metrics["trained_on"]
        for level, earned in zip(played["level"].tolist(), played["return"].tolist(), strict=True):
            best[level] = max(best.get(level, 0), earned)
    records = dict(zip(held(state), state.buffer.best_returns.tolist(), strict=False))
    whole = [level for level in records if level % 2 == 0]  # These have one episode a round.
    assert [records[level] for level in whole] == pytest.approx([best[level] for level in whole])


@pytest.mark.parametrize(("parents", "sign"), [("hardest", 1), ("easiest", -1)])
def test_the_chosen_parent_is_edited_wherever_it_is_in_the_batch(parents, sign):
    runner = ladder.runner("accel", {"accel.parents": parents, "accel.parent_count": 1})
    levels, edits = jnp.arange(100, 106), jnp.arange(6)
    for index in range(6):
        children, counts = runner.children(KEY, levels, sign * (edits == index), edits)
        assert children.tolist() == [100 + index + 2 * ladder.EDIT] * 6
        assert counts.tolist() == [index + 2] * 6


def test_all_parents_or_the_few_share_the_children_evenly():
    def parents(**changes):
        runner = ladder.runner("accel", {f"accel.{key}": value for key, value in changes.items()})
        scores, levels = jnp.array([3, 9, 0, 8, 1, 2]), jnp.arange(6)
        return sorted(runner.children(KEY, levels, scores, levels)[0] % ladder.EDIT)

    assert parents(parents="all") == [0, 1, 2, 3, 4, 5]
    assert parents(parents="hardest", parent_count=2) == [1, 1, 1, 3, 3, 3]


@pytest.mark.parametrize("curriculum", ["accel", "parallel-accel"])
def test_levels_grow_from_empty_ones_and_keep_count_of_their_edits(curriculum):
    *_, (_, state, metrics) = rounds(ladder.runner(curriculum, {"accel.start": "empty"}), 30)
    levels, played = np.array(held(state)), metrics["trained_on"]
    assert (levels % ladder.EDIT < 50).all() and levels.max() >= 4 * ladder.EDIT
    assert same(state.buffer.edits[: len(levels)], levels // ladder.EDIT)
    assert same(played["edits"], played["level"] // ladder.EDIT)


def test_a_few_given_levels_are_replayed_although_they_cannot_fill_the_buffer():
    levels = ["rooms-0", "rooms-1", "rooms-2"]
    run = train(curriculum="parallel-plr", levels=levels, partner="random")
    assert run.finished and run.logs["buffer_levels"].max() == 3


def test_copies_of_a_given_level_do_not_put_off_replay():
    levels = jnp.array([7] * 20 + [8, 9])
    assert ladder.train("plr", {"levels": levels}).logs["replayed"].any()


def test_a_large_buffer_is_given_time_to_fill():
    changes = {"plr.buffer_size": 1000, "plr.min_fill": 0.8, "steps": 1}
    assert len(ladder.train("robust-plr", changes).logs) > 200
