"""What every curriculum is made of: levels to draw, `play` and `learn`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Environment, Player
from ocued_kit.envs.stacks import count_of, take
from ocued_kit.errors import unknown
from ocued_kit.learning import ppo as learning
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.parallel import only_if
from ocued_kit.learning.partners import DesignedPartner, DrawnPartner
from ocued_kit.learning.ppo import PPO, Metrics, PPOSettings, RewardSettings, Student
from ocued_kit.learning.rollout import Pairing, Rollout, Seat, level_of
from ocued_kit.models.building import initial_params, observation_shape, refuse_held_out
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.registry import Registry
from ocued_kit.runners.scores import Trial


class RunnerState(struct.PyTreeNode):
    """All that a run must remember to go on. A checkpoint is this, and nothing else."""

    key: Array
    student: Student  # Under a teacher, the protagonist.
    extra: Any = None  # Any pytree, for a curriculum of your own. The kit's never touch it.
    buffer: Any = None  # Levels to replay.
    teacher: Any = None
    antagonist: Any = None  # A stack of the teacher's other students.


class Round(struct.PyTreeNode):
    """What happened in a round."""

    rollout: Rollout  # The games that the student learned from, or else was only scored on.
    losses: Any = None  # Numbers to log, by name.
    scores: Any = None  # [env]
    edits: Any = None  # [env]
    replayed: Any = None  # Whether the levels came from a buffer.
    other_steps: Any = 0  # Played besides, to score levels or by other students.
    played: Any = True  # If not, `rollout` holds nothing.
    learn_from: int | None = struct.field(pytree_node=False, default=None)  # The first envs only.


Update = Callable[[Any, RunnerState], tuple[RunnerState, Any]]


def reported(update: Update) -> Update:
    """Lets an `update` return what happened. Its caller gets metrics, made by `report_round`."""

    @wraps(update)
    def with_metrics(runner: "Runner", state: RunnerState) -> tuple[RunnerState, Metrics]:
        state, happened = update(runner, state)
        return state, runner.report_round(state, happened)

    return with_metrics


@dataclass(frozen=True, eq=False)
class Runner(ABC):
    """The base of a curriculum. A subclass writes `update`, and `init` if it keeps more state."""

    env: Environment
    player: NetworkPlayer  # What a student starts from. With no params, it gets fresh ones.
    ppo: PPOSettings = field(default_factory=PPOSettings)
    reward: RewardSettings = field(default_factory=RewardSettings)
    envs: int = 32
    rollout_steps: int = 400
    anneal_steps: float = float("inf")
    given_levels: Any = None  # A stack of levels that stands in for the generator.
    partner: Player | None = None  # None is self-play.
    joint: bool = field(default=False, kw_only=True)  # A task is a `Pairing`, not just a level.
    learner: PPO = field(default=PPO(), kw_only=True)

    ignores: ClassVar[dict[str, str]] = {}  # Settings that would do nothing here, and why.
    patience: ClassVar[int] = 200  # After so many rounds without learning, a run counts as stuck.
    set_by_the_run: ClassVar = (
        *("env", "player", "ppo", "reward", "envs", "rollout_steps", "anneal_steps"),
        *("given_levels", "partner", "joint", "learner", "score_settings"),
    )

    def __post_init__(self) -> None:
        refuse_held_out(self.player, self.partner)

    def init(self, key: Array) -> RunnerState:
        """The state before the first round."""
        key, student_key = jax.random.split(key)
        return RunnerState(key, self.new_student(student_key))

    @abstractmethod
    def update(self, state: RunnerState) -> tuple[RunnerState, Metrics]:
        """One round: whole episodes on fixed levels. Every scalar that it returns is logged."""

    def with_ppo(self, **numbers: Any) -> Self:
        """The same runner with other `ppo.*` numbers. They may be traced, as under `jax.vmap`."""
        reals = [name for name, own in PPOSettings.model_fields.items() if own.annotation is float]
        for name in numbers.keys() - reals:
            raise unknown("real number of PPO", name, reals)
        return replace(self, ppo=self.ppo.model_copy(update=numbers))

    def new_student(self, key: Array) -> Student:
        """A student who has not learned anything in this run."""
        player, like = self.player, observation_shape(self.env, self.player.view)
        given = player.params or {}
        if not any(name.startswith("critic") for name in given):  # A compact policy has none.
            fresh = initial_params(key, player.network, like)
            player = player.replace(params=fresh | given)
        return self.learner.new_student(jax.random.fold_in(key, 1), player, like)

    def new_levels(self, key: Array, count: int | None = None) -> Any:
        """Random levels, one for each env or `count` of them. If `joint`, each has a partner."""
        count = self.envs if count is None else count
        if not self.joint:
            return self._draw_levels(key, count)
        assert isinstance(self.partner, DrawnPartner)
        level_key, partner_key = jax.random.split(key)
        levels = self._draw_levels(level_key, count)
        return Pairing(levels, self.partner.draw_many(partner_key, count))

    def seats(self, student: Student, count: int | None = None) -> list[Seat]:
        """The student in self-play or, beside a partner, in each seat for half of the games."""
        count, partner = count or self.envs, self.partner
        if partner is None:
            return playing.self_play(self.env, student.player, count, learns=True)
        if isinstance(partner, DesignedPartner):
            partner = partner.replace(twin=student.player)
        return playing.side_by_side(student.player, partner, jnp.arange(count) % 2, learns=True)

    def play(self, key: Array, tasks: Any, seats: Sequence[Seat]) -> Rollout:
        """Whole episodes on a stack of levels, with no learning."""
        return playing.play(self.env, key, tasks, seats, self.round_steps)

    def learn(self, key: Array, student: Student, rollout: Rollout) -> tuple[Student, Metrics]:
        """One update by the learner, on what `student` did in `rollout`."""
        advantage = learning.advantages_in(rollout, self._reward(student, rollout), self.ppo)
        progress = self.progress(student)
        return self.learner.update(key, student, rollout.learner, advantage, self.ppo, progress)

    def play_and_learn(
        self,
        key: Array,
        student: Student,
        tasks: Any,
        learn_from: int | None = None,
        learns: Array | bool = True,
    ) -> tuple[Student, Rollout, Metrics]:
        """Whole episodes, with a pause to learn after every `rollout_steps` steps.

        The student learns from the first `learn_from` tasks only, and only if `learns`.
        """
        seats = self.seats(student, count_of(tasks))
        contexts = playing.prepare(tasks, seats)

        def stretch(carry: Any, key: Array) -> Any:
            student, games = carry
            play_key, learn_key = jax.random.split(key)
            seats = self.seats(student, count_of(tasks))
            games, rollout = playing.rollout(
                self.env, play_key, tasks, contexts, seats, games, self.rollout_steps
            )
            learned_from = rollout.of_envs(slice(learn_from))
            learned, metrics = only_if(
                learns, lambda: self.learn(learn_key, student, learned_from), (student, None)
            )
            return (learned, games), (rollout, metrics)

        start_key, key = jax.random.split(key)
        games = playing.start(self.env, start_key, tasks, seats)
        keys = jax.random.split(key, self.round_steps // self.rollout_steps)
        (student, _), (stretches, metrics) = jax.lax.scan(stretch, (student, games), keys)
        return student, playing.join(stretches), jax.tree.map(jnp.mean, metrics)

    def trial(self, student: Student, rollout: Rollout) -> Trial:
        """What level scores are worked out from."""
        reward, learner = self._reward(student, rollout), rollout.learner
        return Trial(
            reward=reward,
            values=learner.decision.values,
            advantage=learning.advantages_in(rollout, reward, self.ppo),
            done=rollout.outcome.done,
            record=jnp.full(reward.shape[1], -jnp.inf),
            last_score=jnp.zeros(reward.shape[1]),
            env_reward=rollout.outcome.reward,
            observations=learner.observation.own,
            actions=learner.decision.action,
            levels=level_of(rollout.levels),
            ppo=self.ppo,
            env=self.env,
        )

    def report(self, rollout: Rollout, learn_from: int | None = None, **numbers: Array) -> Metrics:
        """How a rollout went, and on which levels. `numbers`, each [env], are logged with them."""
        solved = rollout.mean_over_episodes(rollout.episode_return > self.env.solved_above)
        played = {"level": level_of(rollout.levels), "return": rollout.returns(), **numbers}
        if isinstance(rollout.levels, Pairing):
            traits = rollout.levels.traits.items()
            played |= {f"partner_{name}": trait for name, trait in traits if trait.ndim == 1}
        trained_on = take(played, slice(learn_from))
        return {
            "steps_played": jnp.array(rollout.steps),  # The loop adds these up over rounds.
            "train_return": trained_on["return"].mean(),
            "train_solved": solved[:learn_from].mean(),
            "trained_on": trained_on,
        }

    def report_round(self, state: RunnerState, happened: Any) -> Metrics:
        """The metrics of a `Round` that ended in `state`."""
        own = {"learn_from": happened.learn_from, "score": happened.scores, "edits": happened.edits}
        metrics = self.report(happened.rollout, **{n: x for n, x in own.items() if x is not None})
        metrics["steps_played"] = happened.played * metrics["steps_played"] + happened.other_steps
        for name in sorted(metrics.keys() & {"train_return", "train_solved"}):
            metrics[name] = jnp.where(happened.played, metrics[name], jnp.nan)
        if happened.replayed is not None:
            metrics["replayed"] = happened.replayed
        return metrics | (happened.losses or {})

    def progress(self, student: Student) -> Array:
        """How far annealing has gone: 0 at the start, and 1 after `anneal_steps`."""
        return student.steps / jnp.float32(self.anneal_steps)

    def check(self) -> None:  # noqa: B027
        """Raise a `KitError` if the settings cannot work together. Nothing has compiled yet."""

    def notes(self) -> list[str]:
        """For the user, on settings that go unused."""
        return []

    def unused_keys(self) -> dict[str, list[str]]:
        """The settings that do nothing in this run, by the reason. A user who gave one is told."""
        return {}

    @property
    def round_steps(self) -> int:
        """How many steps each env plays in a round: a time limit, or a rollout if that is more."""
        return max(self.env.time_limit, self.rollout_steps)

    def _draw_levels(self, key: Array, count: int) -> Any:
        if self.given_levels is None:
            return jax.vmap(self.env.random_level)(jax.random.split(key, count))
        picked = jax.random.randint(key, (count,), 0, count_of(self.given_levels))
        return take(self.given_levels, picked)

    def _reward(self, student: Student, rollout: Rollout) -> Array:
        reward = learning.training_reward(rollout.outcome, self.reward, self.progress(student))
        return jnp.take_along_axis(reward, rollout.learner.agents[None], axis=2)


CURRICULA: Registry[type[Runner]] = Registry("curriculum")
