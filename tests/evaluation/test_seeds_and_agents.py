import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import toy
from helpers import ENV, KEY

import ocued_kit as ok
from ocued_kit import plots
from ocued_kit.envs import kitchen
from ocued_kit.evaluation.intervals import jackknife
from ocued_kit.evaluation.statistics import seed_matrix

CUES = jnp.arange(2)


def test_seeds_meet_each_other_and_the_gap_is_to_their_self_play():
    runs = toy.train(seeds=3)
    played = ok.cross_play({"mine": runs}, CUES, "seeds", episodes=8)
    pairs = set(zip(played["seed"], played["partner_seed"], strict=True))
    assert pairs == {(a, b) for a in range(3) for b in range(3) if a != b}
    alone = [ok.evaluate(run, CUES, episodes=8)["return"].mean() for run in runs]
    assert np.diag(seed_matrix(played)).tolist() == pytest.approx(alone)
    assert len(plots.cross_play_matrix(played).texts) == 9

    row = ok.cross_play_table(played).iloc[-1]
    assert row["gap"] == pytest.approx(np.mean(alone) - played["return"].mean())
    summary = ok.summarise(ok.evaluate(runs, CUES, "seeds", episodes=8)).iloc[-1]
    compared = ok.compare(runs, CUES, "seeds", episodes=8).iloc[0]
    for other in (summary[["gap", "high"]], compared[["gap", "mean_high"]]):
        assert other.tolist() == pytest.approx(row[["gap", "high"]].tolist())
    with pytest.raises(ok.KitError, match="two or more trained seeds"):
        ok.evaluate(runs[0], CUES, "seeds")


def test_the_error_of_seeds_that_met_is_that_of_leaving_one_out_of_both_sides():
    pairs = np.random.default_rng(0).normal(size=(5, 5))
    pairs = pd.DataFrame(pairs + pairs.T).mask(np.eye(5, dtype=bool))
    without = [pairs.drop(index=n, columns=n).mean(axis=None) for n in range(5)]
    found = jackknife(np.mean, pairs.mean(axis=1).to_numpy(), met=True)
    assert found.variance == pytest.approx(4 * np.var(without))


def test_an_agent_remembers_from_step_to_step():
    settings = {"network.memory": "gru", "network.shared_trunk": False, "envs": 64}
    run = toy.train(settings=settings | {"ppo.learning_rate": 0.01}, steps=64 * 3 * 80)
    for cue in CUES:  # It is shown on the first step only, and is asked for on the last.
        env, agent = toy.Cue(), ok.Agent(run, cue, seat=[0, 1])
        state = env.reset(KEY, cue)
        for _ in range(3):
            state, outcome = env.step(KEY, state, jnp.array(agent.act(state)))
        assert outcome.reward == 2


def test_agents_with_views_of_their_own_cook_together():
    level = kitchen.load_level("cramped_room")
    chefs = [ok.Agent("chef-dr", level, 0), ok.Agent("scripted", level, 1)]
    state, total = ENV.reset(KEY, level), 0
    for _ in range(200):
        state, outcome = ENV.step(KEY, state, np.array([chef.act(state) for chef in chefs]))
        total += outcome.reward
    assert total >= 60
