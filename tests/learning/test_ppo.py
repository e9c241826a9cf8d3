import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toy
from helpers import KEY, TINY, same

import ocued_kit as ok
from ocued_kit.envs.contract import Decision, Observation, Outcome
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning.muon import even_out
from ocued_kit.learning.ppo import (
    Outputs,
    PPOSettings,
    RewardSettings,
    advantages,
    optimiser,
    training_reward,
)
from ocued_kit.learning.rollout import Trajectory


@pytest.mark.always
def test_advantages_match_a_plain_loop_with_ends_at_the_first_a_middle_and_the_last_step():
    reward, value, next_value = np.random.default_rng(0).normal(size=(3, 7, 4, 2))
    done = np.zeros((7, 4), bool)
    done[0, 0] = done[3, 1] = done[6, 2] = True
    expected = np.zeros_like(reward)
    for start, env in np.ndindex(7, 4):
        for t in range(start, 7):
            td_error = reward[t, env] + 0.9 * next_value[t, env] - value[t, env]
            expected[start, env] += (0.9 * 0.8) ** (t - start) * td_error
            if done[t, env]:
                break
    np.testing.assert_allclose(
        advantages(reward, value, next_value, done, 0.9, 0.8), expected, 1e-4
    )


@pytest.mark.parametrize(
    ("progress", "expected"), [(0, [12.75, 13.25]), (0.5, [11.65, 11.95]), (3, [10.55, 10.65])]
)
def test_shaped_reward_is_shared_and_anneals(progress, expected):
    outcome = Outcome(jnp.array(20.0), jnp.array([3.0, 5.0]), False, False)
    settings = RewardSettings(scale=0.5, shaping_end=0.2, partner_share=0.5)
    assert training_reward(outcome, settings, progress).tolist() == pytest.approx(expected)


@pytest.mark.always
def test_the_loss_matches_a_hand_worked_one():
    outputs = Outputs(jnp.log(jnp.full((2, 2), 0.5)), jnp.array([[1.0], [0.0]]), {}, None)
    # Ratios 2 and 0.625; advantages +1 and -1 once normalised; value targets 2 and -2.
    old = Decision(
        jnp.array([0, 1]), jnp.log(jnp.array([0.25, 0.8])), jnp.zeros(2), jnp.zeros((2, 1))
    )
    batch = Trajectory(Observation(None, None), old, None)
    loss, _ = ok.PPO().loss(outputs, batch, jnp.array([2.0, -2]), PPOSettings(entropy=0.1))
    policy, value = -(1.2 - 0.8) / 2, 0.5 * (1.8**2 + 2**2) / 2
    assert loss == pytest.approx(policy + 0.5 * value - 0.1 * np.log(2), rel=1e-5)


def test_tagged_data_keeps_its_tags_through_shuffling():
    tag = np.arange(5 * 3 * 2).reshape(5, 3, 2)
    observation = Observation(own=np.tile(tag[..., None], 7), first=tag, other=tag)
    batch = Trajectory(observation, Decision(tag, tag, tag), tag, tag[0], tag[0]).of_envs(
        np.array([2, 0])
    )
    for part in (
        batch.observation.own[..., 6],
        batch.observation.other,
        batch.decision.value,
        batch.next_value,
    ):
        assert same(part, tag[:, [2, 0]])
    assert same(batch.memory, tag[0, [2, 0]])


def test_actor_and_critic_are_clipped_apart():
    gradient = {"actor_head": jnp.array([3.0, 4.0]), "critic_head": jnp.array([0.1])}
    chain = optimiser(PPOSettings(max_grad_norm=0.5))
    adam = jax.jit(chain.update)(gradient, chain.init(gradient))[1][1]
    clipped = {name: 10 * mean for name, mean in adam.mu.items()}  # It keeps a tenth of the first.
    assert clipped["actor_head"].tolist() == pytest.approx([0.3, 0.4])
    assert clipped["critic_head"].tolist() == pytest.approx([0.1])


@pytest.mark.parametrize("shape", [(9, 4), (4, 9)])
def test_muon_evens_out_any_layers_singular_values_and_leaves_heads_and_biases(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    step = jnp.array(left * [20, 8, 3, 1] @ right)
    before = {"actor_mine": {"kernel": step, "bias": step[0]}, "actor_head": {"kernel": step}}
    after = even_out(before, ok.ActorCritic.without_muon)
    strengths = left.T @ after["actor_mine"].pop("kernel") @ right.T
    np.testing.assert_allclose(strengths, np.diag(np.diag(strengths)), atol=1e-3)
    assert 0.6 * 3 < np.diag(strengths).min() < np.diag(strengths).max() < 1.5 * 3
    assert same(after, before | {"actor_mine": {"bias": step[0]}})


@pytest.mark.parametrize("partner", ["self", "scripted"])
def test_an_update_reuses_no_key(partner):
    runner = make_plan("quick", TINY | {"partner": partner}).runner(1000)
    with jax.debug_key_reuse(True):
        state = jax.eval_shape(runner.init, KEY)
        traced = jax.make_jaxpr(jax.jit(runner.update))
        assert traced(state).out_avals
        with pytest.raises(jax.errors.KeyReuseError):
            jax.jit(lambda state: (runner.update(state), runner.update(state))).lower(state)


@pytest.mark.parametrize(
    ("memory", "critic", "low", "high"),
    [
        ("none", "ippo", 0.8, 1.2),
        ("gru", "ippo", 1.9, 2),
        ("lstm", "mappo", 1.9, 2),
        ("s5", "ippo", 1.9, 2),
    ],
)
def test_a_task_that_needs_memory_is_learned_with_it_and_not_without(memory, critic, low, high):
    settings = {"network.memory": memory, "network.critic": critic, "network.shared_trunk": False}
    run = toy.train(settings=settings | {"envs": 64, "ppo.learning_rate": 0.01}, steps=64 * 3 * 80)
    assert low <= run.logs["train_return"].tail(10).mean() <= high


def test_the_critic_learns_a_known_value():
    settings = {"envs": 64, "ppo.discount": 0.5, "ppo.learning_rate": 0.01}
    settings |= {"network.memory": "gru", "reward.shaping_start": 0, "reward.shaping_end": 0}
    player = toy.train(settings=settings, steps=64 * 3 * 150).policy.player
    views = jnp.array([[1.0, 0, 0], [0, 1 / 3, 0], [0, 2 / 3, 0]])[:, None, None]
    observation = Observation(views, jnp.array([True, False, False])[:, None, None])
    values = player.unroll(player.blank_memory((1, 1)), observation)[2]
    assert values.ravel().tolist() == pytest.approx([0.5, 1, 2], abs=0.1)


def test_a_chef_learns_to_cook(optimised):
    room = "WWPWW\nOA AO\nW   W\nWBXWW"
    settings = {"envs": 32, "rollout_steps": 50, "evaluate_every": 0, "env.time_limit": 200}
    run = ok.train("quick", levels=room, steps=250_000, settings=settings, progress=False)
    assert run.logs["train_return"].iloc[0] < 10 and run.logs["train_return"].iloc[-1] > 60
