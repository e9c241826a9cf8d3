import jax.numpy as jnp
import ladder
import numpy as np
import pytest

import ocued_kit as ok
from ocued_kit.runners import SCORES, Trial

# Level 0 has episodes that earn 3 and 1, and then an unfinished one. Level 1 has one that earns 2.
REWARD = np.array([[1, 2, 1, 50], [0, 0, 0, 2]]).T
DONE = np.array([[0, 1, 1, 0], [0, 0, 0, 1]], bool).T
VALUE = np.array([[1, 2, 3, 2], [0, 0, 1, 1]]).T
ADVANTAGE = np.array([[1, -3, 0, 0], [2, 2, -4, -4]]).T


def for_three_agents(values):
    return jnp.asarray(values[..., None] * np.array([0.5, 1, 1.5]))


TRIAL = Trial(
    reward=for_three_agents(REWARD),
    values=for_three_agents(VALUE)[..., None] + jnp.array([[[-1, 1]], [[-3, 3]]]),
    advantage=for_three_agents(ADVANTAGE),
    done=jnp.asarray(DONE),
    record=jnp.array([-jnp.inf, 5]),
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("max-mc", [3 - 2, 5 - 0.5]),
        ("absolute-advantage", [1, 3]),
        ("positive-advantage", [0.25, 1]),
        ("return", [2, 2]),
        ("negative-return", [-2, -2]),
        ("disagreement", [1, 3]),
    ],
)
def test_a_score_matches_a_hand_worked_one(name, expected):
    assert SCORES[name](TRIAL).tolist() == pytest.approx(expected)


def test_scores_use_the_reward_that_the_learner_sees():
    changes = {"plr.score": "return", "reward.scale": 3.0, "steps": 1}
    levels = ladder.train("plr", changes).snapshots
    assert levels["return"].any() and np.allclose(levels["score"], 3 * levels["return"])


def test_the_heads_of_an_ensemble_all_learn_and_so_come_to_agree():
    changes = {"plr.score": "disagreement", "network.value_heads": 3, "steps": 100 * ladder.ROUND}
    scores = ladder.train("plr", changes).logs["level_score"]
    assert scores.tail(5).mean() < scores.head(5).mean() / 2


def test_a_score_that_divides_nothing_by_nothing_stops_the_run():
    ok.register_score("share")(lambda trial: 0 / (trial.done.sum(0) - 1))
    with pytest.raises(ok.KitError, match="was NaN in round 1"):
        ladder.train("robust-plr", {"plr.score": "share"})


def test_a_users_score_steers_the_buffer_and_is_part_of_the_runs_identity(tmp_path):
    @ok.register_score("short")
    def short(trial):
        return trial.done.sum(0)

    changes = {"plr.score": "short", "plr.replay_chance": 1, "plr.staleness": 0}
    changes |= {"plr.temperature": 0.1}
    levels = ladder.train("plr", changes, tmp_path).snapshots
    assert (levels["level"].astype(int).tail(ladder.ENVS) % 2 == 1).all()

    ok.register_score("short")(lambda trial: trial.done.sum(1))
    with pytest.raises(ok.KitError, match="other score code"):
        ladder.train("plr", changes, tmp_path)
    with pytest.raises(ok.KitError, match=r"has shape \(4,\). It must be one number for each"):
        ladder.train("plr", changes)
