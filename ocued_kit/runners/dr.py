"""Domain randomisation: no curriculum at all, and the baseline for every one."""

import jax

from ocued_kit.learning.ppo import Metrics
from ocued_kit.runners.runner import CURRICULA, Runner, RunnerState


@CURRICULA.register("dr")
class DomainRandomisation(Runner):
    """Fresh random levels for every episode."""

    def update(self, state: RunnerState) -> tuple[RunnerState, Metrics]:
        key, level_key, play_key = jax.random.split(state.key, 3)
        levels = self.new_levels(level_key)
        student, rollout, losses = self.play_and_learn(play_key, state.student, levels)
        return state.replace(key=key, student=student), self.report(rollout) | losses
