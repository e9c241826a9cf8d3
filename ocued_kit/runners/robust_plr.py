"""Robust PLR (Jiang et al., 2021), which learns only from replays, and its parallel form."""

from typing import ClassVar

import jax

from ocued_kit.envs.stacks import join_stacks, take, where
from ocued_kit.learning.parallel import either
from ocued_kit.learning.ppo import Student
from ocued_kit.runners.buffer import Buffer
from ocued_kit.runners.plr import PLR
from ocued_kit.runners.runner import CURRICULA, Round, RunnerState, reported


@CURRICULA.register("robust-plr")
class RobustPLR(PLR):
    """New levels are only scored. The student learns from replayed ones alone."""

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, coin_key, level_key, play_key = jax.random.split(state.key, 4)

        def replay() -> tuple[Buffer, Student, Round]:
            buffer, levels, _ = self.draw(level_key, state.buffer)
            student, rollout, losses = self.play_and_learn(play_key, state.student, levels)
            return buffer, student, Round(rollout, losses, replayed=True)

        def explore() -> tuple[Buffer, Student, Round]:
            levels = self.new_levels(level_key)
            rollout = self.play(play_key, levels, self.seats(state.student))  # Stop the gradient.
            return state.buffer, state.student, Round(rollout, losses=None, replayed=False)

        replays = self.replays(coin_key, state.buffer)  # Sample the replay decision.
        buffer, student, happened = either(replays, replay, explore)
        buffer, regret = self.offer(buffer, state.student, happened.rollout)  # Update the buffer.
        state = state.replace(key=key, student=student, buffer=buffer)
        return state, happened.replace(scores=regret)


@CURRICULA.register("parallel-plr")
class ParallelPLR(PLR):
    """Replayed and new levels in one batch. The student learns from the replayed part."""

    ignores: ClassVar = {"plr.replay_chance": "every round replays"}

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, draw_key, level_key, play_key = jax.random.split(state.key, 4)
        ready = self.ready(state.buffer)  # Until it is, all the levels are new.
        buffer, replayed, _ = self.draw(draw_key, state.buffer)
        new = self.new_levels(level_key, 2 * self.envs)
        levels = where(ready, join_stacks(replayed, take(new, slice(self.envs, None))), new)
        student, rollout, losses = self.play_and_learn(
            play_key, state.student, levels, learn_from=self.envs, learns=ready
        )
        buffer, regret = self.offer(buffer, state.student, rollout)
        happened = Round(rollout, losses, regret, replayed=ready, learn_from=self.envs)
        return state.replace(key=key, student=student, buffer=buffer), happened
