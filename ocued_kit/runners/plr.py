"""Prioritised level replay (Jiang et al., 2021)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import take
from ocued_kit.errors import KitError
from ocued_kit.learning.ppo import Metrics, Student
from ocued_kit.learning.rollout import Rollout
from ocued_kit.runners.buffer import Buffer, fingerprints
from ocued_kit.runners.runner import CURRICULA, Round, Runner, RunnerState, reported
from ocued_kit.runners.scores import SCORES, Trial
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

    registries: ClassVar = {"score": SCORES}


@dataclass(frozen=True, eq=False, kw_only=True)
class Replaying(Runner):
    """A curriculum with a `Buffer`, which it runs by the `plr.*` settings."""

    plr: PLRSettings = field(default_factory=PLRSettings)
    score_settings: Any = ()  # The score's own groups by name, in any form that `dict` takes.

    def _new_buffer(self) -> Buffer:
        like = jax.eval_shape(lambda: self.new_levels(jax.random.key(0), 1))
        return Buffer.empty(like, self.plr.buffer_size)

    def ready(self, buffer: Buffer) -> Array:
        """Whether the buffer is full enough to replay from."""
        room: Any = self.plr.buffer_size
        if self.given_levels is not None:  # It holds each only once, so a few could never fill it.
            prints = jnp.sort(fingerprints(self.given_levels)[:, 0])
            room = jnp.minimum(room, 1 + jnp.count_nonzero(jnp.diff(prints)))
        return buffer.count >= self.plr.min_fill * room

    def replay_distribution(self, buffer: Buffer) -> Array:
        """[slot]: each level's chance of being replayed. The least likely are replaced first."""
        return buffer.weights(self.plr.temperature, self.plr.staleness, self.plr.by_rank)

    def draw(
        self, key: Array, buffer: Buffer, count: int | None = None
    ) -> tuple[Buffer, Any, Array]:
        """Levels to replay, one for each env or `count` of them, and their slots."""
        buffer, slots = buffer.draw(key, self.replay_distribution(buffer), count or self.envs)
        return buffer, take(buffer.tasks, slots), slots

    def _score(self, buffer: Buffer, levels: Any, trial: Trial) -> tuple[Array, Array]:
        """[env] each: the score of each level played, and the best return ever seen on it."""
        trial = trial.replace(record=buffer.best_return(levels), last_score=buffer.score(levels))
        scores = SCORES[self.plr.score](trial, **dict(self.score_settings))
        if jnp.shape(scores) != trial.record.shape:
            raise KitError(
                f"The score {self.plr.score!r} has shape {jnp.shape(scores)}. It must be one "
                f"number for each level, {trial.record.shape}: average over time and agents."
            )
        return scores.astype(float), trial.best_return

    def _keep(
        self, buffer: Buffer, levels: Any, scores: Array, returns: Array, edits: Array | None = None
    ) -> Buffer:
        """Levels that are held get their new score, and the others may enter."""
        edits = jnp.zeros(len(scores), jnp.int32) if edits is None else edits
        buffer = buffer.rescore(levels, scores, returns)
        return buffer.admit(levels, scores, returns, edits, self.replay_distribution(buffer))

    def report_round(self, state: RunnerState, happened: Any) -> Metrics:
        metrics = super().report_round(state, happened)
        if (buffer := state.buffer) is not None:
            metrics["buffer_levels"] = buffer.count
            metrics["buffer_score"] = jnp.mean(buffer.scores, where=buffer.filled)
        return metrics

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


@CURRICULA.register("plr")
class PLR(Replaying):
    """Keep the levels with the highest estimated regret in `state.buffer`, and replay them."""

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, coin_key, draw_key, level_key, play_key = jax.random.split(state.key, 5)
        replays = self.replays(coin_key, state.buffer)  # Sample the replay decision.
        buffer, levels = jax.lax.cond(
            replays,
            lambda: self.draw(draw_key, state.buffer)[:2],  # Sample by score and staleness,
            lambda: (state.buffer, self.new_levels(level_key)),  # or sample unseen levels.
        )
        student, rollout, losses = self.play_and_learn(play_key, state.student, levels)
        buffer, scores = self.offer(buffer, state.student, rollout)  # Update their scores.
        happened = Round(rollout, losses, scores, replayed=replays)
        return state.replace(key=key, student=student, buffer=buffer), happened

    def init(self, key: Array) -> RunnerState:
        return super().init(key).replace(buffer=self._new_buffer())

    def replays(self, key: Array, buffer: Buffer) -> Array:
        """Whether this round replays."""
        return self.ready(buffer) & jax.random.bernoulli(key, self.plr.replay_chance)

    def offer(
        self, buffer: Buffer, student: Student, rollout: Rollout, edits: Array | None = None
    ) -> tuple[Buffer, Array]:
        """Score the levels played, and offer them to the buffer."""
        scores, best_returns = self._score(buffer, rollout.levels, self.trial(student, rollout))
        return self._keep(buffer, rollout.levels, scores, best_returns, edits), scores

    @property
    def patience(self) -> int:  # type: ignore[override]
        filling = 4 * self.plr.min_fill * self.plr.buffer_size / self.envs
        return super().patience + int(filling + 30 / self.plr.replay_chance)
