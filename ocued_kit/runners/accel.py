"""ACCEL (Parker-Holder et al., 2022): Robust PLR whose levels also evolve."""

from dataclasses import dataclass, field
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import join_stacks, take, where
from ocued_kit.errors import KitError
from ocued_kit.learning.parallel import either
from ocued_kit.learning.rollout import level_of
from ocued_kit.runners.plr import PLR
from ocued_kit.runners.robust_plr import ParallelPLR
from ocued_kit.runners.runner import CURRICULA, Round, RunnerState, reported
from ocued_kit.settings import Settings


class ACCELSettings(Settings):
    """The `accel.*` settings."""

    edits: int = Field(4, ge=1, le=1000)
    parents: Literal["all", "easiest", "hardest"] = "all"
    parent_count: int = Field(4, ge=1)
    start: Literal["random", "empty"] = "random"


@CURRICULA.register("accel")
@dataclass(frozen=True, eq=False, kw_only=True)
class ACCEL(PLR):
    """After a replay, edit the replayed levels and offer their children to the buffer."""

    accel: ACCELSettings = field(default_factory=ACCELSettings)

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, coin_key, level_key, learn_key, edit_key, play_key = jax.random.split(state.key, 6)

        def replay() -> Any:
            buffer, levels, slots = self.draw(level_key, state.buffer)
            edits = buffer.edits[slots]
            student, rollout, losses = self.play_and_learn(learn_key, state.student, levels)
            buffer, regret = self.offer(buffer, state.student, rollout)
            children = self.children(edit_key, levels, regret, edits)  # Edit the replayed levels.
            return student, buffer, children, Round(rollout, losses, regret, edits)

        def explore() -> Any:
            unedited = self.new_levels(level_key), jnp.zeros(self.envs, int)
            return state.student, state.buffer, unedited, None  # Nobody learns, so no `Round`.

        replays = self.replays(coin_key, state.buffer)  # Sample the replay decision.
        student, buffer, (candidates, edits), happened = either(replays, replay, explore)
        rollout = self.play(play_key, candidates, self.seats(student))  # Stop the gradient.
        buffer, _ = self.offer(buffer, student, rollout, edits)  # Those of high regret enter.
        happened = happened.replace(replayed=replays, other_steps=rollout.steps)
        return state.replace(key=key, student=student, buffer=buffer), happened

    def children(self, key: Array, levels: Any, scores: Array, edits: Array) -> tuple[Any, Array]:
        """An edited level for each env, and its count of edits. A low score means easy."""
        parents = jnp.arange(self.envs)
        if self.accel.parents != "all":
            order = jnp.argsort(scores if self.accel.parents == "easiest" else -scores)
            parents = order[parents % self.accel.parent_count]
        children = jax.vmap(self._edited)(jax.random.split(key, self.envs), take(levels, parents))
        return children, edits[parents] + self.accel.edits

    def check(self) -> None:
        super().check()
        self.env.require("mutate", "ACCEL edits levels")
        if self.accel.start == "empty":
            self.env.require("empty_level", "accel.start is 'empty'")
            if self.given_levels is not None:
                raise KitError(
                    "ACCEL starts either from empty levels or from the given ones. "
                    "Set accel.start=random to start from yours."
                )
        if self.accel.parents != "all" and self.accel.parent_count > self.envs:
            raise KitError(
                f"accel.parent_count ({self.accel.parent_count}) cannot exceed envs "
                f"({self.envs}), because parents are chosen among the levels just replayed."
            )

    def _edited(self, key: Array, task: Any) -> Any:
        """A child keeps its parent's partner, if it has one."""
        level = self.env.mutate(key, level_of(task), self.accel.edits)
        return task.replace(level=level) if self.joint else level

    def _draw_levels(self, key: Array, count: int) -> Any:
        if self.accel.start == "random":
            return super()._draw_levels(key, count)
        return jax.vmap(self.env.empty_level)(jax.random.split(key, count))


@CURRICULA.register("parallel-accel")
class ParallelACCEL(ACCEL):
    """Replayed, edited and new levels in one batch. The student learns from the replayed part."""

    ignores = ParallelPLR.ignores

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, draw_key, edit_key, level_key, play_key = jax.random.split(state.key, 5)
        ready = self.ready(state.buffer)  # Until it is, all the levels are new.
        buffer, replayed, slots = self.draw(draw_key, state.buffer)
        edits = buffer.edits[slots]
        children = self.children(edit_key, replayed, buffer.scores[slots], edits)
        new = self.new_levels(level_key, 3 * self.envs), jnp.zeros(3 * self.envs, int)
        mixed = join_stacks((replayed, edits), children, take(new, slice(self.envs)))
        levels, edits = where(ready, mixed, new)
        student, rollout, losses = self.play_and_learn(
            play_key, state.student, levels, learn_from=self.envs, learns=ready
        )
        buffer, regret = self.offer(buffer, state.student, rollout, edits)
        happened = Round(rollout, losses, regret, edits, replayed=ready, learn_from=self.envs)
        return state.replace(key=key, student=student, buffer=buffer), happened
