"""Building a level as a game for one player, so that the one learner can train a teacher."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Environment, Outcome, View

NOISE = 50


class Draft(struct.PyTreeNode):
    """A level in the making."""

    work: Any  # What has been built so far.
    time: Array
    noise: Array  # So that a teacher that is sure of itself can still make different levels.


@dataclass(frozen=True)
class Designer(Environment):
    """A level takes `time_limit` choices. The curriculum adds the reward, once it is played."""

    agents = 1

    @abstractmethod
    def blank(self, key: Array) -> Any:
        """The work before any choice."""

    @abstractmethod
    def legal(self, work: Any, time: Array) -> Array:
        """bool[action]: the choices at this step. There is always at least one."""

    @abstractmethod
    def place(self, work: Any, time: Array, action: Array) -> Any:
        """The work after a legal choice."""

    @abstractmethod
    def picture(self, work: Any) -> Any:
        """What the teacher sees of the work."""

    @abstractmethod
    def level(self, draft: Draft) -> Any:
        """The level that a finished draft stands for."""

    def random_level(self, key: Array) -> Array:
        """Noise, which is all that a teacher starts from."""
        return jax.random.uniform(key, (NOISE,))

    def reset(self, key: Array, level: Array) -> Draft:
        return Draft(self.blank(key), jnp.int32(0), level)

    def step(self, key: Array, state: Draft, actions: Array) -> tuple[Draft, Outcome]:
        work, time = self.place(state.work, state.time, actions[0]), state.time + 1
        outcome = Outcome(jnp.zeros(()), jnp.zeros(1), time >= self.time_limit, jnp.array(False))
        return state.replace(work=work, time=time), outcome

    @property
    def view(self) -> View:
        """The teacher's view."""
        return DraftView(self)


@dataclass(frozen=True)
class DraftView(View):
    """The work so far, the step number and the noise."""

    designer: Designer

    def observe(self, context: Any, state: Draft, seat: Array) -> Any:
        step = state.time == jnp.arange(self.designer.time_limit)
        return self.designer.picture(state.work), step, state.noise

    def legal(self, context: Any, state: Draft, seat: Array) -> Array:
        return self.designer.legal(state.work, state.time)
