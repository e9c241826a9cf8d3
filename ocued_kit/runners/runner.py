"""What every curriculum is made of: levels to draw, `play` and `learn`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Environment, Player
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.advantages import RewardSettings, advantages, training_reward
from ocued_kit.learning.ppo import Metrics, PPOSettings, Student, ppo_update
from ocued_kit.learning.rollout import Rollout, Seat
from ocued_kit.models.player import NetworkPlayer, initial_params, observation_shape
from ocued_kit.registry import Registry


class RunnerState(struct.PyTreeNode):
    """All that a run must remember to go on. A checkpoint is this, and nothing else."""

    key: Array
    student: Student
    extra: Any = None  # Any pytree of the curriculum's own, such as a buffer of levels.


@dataclass(frozen=True, eq=False)
class Runner(ABC):
    """The base of a curriculum. A subclass writes `update`, and `init` if it keeps more state."""

    env: Environment
    player: NetworkPlayer  # What a student starts from. With no params, it gets fresh ones.
    ppo: PPOSettings
    reward: RewardSettings
    envs: int
    rollout_steps: int
    fade_steps: int
    given_levels: Any = None  # A stack of levels that stands in for the generator.
    partner: Player | None = None  # None is self-play.

    def init(self, key: Array) -> RunnerState:
        """The state before the first round."""
        key, student_key = jax.random.split(key)
        return RunnerState(key, self.new_student(student_key))

    @abstractmethod
    def update(self, state: RunnerState) -> tuple[RunnerState, Metrics]:
        """One round: whole episodes on fixed levels. Every scalar that it returns is logged."""

    def new_student(self, key: Array) -> Student:
        """A student who has not learned anything in this run."""
        player = self.player
        if player.params is None:
            observation = observation_shape(self.env, player.view)
            player = player.replace(params=initial_params(key, player.network, observation))
        return Student.create(player)

    def new_levels(self, key: Array, count: int | None = None) -> Any:
        """A stack of random levels, one for each env unless `count` is given."""
        count = count or self.envs
        if self.given_levels is None:
            return jax.vmap(self.env.random_level)(jax.random.split(key, count))
        picked = jax.random.randint(key, (count,), 0, _count(self.given_levels))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf)[picked], self.given_levels)

    def seats(self, student: Student, count: int | None = None) -> list[Seat]:
        """The student in self-play or, beside a partner, in each seat for half of the games."""
        count = count or self.envs
        if self.partner is None:
            return playing.self_play(self.env, student.player, count, learns=True)
        return playing.cross_play(student.player, self.partner, jnp.arange(count) % 2, learns=True)

    def play(self, key: Array, tasks: Any, seats: Sequence[Seat]) -> Rollout:
        """Whole episodes on a stack of levels, with no learning."""
        return playing.play(self.env, key, tasks, seats)

    def learn(
        self, key: Array, student: Student, rollout: Rollout, seat: int = 0
    ) -> tuple[Student, Metrics]:
        """One PPO update on what `student` did in `rollout`."""
        experience = rollout.experience[seat]
        assert experience is not None, "Only a seat with learns=True keeps its experience."
        progress = student.steps / float(self.fade_steps)
        reward = training_reward(rollout.outcome, self.reward, progress)
        reward = jnp.take_along_axis(reward, experience.agents[None], axis=2)
        advantage = advantages(
            reward,
            experience.decision.value,
            experience.next_value,
            rollout.outcome.done,
            self.ppo.discount,
            self.ppo.gae_lambda,
        )
        return ppo_update(key, student, experience, advantage, self.ppo, progress)

    def play_and_learn(
        self, key: Array, student: Student, tasks: Any
    ) -> tuple[Student, Rollout, Metrics]:
        """Whole episodes, with a pause to learn after every `rollout_steps` steps."""
        seats = self.seats(student, _count(tasks))
        contexts = playing.prepare(tasks, seats)

        def stretch(carry: Any, key: Array) -> Any:
            student, games = carry
            play_key, learn_key = jax.random.split(key)
            seats = self.seats(student, _count(tasks))
            games, rollout = playing.rollout(
                self.env, play_key, tasks, contexts, seats, games, self.rollout_steps
            )
            student, metrics = self.learn(learn_key, student, rollout)
            return (student, games), (rollout, metrics)

        start_key, key = jax.random.split(key)
        games = playing.start(self.env, start_key, tasks, seats)
        keys = jax.random.split(key, self.env.time_limit // self.rollout_steps)
        (student, _), (stretches, metrics) = jax.lax.scan(stretch, (student, games), keys)
        return student, playing.join(stretches), jax.tree.map(jnp.mean, metrics)

    def report(self, rollout: Rollout) -> Metrics:
        """How a rollout went, for the logs. The loop adds up `steps_played` over rounds."""
        solved = rollout.mean_over_episodes(rollout.score > self.env.solved_above)
        return {
            "steps_played": jnp.array(rollout.score.size),
            "train_return": rollout.returns().mean(),
            "train_solved": solved.mean(),
        }


CURRICULA: Registry[type[Runner]] = Registry("curriculum")


def _count(levels: Any) -> int:
    return len(jax.tree.leaves(levels)[0])
