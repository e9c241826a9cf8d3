import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toy
from helpers import KEY, ppo_loss, same

from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import stack, take
from ocued_kit.learning import rollout as playing
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.network import ActorCritic
from ocued_kit.models.player import NetworkPlayer, chosen, sample
from ocued_kit.models.settings import NetworkSettings

CUES = jnp.array([0, 1, 1, 0, 1])


def new_player(env, view, **settings):
    network = ActorCritic(NetworkSettings(hidden=(7,), memory_size=12, **settings), env.actions)
    params = jax.jit(lambda: initial_params(KEY, network, observation_shape(env, view)))()
    # A fresh policy is almost uniform, which would hide most mistakes.
    params["actor_head"]["kernel"] *= 300
    return NetworkPlayer(view, network, params)


def two_rollouts(env, levels, seats, steps):
    @jax.jit
    def run(seats):
        keys, contexts = jax.random.split(KEY, 3), playing.prepare(levels, seats)

        def stretch(games, key):
            return playing.rollout(env, key, levels, contexts, seats, games, steps)

        return jax.lax.scan(stretch, playing.start(env, keys[0], levels, seats), keys[1:])[1]

    stretches = run(seats)
    return [jax.tree.map(lambda x, i=i: x[i], stretches) for i in (0, 1)] + [
        playing.join(stretches)
    ]


@pytest.mark.parametrize("critic", ["ippo", "mappo"])
@pytest.mark.parametrize("memory", ["none", "gru", "lstm", "s5"])
def test_replay_gives_the_stored_outputs_and_a_gradient_to_every_parameter(memory, critic):
    env = toy.Cue()
    player = new_player(env, toy.Glimpse(), memory=memory, critic=critic)
    for played in two_rollouts(env, CUES, playing.self_play(env, player, 5, True), steps=4):
        assert played.outcome.done[:-1].any()
        kept = played.learner.of_envs(jnp.array([3, 0, 4]))
        _, log_probs, value = jax.jit(player.unroll)(kept.memory, kept.observation)
        replayed = chosen(log_probs, kept.decision.action)
        np.testing.assert_allclose(replayed, kept.decision.log_prob, atol=1e-5)
        np.testing.assert_allclose(value[..., 0], kept.decision.value, atol=1e-5)

    advantage = jax.random.normal(KEY, kept.decision.value.shape)
    gradient = jax.jit(jax.grad(lambda p: ppo_loss(p, kept, advantage)))
    for path, leaf in jax.tree.leaves_with_path(gradient(player).params):
        assert np.any(leaf), path


@pytest.mark.always
def test_memory_is_cleared_between_episodes_and_kept_within_one():
    env = toy.Cue()
    seats = playing.self_play(env, new_player(env, toy.Glimpse(), memory="lstm"), 5, True)
    value = two_rollouts(env, CUES, seats, steps=4)[2].trajectories[0].decision.value
    np.testing.assert_allclose(value[:3], value[3:6], atol=1e-6)
    assert (
        abs(value[2, 0, 0] - value[2, 1, 0]) > 1e-3
    )  # The same observation, after different cues.


class WithClock(toy.Glimpse):
    shows_clock = True


@pytest.mark.parametrize(
    ("true_end", "view", "bootstraps"),
    [(True, toy.Glimpse(), False), (False, WithClock(), False), (False, toy.Glimpse(), True)],
)
def test_only_a_time_limit_that_the_view_hides_is_bootstrapped(true_end, view, bootstraps):
    env = toy.Cue(true_end=true_end)
    player = new_player(env, view)
    seats = playing.self_play(env, player, 5, True)
    first, second, _ = two_rollouts(env, CUES, seats, steps=4)
    kept, last_state = first.trajectories[0], jax.tree.map(lambda x: x[2], first.state)
    observation = playing.look(seats[0], None, last_state, jnp.zeros(5, bool))
    at_limit = player.act(KEY, player.blank_memory((5, 2)), observation)[1].value
    assert np.all(at_limit)
    expected = [*kept.decision.value[1:3], at_limit * bootstraps]
    expected.append(second.trajectories[0].decision.value[0])
    np.testing.assert_allclose(kept.next_value, expected, atol=1e-6)


def test_the_level_stays_the_same_over_two_and_a_half_episodes():
    env = kitchen.Kitchen(time_limit=4)
    levels = stack(list(kitchen.test_levels().values()))
    seats = playing.self_play(env, new_player(env, kitchen.GridView()), 5)
    played = two_rollouts(env, levels, seats, steps=5)[2]
    assert played.state.time[:, 0].tolist() == [1, 2, 3, 4, 1, 2, 3, 4, 1, 2]
    assert (played.state.level.cells == levels.cells).all()


def test_players_with_different_views_each_act_in_their_own_seat():
    env, agent = kitchen.Kitchen(time_limit=4), jnp.array([0, 1, 1, 0, 1])
    levels = stack(list(kitchen.test_levels().values()))
    player, partner = (new_player(env, view) for view in (kitchen.GridView(), kitchen.LocalView()))
    seats = playing.side_by_side(player, partner, agent, learns=True)
    played = two_rollouts(env, levels, seats, steps=3)[0]
    kept, games = played.trajectories[0], jnp.arange(5)
    assert played.trajectories[1] is None
    assert same(kept.decision.action[..., 0], played.actions[:, games, agent])
    views = jax.vmap(env.observe)(jax.tree.map(lambda x: x[0], played.state))
    assert same(kept.observation.own[1, :, 0], views[games, agent])


def test_actions_are_sampled_in_proportion_and_never_when_masked():
    log_probs = jax.nn.log_softmax(jnp.array([-1e9, 0.0, -1e9, np.log(3), -1e9]))
    shares = np.bincount(sample(KEY, jnp.tile(log_probs, (20_000, 1))), minlength=5) / 20_000
    assert not shares[::2].any() and shares[3] == pytest.approx(0.75, abs=0.01)


class Uneven(toy.Cue):
    """Time runs out after two steps on level 0, and after three on level 1."""

    def step(self, key, state, actions):
        state, outcome = super().step(key, state, actions)
        done = state["time"] >= 2 + state["cue"]
        return state, outcome.replace(done=done, truncated=done)


def test_every_time_limit_is_bootstrapped_with_the_memory_of_its_own_moment():
    env = Uneven()
    player = new_player(env, toy.Glimpse(), memory="gru")
    seats = playing.self_play(env, player, 5, True)
    played = jax.jit(lambda: playing.play(env, KEY, CUES, seats, steps=7))()
    kept, act, memory = played.learner, jax.jit(player.act), player.blank_memory((5, 2))
    assert played.outcome.truncated.sum(0).tolist() == [3, 2, 2, 3, 2]
    for time in range(7):
        observation, state = take((kept.observation, played.state), time)
        memory, _ = act(KEY, memory, observation)
        _, ahead = act(KEY, memory, playing.look(seats[0], None, state, jnp.zeros(5, bool)))
        np.testing.assert_allclose(kept.next_value[time], ahead.value, atol=1e-6)
