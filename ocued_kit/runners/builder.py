"""The published teacher. It builds a level one piece at a time, and learns by PPO."""

from dataclasses import dataclass
from typing import Any

import jax
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import take
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.ppo import PPO, Metrics, Student, advantages_in
from ocued_kit.learning.rollout import Rollout
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.network import ActorCritic
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.settings import Layers, NetworkSettings
from ocued_kit.runners.runner import Runner


class BuilderSettings(Layers):
    """The `teacher.*` settings that only a builder has. The rest of its PPO is the students'."""

    epochs: int | None = Field(None, ge=1)
    minibatches: int = Field(4, ge=1)
    entropy: float = Field(0.05, ge=0)
    discount: float = Field(1.0, ge=0, le=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)


@dataclass(frozen=True)
class Builder:
    """It makes `designs` levels a round for the students of `runner`."""

    runner: Runner
    settings: Any
    designs: int

    fresh = 0  # It leaves none of its designs to the generator.

    def init(self, key: Array, students: Student) -> Student:
        """A teacher with fresh weights. It is a student too, of the game of building levels."""
        designer = self.runner.env.designer()
        network = ActorCritic(self.layers(), designer.actions)
        params = initial_params(key, network, observation_shape(designer, designer.view))
        return Student.create(NetworkPlayer(designer.view, network, params))

    def design(self, key: Array, teacher: Student, students: Student) -> tuple[Rollout, Any]:
        """The teacher's episodes, and the stack of levels that they end in."""
        designer, (noise_key, play_key) = self.runner.env.designer(), jax.random.split(key)
        noise = jax.vmap(designer.random_level)(jax.random.split(noise_key, self.designs))
        seats = playing.self_play(designer, teacher.player, self.designs, learns=True)
        designing = playing.play(designer, play_key, noise, seats)
        return designing, jax.vmap(designer.level)(take(designing.state, -1))

    def teach(
        self, key: Array, teacher: Student, designing: Rollout, pay: Array, progress: Array
    ) -> tuple[Student, Metrics]:
        """One PPO update of the teacher, whose only reward comes on its last step."""
        own = {"epochs", "minibatches", "learning_rate", "entropy", "discount", "gae_lambda"}
        changes = {key: value for key, value in self.settings if key in own and value is not None}
        ppo = self.runner.ppo.model_copy(update=changes)
        advantage = advantages_in(designing, (designing.outcome.done * pay)[..., None], ppo)
        return PPO().update(key, teacher, designing.learner, advantage, ppo, progress)

    def layers(self) -> NetworkSettings:
        """The settings of the teacher's network."""
        own = self.settings.model_dump(include=set(Layers.model_fields))
        precision = self.runner.player.network.settings.precision
        return NetworkSettings.checked(own | {"precision": precision})
