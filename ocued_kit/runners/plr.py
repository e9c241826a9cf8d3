"""Prioritised level replay (Jiang et al., 2021), and its robust and parallel forms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import join_stacks, take, where
from ocued_kit.errors import KitError
from ocued_kit.learning.ppo import NO_LOSSES, Metrics, Student
from ocued_kit.learning.rollout import Rollout
from ocued_kit.runners.buffer import Buffer, fingerprints
from ocued_kit.runners.runner import CURRICULA, Runner, RunnerState
from ocued_kit.runners.scores import SCORES
from ocued_kit.settings import Settings


class PLRSettings(Settings):
    """The `plr.*` settings. The defaults suit runs of a few hundred rounds."""

    score: str = "absolute-advantage"
    buffer_size: int = Field(512, ge=1, le=1_000_000)
    min_fill: float = Field(0.5, gt=0, le=1)
    replay_chance: float = Field(0.5, gt=0, le=1)
    temperature: float = Field(1.0, gt=0)
    staleness: float = Field(0.3, ge=0, le=1)
    by_rank: bool = True


@CURRICULA.register("plr")
@dataclass(frozen=True, eq=False, kw_only=True)
class PLR(Runner):
    """Keep the levels that score highest, and replay them. `state.extra` is the `Buffer`."""

    plr: PLRSettings

    def update(self, state: RunnerState) -> tuple[RunnerState, Metrics]:
        key, coin_key, draw_key, level_key, play_key = jax.random.split(state.key, 5)
        buffer = state.extra
        replays = self.replays(coin_key, buffer)
        buffer, levels, _ = jax.lax.cond(
            replays,
            lambda: self.draw(draw_key, buffer),
            lambda: (buffer, self.new_levels(level_key), jnp.zeros(self.envs, int)),
        )
        student, rollout, losses = self.play_and_learn(play_key, state.student, levels)
        buffer, scores = self.offer(buffer, state.student, rollout)
        metrics = self.report(rollout, score=scores) | losses | {"replayed": replays}
        return RunnerState(key, student, buffer), metrics | self.report_buffer(buffer)

    def init(self, key: Array) -> RunnerState:
        like = jax.eval_shape(lambda: self.new_levels(jax.random.key(0), 1))
        return super().init(key).replace(extra=Buffer.empty(like, self.plr.buffer_size))

    def ready(self, buffer: Buffer) -> Array:
        """Whether the buffer is full enough to replay from."""
        return buffer.count >= self._enough

    def replays(self, key: Array, buffer: Buffer) -> Array:
        """Whether this round replays."""
        return self.ready(buffer) & jax.random.bernoulli(key, self.plr.replay_chance)

    def draw(self, key: Array, buffer: Buffer) -> tuple[Buffer, Any, Array]:
        """A level to replay for each env, and its slot."""
        buffer, slots = buffer.draw(key, self._weights(buffer), self.envs)
        return buffer, take(buffer.tasks, slots), slots

    def offer(
        self, buffer: Buffer, student: Student, rollout: Rollout, edits: Array | None = None
    ) -> tuple[Buffer, Array]:
        """Score the levels played. Those held get their new score, and the others may enter."""
        levels = rollout.levels
        trial = self.trial(student, rollout).replace(record=buffer.best_return(levels))
        scores = SCORES[self.plr.score](trial)
        if jnp.shape(scores) != trial.record.shape:
            raise KitError(
                f"The score {self.plr.score!r} has shape {jnp.shape(scores)}. It must be one "
                f"number for each level, {trial.record.shape}: average over time and agents."
            )
        scores = scores.astype(float)
        edits = jnp.zeros(len(scores), jnp.int32) if edits is None else edits
        buffer = buffer.rescore(levels, scores, trial.best_return)
        return buffer.admit(levels, scores, trial.best_return, edits, self._weights(buffer)), scores

    def report_buffer(self, buffer: Buffer) -> Metrics:
        """What the buffer holds, for the logs."""
        mean_score = jnp.mean(buffer.scores, where=buffer.filled)
        return {"buffer_levels": buffer.count, "buffer_score": mean_score}

    @property
    def patience(self) -> int:
        filling = 4 * self._enough / self.envs
        return super().patience + int(filling + 30 / self.plr.replay_chance)

    def check(self) -> None:
        SCORES[self.plr.score]
        if self.plr.score == "disagreement" and self.player.network.settings.value_heads < 2:
            raise KitError(
                "The score 'disagreement' compares the critic's heads, and it has only one. "
                "Set network.value_heads=4."
            )
        if self.plr.score == "negative-return" and not self.plr.by_rank:
            raise KitError(
                "With plr.by_rank=false a level's weight is its score, which must not be "
                "negative. The score 'negative-return' needs plr.by_rank=true."
            )

    def _weights(self, buffer: Buffer) -> Array:
        return buffer.weights(self.plr.temperature, self.plr.staleness, self.plr.by_rank)

    @cached_property
    def _enough(self) -> float:
        """A few given levels could never fill a large buffer, which holds each only once."""
        room = self.plr.buffer_size
        if self.given_levels is not None:
            with jax.ensure_compile_time_eval():
                room = min(room, len(np.unique(fingerprints(self.given_levels), axis=0)))
        return self.plr.min_fill * room


@CURRICULA.register("robust-plr")
class RobustPLR(PLR):
    """New levels are only scored. The student learns from replayed ones alone."""

    def update(self, state: RunnerState) -> tuple[RunnerState, Metrics]:
        key, coin_key, level_key, play_key = jax.random.split(state.key, 4)

        def replay(student: Student, buffer: Buffer) -> Any:
            buffer, levels, _ = self.draw(level_key, buffer)
            return buffer, *self.play_and_learn(play_key, student, levels)

        def explore(student: Student, buffer: Buffer) -> Any:
            rollout = self.play(play_key, self.new_levels(level_key), self.seats(student))
            return buffer, student, rollout, NO_LOSSES

        replays = self.replays(coin_key, state.extra)
        buffer, student, rollout, losses = jax.lax.cond(
            replays, replay, explore, state.student, state.extra
        )
        buffer, scores = self.offer(buffer, state.student, rollout)
        metrics = self.report(rollout, score=scores) | losses | {"replayed": replays}
        return RunnerState(key, student, buffer), metrics | self.report_buffer(buffer)


@CURRICULA.register("parallel-plr")
class ParallelPLR(PLR):
    """Replayed and new levels in one batch. The student learns from the replayed part."""

    ignores: ClassVar = {"plr.replay_chance": "every round replays"}

    def update(self, state: RunnerState) -> tuple[RunnerState, Metrics]:
        key, draw_key, level_key, play_key = jax.random.split(state.key, 4)
        ready = self.ready(state.extra)
        buffer, replayed, _ = self.draw(draw_key, state.extra)
        new = self.new_levels(level_key, 2 * self.envs)
        levels = where(ready, join_stacks(replayed, take(new, slice(self.envs, None))), new)
        student, rollout, losses = self.play_and_learn(
            play_key, state.student, levels, learn_from=self.envs, learns=ready
        )
        buffer, scores = self.offer(buffer, state.student, rollout)
        metrics = self.report(rollout, self.envs, score=scores) | losses | {"replayed": ready}
        return RunnerState(key, student, buffer), metrics | self.report_buffer(buffer)
