"""A teacher who learns to design levels: PAIRED and its kin (Dennis et al., 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import join_stacks, take
from ocued_kit.errors import KitError, about
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.ppo import Metrics, Student, learn_from_reward
from ocued_kit.learning.rollout import Rollout
from ocued_kit.models.network import ActorCritic
from ocued_kit.models.player import NetworkPlayer, initial_params, observation_shape
from ocued_kit.models.settings import Layers, NetworkSettings
from ocued_kit.runners.runner import CURRICULA, Runner, RunnerState


class TeacherSettings(Layers):
    """The `teacher.*` settings. Its other PPO settings are the students'."""

    students: int = Field(3, ge=2, le=64)
    repeats: int = Field(2, ge=1)
    epochs: int | None = Field(None, ge=1)
    minibatches: int = Field(4, ge=1)
    learning_rate: float = Field(1e-3, gt=0)
    entropy: float = Field(0.05, ge=0)
    discount: float = Field(1.0, ge=0, le=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)


@CURRICULA.register("paired")
@dataclass(frozen=True, eq=False, kw_only=True)
class PAIRED(Runner):
    """The run's student is the protagonist. `state.extra` is the teacher and a stack of rivals."""

    teacher: TeacherSettings

    ignores: ClassVar = {"teacher.students": "it has two. population-paired takes any number"}

    def update(self, state: RunnerState) -> tuple[RunnerState, Metrics]:
        key, design_key, play_key, teach_key = jax.random.split(state.key, 4)
        teacher, rivals = state.extra
        designing, designs = self.design(design_key, teacher)
        levels = take(designs, jnp.arange(self.envs) // self.teacher.repeats)

        def study(turn: tuple[Array, Student]) -> Any:
            key, student = turn
            learned, rollout, losses = self.play_and_learn(key, student, levels)
            trial = self.trial(student, rollout)
            best = trial.best_return.reshape(-1, self.teacher.repeats).max(1)
            mean = trial.mean_return.reshape(-1, self.teacher.repeats).mean(1)
            return learned, best, mean, self.report(rollout) | losses

        everyone = join_stacks(take(state.student, None), rivals)
        keys = jax.random.split(play_key, self.students)
        everyone, best, mean, reports = jax.lax.map(study, (keys, everyone))

        reward = self.teacher_reward(best, mean)
        teacher, losses = self.teach(teach_key, teacher, designing, reward, state.student)
        metrics = self._report_all(reports, reward, losses)
        return RunnerState(
            key, take(everyone, 0), (teacher, take(everyone, slice(1, None)))
        ), metrics

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        """[level], from each student's best and mean return, [student, level]."""
        return jnp.maximum(best[1] - mean[0], 0)

    @property
    def students(self) -> int:
        """How many teams learn from the teacher's levels."""
        return 2

    def init(self, key: Array) -> RunnerState:
        key, teacher_key, student_key = jax.random.split(key, 3)
        designer = self.env.designer()
        network = ActorCritic(self._teachers_layers, designer.actions)
        params = initial_params(teacher_key, network, observation_shape(designer, designer.view))
        teacher = Student.create(NetworkPlayer(designer.view, network, params))
        everyone = jax.lax.map(self.new_student, jax.random.split(student_key, self.students))
        return RunnerState(key, take(everyone, 0), (teacher, take(everyone, slice(1, None))))

    def design(self, key: Array, teacher: Student) -> tuple[Rollout, Any]:
        """The teacher's episodes, and the stack of levels that they end in."""
        designer, count = self.env.designer(), self.envs // self.teacher.repeats
        noise_key, play_key = jax.random.split(key)
        noise = jax.vmap(designer.random_level)(jax.random.split(noise_key, count))
        seats = playing.self_play(designer, teacher.player, count, learns=True)
        designing = playing.play(designer, play_key, noise, seats)
        return designing, jax.vmap(designer.level)(take(designing.state, -1))

    def teach(
        self, key: Array, teacher: Student, designing: Rollout, reward: Array, student: Student
    ) -> tuple[Student, Metrics]:
        """One PPO update of the teacher, whose only reward comes on its last step."""
        own = {"epochs", "minibatches", "learning_rate", "entropy", "discount", "gae_lambda"}
        ppo = self.ppo.model_copy(update=self.teacher.model_dump(include=own, exclude_none=True))
        rewards = (designing.outcome.done * reward)[..., None]
        return learn_from_reward(key, teacher, designing, rewards, ppo, self.progress(student))

    def check(self) -> None:
        self.env.require("designer", "A teacher designs the levels")
        if self.given_levels is not None:
            raise KitError("A teacher designs its own levels, so it cannot train on given ones.")
        if self.joint:
            raise KitError("A teacher designs levels, not partners. Set pairing.joint=false.")
        with about("The teacher"):
            _ = self._teachers_layers
        repeats, minibatches = self.teacher.repeats, self.teacher.minibatches
        if self.envs % (repeats * minibatches):
            raise KitError(
                f"envs ({self.envs}) must be divisible by teacher.repeats ({repeats}) times "
                f"teacher.minibatches ({minibatches}), because a minibatch holds whole designs."
            )

    @property
    def _teachers_layers(self) -> NetworkSettings:
        own = self.teacher.model_dump(include=set(Layers.model_fields))
        return NetworkSettings.checked(own | {"precision": self.player.network.settings.precision})

    def _report_all(self, reports: Metrics, reward: Array, losses: Metrics) -> Metrics:
        """The protagonist's report, with the others' part in the round."""
        metrics = take(reports, 0) | {f"teacher_{name}": value for name, value in losses.items()}
        metrics["trained_on"]["score"] = jnp.repeat(reward, self.teacher.repeats)
        metrics["steps_played"] = reports["steps_played"].sum()
        if self.students > 1:
            metrics["rival_return"] = reports["train_return"][1:].mean()
        return metrics


@CURRICULA.register("population-paired")
class PopulationPAIRED(PAIRED):
    """Any number of students, and whoever does best on a level is its antagonist."""

    ignores: ClassVar = {}

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        return best.max(0) - mean.mean(0)

    @property
    def students(self) -> int:
        return self.teacher.students


@CURRICULA.register("minimax")
class Minimax(PAIRED):
    """One student, and a teacher who wants it to fail."""

    ignores: ClassVar = {"teacher.students": "it has one"}

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        return -mean[0]

    @property
    def students(self) -> int:
        return 1
