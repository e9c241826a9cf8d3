from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toy as cue
from helpers import KEY, ppo_loss

import ocued_kit as ok
from ocued_kit.envs.contract import Decision, Player
from ocued_kit.labs.transformer import BothViews, Guesser, evaluate_apart
from ocued_kit.learning.rollout import play, self_play, side_by_side
from ocued_kit.models.player import chosen


@ok.register_env("doors")
@dataclass(frozen=True)
class Doors(cue.Cue):
    """Agents who look alike earn 1 by differing. Drawing apart, they earn a half at best."""

    def step(self, key, state, actions):
        done = state["time"] + 1 >= self.time_limit
        reward = (actions[0] != actions[1]) / self.time_limit
        return state | {"time": state["time"] + 1}, ok.Outcome(reward, jnp.zeros(2), done, done)


@ok.register_view("seatless")
class Seatless(ok.View):
    def observe(self, context, state, seat):
        return jnp.array([state["time"] / 3, state["cue"]])


MAT = {"env.name": "doors", "view": "seatless", "network.architecture": "mat"}


@pytest.fixture(scope="module")
def mat():
    settings = {"network.memory": "gru", "steps": 18 * 60, "ppo.learning_rate": 1e-3}
    return cue.train(settings=MAT | settings | {"ppo.entropy": 0.2, "ppo.discount": 0}).policy


def test_it_learns_what_agents_who_draw_apart_cannot(mat, tmp_path):
    mat.compact().save(tmp_path / "mat.safetensors")
    assert (
        ok.evaluate(tmp_path / "mat.safetensors", [np.int32(0)], episodes=64)["return"].mean() > 0.8
    )


def test_stepwise_and_teacher_forced_agree_and_an_agent_sees_only_those_before_it(mat):
    @jax.jit
    def measure(player):
        seats = self_play(mat.env, player, 5, learns=True)
        seen = play(mat.env, KEY, jnp.arange(5) % 2, seats, steps=7).learner
        taken = seen.decision.action

        def forced(actions, own):
            observation = seen.observation.replace(actions=actions, own=own)
            return player.unroll(seen.memory, observation)[1:]

        advantage, own = jax.random.normal(KEY, taken.shape), seen.observation.own
        gradient = jax.grad(lambda p: ppo_loss(p, seen, advantage))(player)
        # As played, then with each agent's action changed, then with the second's view changed.
        others = [taken.at[..., agent].set(1 - taken[..., agent]) for agent in (0, 1)]
        cases = jnp.stack([taken, *others, taken]), jnp.stack([own] * 3 + [own.at[:, :, 1].add(1)])
        return seen.decision, jax.vmap(forced)(*cases), gradient.params

    decision, ((log_probs, *changes), (values, *_)), gradient = measure(mat.player)
    assert np.allclose(chosen(log_probs, decision.action), decision.log_prob, atol=1e-5)
    assert np.allclose(values, decision.values, atol=1e-5)
    moved = [(np.abs(other - log_probs).max((0, 1, 3)) > 1e-6).tolist() for other in changes]
    assert moved == [[False, True], [False, False], [True, True]]
    assert all(
        np.any(leaf)
        for name in gradient
        for leaf in jax.tree.leaves(gradient[name])
        if leaf.ndim > 1 and "encoder" not in name
    )


def test_copies_that_must_guess_each_others_draw_do_worse(mat):
    assert evaluate_apart(mat, mat, [np.int32(0)], episodes=64)["return"].mean() < 0.7


class Seated(Player):
    def act(self, key, memory, observation):
        return memory, Decision(jnp.broadcast_to(jnp.arange(2), observation.first.shape))


def test_a_guesser_does_its_own_seats_part():
    guesser = Guesser(BothViews(Seatless()), Seated(Seatless()))
    played = play(Doors(), KEY, jnp.zeros(2, int), side_by_side(guesser, guesser, jnp.arange(2)))
    assert (played.actions == np.arange(2)).all()


def test_it_is_refused_a_partner_and_settings_that_it_cannot_honour(mat, tmp_path):
    for first, second in [(mat, "random"), ("stay", mat)]:
        with pytest.raises(ok.KitError, match="joint policy cannot play with a partner"):
            ok.evaluate(first, [np.int32(0)], partner=second)
    for partner in ("random", "partner-design"):
        with pytest.raises(ok.KitError, match="joint policy"):
            cue.train(tmp_path / "run", MAT, partner=partner)
    with pytest.raises(ok.KitError, match="shared_trunk=true"):
        cue.train(tmp_path / "run", MAT | {"network.shared_trunk": False})
    with pytest.raises(ok.KitError, match="no such policy"):
        evaluate_apart(mat, "no/such/run")
    assert not list(tmp_path.iterdir())
