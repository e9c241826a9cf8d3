"""A learner of one's own: a loss term, a head and a metric more, under any curriculum."""

from dataclasses import dataclass, replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import ladder
import optax
import pytest
import toy
from helpers import KEY, same

import ocued_kit as ok


class GuessSettings(ok.Settings):
    weight: float = 1.0


@dataclass(frozen=True)
class Guessing(ok.PPO):
    guess: GuessSettings = GuessSettings()  # noqa: RUF009

    def heads(self, actions):
        return {"partner": nn.Dense(actions)}

    def loss(self, outputs, batch, advantage, ppo):
        loss, metrics = super().loss(outputs, batch, advantage, ppo)
        logits, truth = outputs.heads["partner"], batch.partner_action
        error = optax.softmax_cross_entropy_with_integer_labels(logits, truth).mean()
        return loss + self.guess.weight * error, metrics | {"guess_loss": error}


class Counting(ok.PPO):
    """The ladder has one agent, so there is no partner to guess."""

    def heads(self, actions):
        return {"own": nn.Dense(3)}

    def loss(self, outputs, batch, advantage, ppo):
        loss, metrics = super().loss(outputs, batch, advantage, ppo)
        size = jnp.mean(outputs.heads["own"] ** 2)
        return loss + size, metrics | {"size": size}


@pytest.fixture(autouse=True)
def guessing(own_names):
    ok.register_learner("guessing")(Guessing)


@pytest.mark.parametrize("curriculum", ladder.CURRICULA)
def test_every_curriculum_takes_it_and_reports_its_metric(curriculum):
    runner = replace(ladder.runner(curriculum), learner=Counting())
    state, metrics = jax.eval_shape(runner.update, jax.eval_shape(runner.init, KEY))
    assert metrics["size"].shape == () and "teacher_size" not in metrics
    assert state.student.heads["own"]["params"]["bias"].shape == (3,)


def test_its_head_learns_what_the_partner_does_and_is_resumed_but_not_shipped(tmp_path):
    settings = {"learner": "guessing", "ppo.learning_rate": 0.03, "anneal_steps": 720}
    train = lambda out, steps: toy.train(out, settings, partner="stay", steps=steps)  # noqa: E731
    train(tmp_path, 360)
    resumed, unbroken = train(tmp_path, 720), train(None, 720)
    assert resumed.logs.equals(unbroken.logs) and resumed.config.guess.weight == 1
    first, *_, last = resumed.logs["guess_loss"]
    assert first > 0.2 and last < 0.02  # The partner always stays, and the learner does not.
    assert same(ok.load_policy(tmp_path).params, resumed.policy.params)


def test_a_round_without_learning_logs_no_number_for_it():
    ok.register_learner("counting")(Counting)
    settings = ladder.settings("robust-plr", {"learner": "counting"})
    logs = ok.train("quick", settings=settings, progress=False).logs
    assert logs["size"].notna().tolist() == (logs["replayed"] == 1).tolist()
    assert logs["replayed"].nunique() == 2


def test_an_agent_that_is_alone_has_no_partner_action():
    with pytest.raises(ok.KitError, match="needs an environment of two agents, not 1"):
        ok.train("quick", settings=ladder.settings("dr", {"learner": "guessing"}))


def test_a_network_that_shows_no_features_is_refused_with_the_remedy():
    @ok.register_network("closed")
    class Closed(ok.ActorCritic):
        @nn.compact
        def __call__(self, memory, observation):
            logits = nn.Dense(self.actions, name="actor_head")(observation.own)
            return memory, logits, jnp.zeros_like(logits[..., :1])

    with pytest.raises(ok.KitError, match=r"heads need features.* self\.sow"):
        toy.train(None, {"learner": "guessing", "network.architecture": "closed"})
