import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY

from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import unstack
from ocued_kit.runners.buffer import Buffer, fingerprints


@jax.jit
def offer(buffer, tasks, scores, returns=None):
    returns = scores if returns is None else returns
    buffer = buffer.rescore(tasks, scores, returns)
    edits = jnp.zeros(len(scores), int)
    return buffer.admit(tasks, scores, returns, edits, buffer.weights(1.0, 0.3))


def holding(scores, size):
    """Task n is in slot n."""
    tasks = jnp.arange(size)
    return Buffer.empty(tasks, size).replace(
        tasks=tasks,
        prints=fingerprints(tasks),
        scores=jnp.array([*scores, *[99.0] * (size - len(scores))]),
        count=len(scores),
    )


def held(buffer):
    count = int(buffer.count)
    return dict(zip(buffer.tasks[:count].tolist(), buffer.scores[:count].tolist(), strict=True))


def formula(scores, waits, temperature, staleness, by_rank=True):
    scores, waits = np.array(scores, float), np.array(waits, float)
    ranks = [1 + sum(scores > s) + sum(scores[:i] == s) for i, s in enumerate(scores)]
    by_score = (1 / np.array(ranks) if by_rank else scores) ** (1 / temperature)
    waits = waits if waits.any() else np.ones(len(waits))
    return (1 - staleness) * by_score / by_score.sum() + staleness * waits / waits.sum()


@pytest.mark.parametrize("by_rank", [True, False])
@pytest.mark.parametrize("temperature", [0.02, 0.1, 1.0, 3.0])
@pytest.mark.parametrize("size", [5, 8])
def test_replay_weights_follow_the_formula(by_rank, temperature, size):
    scores, waits = [20.0, 500.0, 20.0, 0.0, 450.0], np.array([3, 0, 7, 1, 9])
    last_drawn = jnp.zeros(size, int).at[:5].set(10 - waits)
    buffer = holding(scores, size).replace(draws=10, last_drawn=last_drawn)
    expected = [*formula(scores, waits, temperature, 0.3, by_rank), *[0] * (size - 5)]
    assert buffer.weights(temperature, 0.3, by_rank).tolist() == pytest.approx(expected, abs=1e-5)


def test_with_no_score_and_no_wait_every_level_is_as_likely():
    weights = holding([0.0, -1.0], 3).weights(0.1, 0.3, by_rank=False)
    assert weights.tolist() == pytest.approx([0.5, 0.5, 0])


def test_draws_follow_the_weights_and_reset_staleness():
    buffer = holding([1.0, 2.0, 3.0], 4)
    weights = jnp.array([0.7, 0, 0.3, 0])
    buffer, slots = buffer.draw(KEY, weights, 5000)
    assert np.bincount(slots, minlength=4) / 5000 == pytest.approx(weights.tolist(), abs=0.02)
    waits = [slots.tolist()[::-1].index(0), 5000, slots.tolist()[::-1].index(2)]
    assert (buffer.draws - buffer.last_drawn)[:3].tolist() == waits


def test_one_level_at_a_time_matches_a_plain_loop():
    rng, buffer = np.random.default_rng(0), Buffer.empty(jnp.zeros(1, int), 5)
    tasks, scores, drawn, draws = [], [], [], 0
    for turn in range(150):
        task, score = int(rng.integers(25)), float(rng.integers(4 + turn // 10))
        if task in tasks:
            scores[tasks.index(task)] = score
        elif len(tasks) < 5:
            tasks, scores, drawn = [*tasks, task], [*scores, score], [*drawn, draws]
        else:
            slot = formula(scores, draws - np.array(drawn), 1.0, 0.3).argmin()
            if score >= scores[slot]:
                tasks[slot], scores[slot], drawn[slot] = task, score, draws
        buffer = offer(buffer, jnp.array([task]), jnp.array([score]))
        assert list(held(buffer).items()) == list(zip(tasks, scores, strict=True))

        slot = rng.integers(len(tasks))
        buffer = buffer.draw(KEY, jnp.arange(5) == slot, 1)[0]
        drawn[slot] = draws = draws + 1


def test_a_batch_fills_free_slots_and_then_replaces_the_weakest_with_the_best():
    buffer = offer(holding([5.0, 1.0, 3.0], 4), jnp.arange(10, 14), jnp.array([2.0, 9, 0, 2.5]))
    assert held(buffer) == {0: 5, 2: 3, 11: 9, 13: 2.5}


def test_a_batch_may_be_larger_than_the_buffer():
    buffer = offer(holding([], 2), jnp.arange(10, 15), jnp.array([1.0, 4, 2, 5, 3]))
    assert held(buffer) == {13: 5, 11: 4}


def test_copies_are_held_once_with_their_mean_score_and_their_best_return_ever():
    tasks = jnp.array([7, 0, 7, 0])
    buffer = offer(holding([5.0], 4), tasks, jnp.array([1.0, 2, 3, 4]), jnp.array([8.0, 1, 9, 6]))
    assert held(buffer) == {0: 3, 7: 2}
    buffer = offer(buffer, tasks, jnp.zeros(4), jnp.array([0.0, 7, 0, 0]))
    assert held(buffer) == {0: 0, 7: 0}
    assert buffer.best_return(jnp.array([0, 7, 3])).tolist() == [7, 9, -np.inf]


def test_it_holds_any_pytree_and_tells_apart_tasks_that_differ_anywhere():
    def pair(key):
        return kitchen.mutate(key, kitchen.load_level("rooms-0"), 2), jnp.float32(0.25)

    levels, chances = jax.jit(jax.vmap(pair))(jax.random.split(KEY, 300))
    tasks = levels, chances.at[::2].set(0.5)
    buffer = offer(Buffer.empty(tasks, 300), tasks, jnp.zeros(300))
    kept = unstack(buffer.tasks)[: buffer.count]
    assert len(kept) == len(set(kept)) < 300 and set(kept) == set(unstack(tasks))
