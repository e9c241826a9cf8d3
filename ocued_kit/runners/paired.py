"""A teacher who learns to design levels: PAIRED and its kin (Dennis et al., 2020)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import join_stacks, take, where
from ocued_kit.errors import KitError, about
from ocued_kit.learning.ppo import Metrics, Student
from ocued_kit.learning.rollout import Rollout
from ocued_kit.runners.buffer import Buffer
from ocued_kit.runners.builder import Builder, BuilderSettings
from ocued_kit.runners.chooser import Chooser, ChooserSettings
from ocued_kit.runners.plr import PLRSettings, Replaying
from ocued_kit.runners.runner import CURRICULA, Round, RunnerState, reported


class TeacherSettings(ChooserSettings, BuilderSettings):
    """The `teacher.*` settings. By default the teacher and its pay are the published ones."""

    kind: Literal["builder", "chooser"] = "builder"
    students: int = Field(3, ge=2, le=64)
    regret: Literal["absolute", "relative", "relative-shaped"] = "absolute"
    flexible: bool = False  # Whichever student does better on a level is its antagonist.
    replay: float = Field(0.0, ge=0, lt=1)
    repeats: int = Field(2, ge=1)
    learning_rate: float = Field(1e-3, ge=0)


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


def _with_students(state: RunnerState, students: Student) -> RunnerState:
    antagonists = take(students, slice(ANTAGONIST, None))
    return state.replace(student=take(students, PROTAGONIST), antagonist=antagonists)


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
        students = join_stacks(take(state.student, None), state.antagonist)
        designing, designs = self.design(design_key, state.teacher, students)
        buffer, levels = self._with_replays(draw_key, state.buffer, designs)
        students, results = self._train_students(play_key, students, levels, state.buffer)
        regret = self.teacher_reward(results.best_return, results.mean_return)
        if self.teacher.regret != "absolute":
            regret = relative(regret, results.best_return.max(0))
        teacher, losses = self.teach(teach_key, state.teacher, designing, regret, state.student)
        if buffer is not None:  # REPAIRED: offer the levels to the students' one buffer.
            scores, best_returns = results.scored
            buffer = self._keep(buffer, levels, scores.mean(0), best_returns.max(0))
        state = _with_students(state, students).replace(key=key, teacher=teacher, buffer=buffer)
        return state, self._as_round(designs, results, regret, losses)

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        """[level], from each student's best and mean return, [student, level]."""
        if self.teacher.flexible:
            return jnp.abs(mean[ANTAGONIST] - mean[PROTAGONIST])
        return jnp.maximum(best[ANTAGONIST] - mean[PROTAGONIST], 0)

    @property
    def students(self) -> int:
        """How many teams learn from the teacher's levels."""
        return 2

    def init(self, key: Array) -> RunnerState:
        key, teacher_key, student_key = jax.random.split(key, 3)
        students = jax.lax.map(self.new_student, jax.random.split(student_key, self.students))
        teacher = self._kind.init(teacher_key, students)
        buffer = self._new_buffer() if self._replays else None
        return _with_students(RunnerState(key, students, teacher=teacher, buffer=buffer), students)

    def design(self, key: Array, teacher: Any, students: Student) -> tuple[Any, Any]:
        """What the teacher needs to learn from its designs, and then the designs as a stack."""
        return self._kind.design(key, teacher, students)

    def teach(
        self, key: Array, teacher: Any, designing: Any, reward: Array, student: Student
    ) -> tuple[Any, Metrics]:
        """One update of the teacher, from each design's `reward`."""
        return self._kind.teach(key, teacher, designing, reward, self.progress(student))

    def _with_replays(self, key: Array, buffer: Buffer | None, designs: Any) -> tuple[Any, Any]:
        """A level for each env: the designs, and then earlier ones, once the buffer is ready."""
        levels = take(designs, jnp.arange(self.envs) // self.teacher.repeats % self._designs)
        if buffer is None:
            return buffer, levels
        drawn, replayed, _ = self.draw(key, buffer, self._replays)
        mixed = join_stacks(take(levels, slice(-self._replays)), replayed)
        return where(self.ready(buffer), (drawn, mixed), (buffer, levels))

    def _train_students(
        self, key: Array, students: Student, levels: Any, buffer: Buffer | None
    ) -> tuple[Student, Results]:
        """Each of a stack of students plays `levels` and learns, by one compiled program."""
        repeats = jnp.arange(self.envs - self._replays).reshape(self._designs, -1)

        def train(turn: tuple[Array, Student]) -> tuple[Student, Results]:
            key, student = turn
            learned, rollout, losses = self.play_and_learn(key, student, levels)
            trial = self.trial(student, rollout)
            scored = None if buffer is None else self._score(buffer, levels, trial)
            if self.teacher.regret == "relative":  # Shaped reward pays on impossible levels too.
                trial = trial.unshaped
            best, mean = trial.best_return[repeats].max(1), trial.mean_return[repeats].mean(1)
            return learned, Results(rollout, losses, best, mean, scored)

        return jax.lax.map(train, (jax.random.split(key, self.students), students))

    def check(self) -> None:
        super().check()
        if self.given_levels is not None:
            raise KitError(
                "A teacher designs its own levels, so it cannot train on given ones.",
                keys=["curriculum", "levels"],
            )
        if self.joint:
            raise KitError("A teacher designs levels, not partners. Set pairing.joint=false.")
        if isinstance(self._kind, Builder):
            self.env.require("designer", "A teacher designs the levels")
            with about("The teacher"):
                self._kind.layers()
        repeats, minibatches = self.teacher.repeats, self._minibatches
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
        return []

    def unused_keys(self) -> dict[str, list[str]]:
        other = BuilderSettings if self.teacher.kind == "chooser" else ChooserSettings
        return {
            f"teacher.kind is {self.teacher.kind}": other.dotted_keys("teacher."),
            "teacher.replay is 0": [] if self.teacher.replay else PLRSettings.dotted_keys("plr."),
        }

    @property
    def _kind(self) -> Any:
        kind = Chooser if self.teacher.kind == "chooser" else Builder
        return kind(self, self.teacher, self._designs)

    @property
    def _minibatches(self) -> int:
        return self.teacher.minibatches if self.teacher.kind == "builder" else 1

    @property
    def _replays(self) -> int:
        """Envs that replay. They are rounded down, so that the designs fill whole minibatches."""
        unit = self.teacher.repeats * self._minibatches
        return int(self.teacher.replay * self.envs / unit) * unit

    @property
    def _designs(self) -> int:
        return (self.envs - self._replays) // self.teacher.repeats

    def _as_round(self, designs: Any, results: Results, regret: Array, taught: Metrics) -> Round:
        """The protagonist's round. The teacher's losses and the others' returns are logged too."""
        rollout, losses = take((results.rollout, results.losses), PROTAGONIST)
        losses |= {f"teacher_{name}": value for name, value in taught.items()}
        if self.students > 1:
            returns = jax.vmap(Rollout.returns)(results.rollout)
            losses["antagonist_return"] = returns[ANTAGONIST:].mean(1).mean()
        fresh = self._kind.fresh
        if self._replays or fresh:  # Then the teacher's own are not all that the students train on.
            facts = jax.vmap(self.env.describe)(take(designs, slice(self._designs - fresh)))
            losses |= {f"design_{name}": jnp.nanmean(fact) for name, fact in facts.items()}
        scores = jnp.append(regret.repeat(self.teacher.repeats), jnp.full(self._replays, jnp.nan))
        return Round(rollout, losses, scores, other_steps=(self.students - 1) * rollout.steps)


@CURRICULA.register("population-paired")
class PopulationPAIRED(PAIRED):
    """Any number of students, and whoever does best on a level is its antagonist."""

    ignores: ClassVar = NO_COIN | {"teacher.flexible": "its roles are never fixed"}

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
        "teacher.flexible": "it has one student",
    }

    def teacher_reward(self, best: Array, mean: Array) -> Array:
        return -mean[PROTAGONIST]

    @property
    def students(self) -> int:
        return 1
