"""A teacher who learns to design levels: PAIRED and its kin (Dennis et al., 2020)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import join_stacks, take, where
from ocued_kit.errors import KitError, about
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.ppo import PPO, Metrics, Student, advantages_in
from ocued_kit.learning.rollout import Rollout
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.network import ActorCritic
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.settings import Layers, NetworkSettings
from ocued_kit.runners.buffer import Buffer
from ocued_kit.runners.plr import PLRSettings, Replaying
from ocued_kit.runners.runner import CURRICULA, Round, RunnerState, reported


class TeacherSettings(Layers):
    """The `teacher.*` settings. Its other PPO settings are the students'."""

    students: int = Field(3, ge=2, le=64)
    regret: Literal["absolute", "relative"] = "absolute"
    replay: float = Field(0.0, ge=0, lt=1)
    repeats: int = Field(2, ge=1)
    epochs: int | None = Field(None, ge=1)
    minibatches: int = Field(4, ge=1)
    learning_rate: float = Field(1e-3, gt=0)
    entropy: float = Field(0.05, ge=0)
    discount: float = Field(1.0, ge=0, le=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)


class Results(NamedTuple):
    """How the students fared. Arrays begin `[student]`, and the first is the protagonist."""

    rollout: Rollout
    losses: Metrics
    best_return: Array  # [student, design]
    mean_return: Array
    scored: Any  # If there is a buffer: each level's score, and the best return ever seen on it.


PROTAGONIST, ANTAGONIST = 0, 1
NO_COIN = {"plr.replay_chance": "teacher.replay says how much of every round is replayed"}


def relative(regret: Array, best: Array) -> Array:
    """Regret as a share of the best return, and 0 where nobody earned anything.

    It is squared, or the many levels that are nearly mastered would outweigh the few that are not.
    """
    size = jnp.maximum(jnp.abs(best), regret)  # Where returns can be negative, regret may be more.
    return jnp.where(size == 0, 0.0, regret / size) ** 2


@CURRICULA.register("paired")
@dataclass(frozen=True, eq=False, kw_only=True)
class PAIRED(Replaying):
    """The teacher is paid the regret of the run's student, the protagonist.

    With `teacher.replay`, `state.buffer` keeps the best designs (REPAIRED: Jiang et al., 2021).
    """

    teacher: TeacherSettings = field(default_factory=TeacherSettings)  # Not its weights.

    ignores: ClassVar = NO_COIN | {
        "teacher.students": "it has two. population-paired takes any number"
    }

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, design_key, play_key, teach_key, draw_key = jax.random.split(state.key, 5)
        designing, designs = self.design(design_key, state.teacher)  # The teacher builds levels.
        buffer, levels = self._with_replays(draw_key, state.buffer, designs)
        protagonist, antagonist, results = self._train_students(play_key, state, levels)
        regret = self.teacher_reward(results.best_return, results.mean_return)
        if self.teacher.regret == "relative":
            regret = relative(regret, results.best_return.max(0))
        teacher, losses = self.teach(teach_key, state.teacher, designing, regret, state.student)
        if buffer is not None:  # REPAIRED: offer the levels to the students' one buffer.
            scores, best_returns = results.scored
            buffer = self._keep(buffer, levels, scores.mean(0), best_returns.max(0))
        state = state.replace(key=key, student=protagonist, antagonist=antagonist)
        state = state.replace(teacher=teacher, buffer=buffer)
        return state, self._as_round(designs, results, regret, losses)

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        """[level], from each student's best and mean return, [student, level]."""
        regret = best[ANTAGONIST] - mean[PROTAGONIST]
        return jnp.maximum(regret, 0)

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
        students = jax.lax.map(self.new_student, jax.random.split(student_key, self.students))
        state = RunnerState(key, take(students, PROTAGONIST), teacher=teacher)
        buffer = self._new_buffer() if self._replays else None
        return state.replace(antagonist=take(students, slice(ANTAGONIST, None)), buffer=buffer)

    def design(self, key: Array, teacher: Student) -> tuple[Rollout, Any]:
        """The teacher's episodes, and the stack of levels that they end in."""
        designer, count = self.env.designer(), self._designs
        noise_key, play_key = jax.random.split(key)
        noise = jax.vmap(designer.random_level)(jax.random.split(noise_key, count))
        seats = playing.self_play(designer, teacher.player, count, learns=True)
        designing = playing.play(designer, play_key, noise, seats)
        return designing, jax.vmap(designer.level)(take(designing.state, -1))

    def _with_replays(self, key: Array, buffer: Buffer | None, designs: Any) -> tuple[Any, Any]:
        """A level for each env: the designs, and then earlier ones, once the buffer is ready."""
        levels = take(designs, jnp.arange(self.envs) // self.teacher.repeats % self._designs)
        if buffer is None:
            return buffer, levels
        drawn, replayed, _ = self.draw(key, buffer, self._replays)
        mixed = join_stacks(take(levels, slice(-self._replays)), replayed)
        return where(self.ready(buffer), (drawn, mixed), (buffer, levels))

    def _train_students(
        self, key: Array, state: RunnerState, levels: Any
    ) -> tuple[Student, Student, Results]:
        """The protagonist and each antagonist play `levels` and learn, by one compiled program."""
        repeats = jnp.arange(self.envs - self._replays).reshape(self._designs, -1)

        def train(turn: tuple[Array, Student]) -> tuple[Student, Results]:
            key, student = turn
            learned, rollout, losses = self.play_and_learn(key, student, levels)
            trial = self.trial(student, rollout)
            scored = None if state.buffer is None else self._score(state.buffer, levels, trial)
            if self.teacher.regret == "relative":  # Shaped reward pays on impossible levels.
                trial = trial.unshaped
            best, mean = trial.best_return[repeats].max(1), trial.mean_return[repeats].mean(1)
            return learned, Results(rollout, losses, best, mean, scored)

        students = join_stacks(take(state.student, None), state.antagonist)
        students, results = jax.lax.map(train, (jax.random.split(key, self.students), students))
        return take(students, PROTAGONIST), take(students, slice(ANTAGONIST, None)), results

    def teach(
        self, key: Array, teacher: Student, designing: Rollout, reward: Array, student: Student
    ) -> tuple[Student, Metrics]:
        """One PPO update of the teacher, whose only reward comes on its last step."""
        own = {"epochs", "minibatches", "learning_rate", "entropy", "discount", "gae_lambda"}
        changes = {name: value for name, value in self.teacher if name in own and value is not None}
        ppo = self.ppo.model_copy(update=changes)
        advantage = advantages_in(designing, (designing.outcome.done * reward)[..., None], ppo)
        return PPO().update(key, teacher, designing.learner, advantage, ppo, self.progress(student))

    def check(self) -> None:
        super().check()
        self.env.require("designer", "A teacher designs the levels")
        if self.given_levels is not None:
            raise KitError(
                "A teacher designs its own levels, so it cannot train on given ones.",
                keys=["curriculum", "levels"],
            )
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

    def notes(self) -> list[str]:
        if self.teacher.replay and not self._replays:
            return [
                f"Nothing is replayed: teacher.replay ({self.teacher.replay}) of {self.envs} envs "
                "rounds down to 0, as a multiple of teacher.repeats times teacher.minibatches."
            ]
        unused = not self.teacher.replay and self.plr != PLRSettings()
        return ["Not used, because teacher.replay is 0: the plr.* settings."] if unused else []

    @property
    def _replays(self) -> int:
        """Envs that replay. They are rounded down, so that the designs fill whole minibatches."""
        unit = self.teacher.repeats * self.teacher.minibatches
        return int(self.teacher.replay * self.envs / unit) * unit

    @property
    def _designs(self) -> int:
        return (self.envs - self._replays) // self.teacher.repeats

    @property
    def _teachers_layers(self) -> NetworkSettings:
        own = self.teacher.model_dump(include=set(Layers.model_fields))
        return NetworkSettings.checked(own | {"precision": self.player.network.settings.precision})

    def _as_round(self, designs: Any, results: Results, regret: Array, taught: Metrics) -> Round:
        """The protagonist's round. The teacher's losses and the others' returns are logged too."""
        rollout, losses = take((results.rollout, results.losses), PROTAGONIST)
        losses |= {f"teacher_{name}": value for name, value in taught.items()}
        if self.students > 1:
            returns = jax.vmap(Rollout.returns)(results.rollout)
            losses["antagonist_return"] = returns[ANTAGONIST:].mean(1).mean()
        if self._replays:  # Then the designs are not all that the students train on.
            facts = jax.vmap(self.env.describe)(designs)
            losses |= {f"design_{name}": jnp.nanmean(fact) for name, fact in facts.items()}
        scores = jnp.append(regret.repeat(self.teacher.repeats), jnp.full(self._replays, jnp.nan))
        return Round(rollout, losses, scores, other_steps=(self.students - 1) * rollout.steps)


@CURRICULA.register("population-paired")
class PopulationPAIRED(PAIRED):
    """Any number of students, and whoever does best on a level is its antagonist."""

    ignores: ClassVar = NO_COIN

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        return best.max(0) - mean.mean(0)  # The regret of the average student.

    @property
    def students(self) -> int:
        return self.teacher.students


@CURRICULA.register("minimax")
class Minimax(PAIRED):
    """One student, and a teacher who wants it to fail."""

    ignores: ClassVar = NO_COIN | {
        "teacher.students": "it has one",
        "teacher.regret": "its teacher is not paid in regret",
    }

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        return -mean[PROTAGONIST]

    @property
    def students(self) -> int:
        return 1
