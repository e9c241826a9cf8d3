"""Teaching the judge. It learns from labels, by the kit's own update with another loss."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ocued_kit.envs.contract import Decision, Observation, Player
from ocued_kit.envs.stacks import count_of, take
from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import Who
from ocued_kit.evaluation.population import Member, Meta, Population
from ocued_kit.labs.roles.network import IDRL, as_policy, cooks, verdicts
from ocued_kit.learning.partners import FrozenPopulation
from ocued_kit.learning.ppo import PPO, Metrics, Student, advantages
from ocued_kit.learning.rollout import Trajectory, side_by_side
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.runners.runner import CURRICULA, Round, Runner, RunnerState, reported


class Either(Player):
    """Acts as one of two players with the same view, by a timetable for one episode."""

    players: Sequence[NetworkPlayer]
    second: Any  # bool[time, env]: it is the second one's turn.

    def blank_memory(self, shape: tuple[int, ...]) -> Any:
        return jnp.int32(0), [player.blank_memory(shape) for player in self.players]

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        (time, memories), observation = memory, observation.replace(other=None)
        turns = zip(self.players, jax.random.split(key), memories, strict=True)
        (first_memory, first), (second_memory, second) = (
            player.act(own_key, own, observation) for player, own_key, own in turns
        )
        action = jnp.where(self.second[time, :, None], second.action, first.action)
        return (time + 1, [first_memory, second_memory]), Decision(action, value=0.0 * action)


def population(policies: Sequence[Who]) -> Population:
    """A population of these policies, to train beside."""
    return Population({str(n): Member(as_policy(who), Meta()) for n, who in enumerate(policies)})


def line_up(helpers: Sequence[Who], saboteurs: Sequence[Who]) -> Population:
    """The partners that `friend-or-foe` needs: helpers, and then as many saboteurs."""
    if not len(helpers) == len(saboteurs) > 0:
        raise KitError(f"Give as many helpers ({len(helpers)}) as saboteurs ({len(saboteurs)}).")
    return population([*helpers, *saboteurs])


def timetable(key: Array, steps: int, envs: int, changing: float) -> Array:
    """bool[time, env]: a random value for each episode. In a share of them, it changes once."""
    coin, changes, when = jax.random.uniform(key, (3, envs))
    return (coin < 0.5) ^ ((changes < changing) & (jnp.arange(steps)[:, None] > when * steps))


class JudgeLearner(PPO):
    """Trains the judge with PPO's minibatches and optimiser. Its `advantage` holds the labels."""

    def outputs(self, student: Student, batch: Trajectory) -> Any:
        return take(verdicts(student.player, batch.observation), jnp.s_[:, :, 0])

    def loss(self, outputs: Any, batch: Any, advantage: Array, ppo: Any) -> tuple[Array, Metrics]:
        """Cross-entropy for the relation network, and squared error for the danger network."""
        (log_odds, returns), (is_saboteur, is_wary, earned) = outputs, advantage.transpose(2, 0, 1)
        relation = optax.sigmoid_binary_cross_entropy(log_odds, 1 - is_saboteur).mean()
        case = jax.nn.one_hot(2 * is_saboteur.astype(int) + is_wary.astype(int), 4)
        danger = jnp.mean((jnp.sum(returns.reshape(case.shape) * case, -1) - earned) ** 2)
        right = jnp.mean((log_odds < 0) == is_saboteur)
        return relation + danger, {"danger_loss": danger, "right": right}


@CURRICULA.register("friend-or-foe")
class FriendOrFoe(Runner):
    """Trains the judge. The chef trusts at random, so the judge sees both stances in both roles."""

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, level_key, who_key, role_key, stance_key, play_key, learn_key = jax.random.split(
            state.key, 7
        )
        student, steps, levels = state.student, self.round_steps, self.new_levels(level_key)
        is_saboteur = timetable(role_key, steps, self.envs, changing=0.5)
        is_wary = timetable(stance_key, steps, self.envs, changing=0.25)
        chef = Either(student.player.view, cooks(student.player), is_wary)
        partner = self.two_faced(who_key, is_saboteur)
        seats = side_by_side(chef, partner, jnp.arange(self.envs) % 2, learns=True)
        rollout = self.play(play_key, levels, seats)

        reward = self.reward.scale * rollout.outcome.learning_reward[..., None]
        earned = advantages(
            reward, 0 * reward, 0 * reward, rollout.outcome.done, self.ppo.discount, 1
        )
        truth = jnp.stack([is_saboteur, is_wary, earned[..., 0]], axis=-1)
        seen = rollout.learner.replace(memory=None)
        student, losses = JudgeLearner().update(
            learn_key, student, seen, truth, self.ppo, self.progress(student)
        )
        return state.replace(key=key, student=student), Round(rollout, losses)

    def two_faced(self, key: Array, is_saboteur: Array) -> Either:
        """A helper and a saboteur from the line-up, who share a seat."""
        assert isinstance(self.partner, FrozenPopulation)
        half = count_of(self.partner.members) // 2
        picked = jax.random.randint(key, (2,), 0, half) + jnp.array([0, half])
        players = [take(self.partner.members, place) for place in picked]
        return Either(self.partner.view, players, is_saboteur)

    def check(self) -> None:
        if not isinstance(self.player.network, IDRL) or not self.player.params:
            raise KitError("friend-or-foe needs init=assemble(trusting, wary).")
        if not isinstance(self.partner, FrozenPopulation) or count_of(self.partner.members) % 2:
            raise KitError("friend-or-foe needs partner=line_up(helpers, saboteurs).")
        if self.joint or self.rollout_steps > self.env.time_limit:
            raise KitError(
                "friend-or-foe plays one episode a round, with partners of its own choosing. "
                "Keep rollout_steps within env.time_limit, and pairing.joint false."
            )
