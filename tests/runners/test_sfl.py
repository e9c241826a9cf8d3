import jax.numpy as jnp
import ladder
import numpy as np
import pytest
from helpers import KEY

# [try, level]: always solved; solved half the time; a rare shaped reward only; nothing at all.
RETURNS = jnp.array([[2.0, 2, 0, 0], [2, 0, 0, 0], [2, 2, 0, 0], [2, 0, 0, 0]])
SHAPED = jnp.zeros((4, 4)).at[0, 2].set(4)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"sfl.score": "success"}, [0, 0.25, 0, 0]),
        ({"sfl.offset": 0, "sfl.doubt": 0}, [0, 1, 3, 0]),
        ({"sfl.offset": 1, "sfl.doubt": 0}, [0, 1 / 4, 3 / 4, 0]),
        ({"sfl.offset": 1, "sfl.doubt": 2}, [2 / 9, 3 / 4, 5 / 4, 2]),
    ],
)
def test_learnability_matches_a_hand_worked_one(changes, expected):
    scores = ladder.runner("sfl", changes).learnability(RETURNS, SHAPED)
    assert scores.tolist() == pytest.approx(expected)


def test_a_try_is_one_episode():
    runner = ladder.runner("sfl", {"sfl.tries": 100})
    returns, _ = runner.try_out(KEY, runner.init(KEY).student, jnp.array([500, 501]))
    assert returns.max(0).tolist() == pytest.approx([4 * 0.5, 2 * 0.501])


def test_it_trains_on_a_mix_of_fresh_levels_and_those_that_are_sometimes_solved():
    changes = {"sfl.score": "success", "sfl.tries": 30, "ppo.learning_rate": 1e-9}
    levels = ladder.train("sfl", changes | {"sfl.candidates": 50}).snapshots
    assert levels["score"].notna().tolist() == [True, True, True, False, False, False] * 8
    kept = levels.dropna()["level"].astype(int)
    most = kept / 1000 * np.where(kept % 2, 2, 4)
    assert (most > 0.9).all() and (levels.dropna()["score"] > 0.2).all()
    assert levels.dropna().groupby((levels["round"] - 1) // 3)["level"].nunique().max() <= 3
