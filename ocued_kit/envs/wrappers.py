"""Wrappers change what is trained on or what a policy sees, and never the reward that is reported.

A run names them in its `wrappers.*` settings, each with one amount.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
from flax import struct
from jax import Array
from pydantic import ConfigDict, TypeAdapter, ValidationError

from ocued_kit.envs.contract import Outcome
from ocued_kit.errors import KitError
from ocued_kit.registry import Registry


@dataclass(frozen=True)
class Wrapper:
    """It stands in for `inner`, and whatever it does not define is `inner`'s own."""

    inner: Any
    amount: Any

    allowed: ClassVar[Any] = float  # The type of `amount`, with any limits, as pydantic takes it.
    rank: ClassVar[int] = 1000  # Of a run's wrappers, one of lower rank lies further in.

    def __post_init__(self) -> None:
        checker = TypeAdapter(self.allowed, config=ConfigDict(allow_inf_nan=False))
        try:
            object.__setattr__(self, "amount", checker.validate_python(self.amount))
        except ValidationError as error:
            raise KitError(f"It cannot be {self.amount!r}. {error.errors()[0]['msg']}.") from None

    def __getattr__(self, name: str) -> Any:
        if name == "inner":  # A copy that is still being made has none.
            raise AttributeError(name)
        return getattr(self.inner, name)

    def own_key(self, key: Array) -> Array:
        """A key for this wrapper alone, so that `inner` gets the same random numbers as before."""
        return jax.random.fold_in(key, 2**31 + self.depth)

    @property
    def depth(self) -> int:
        """How many wrappers lie inside it."""
        return self.inner.depth + 1 if isinstance(self.inner, Wrapper) else 0


class Wrapped(struct.PyTreeNode):
    """The state of a wrapped environment."""

    inner: Any
    memory: Any  # The wrapper's own.


def bare(state: Any) -> Any:
    """The environment's own state, from inside any wrappers."""
    return bare(state.inner) if isinstance(state, Wrapped) else state


class EnvWrapper(Wrapper):
    """An environment with other actions or another reward to learn from. Evaluation omits it."""

    def blank_memory(self) -> Any:
        """What it remembers as an episode starts."""
        return None

    def before(self, key: Array, memory: Any, actions: Array) -> tuple[Any, Array]:
        """The new memory, and the actions that are really taken, int[agent]."""
        return memory, actions

    def after(self, key: Array, memory: Any, outcome: Outcome) -> tuple[Any, Outcome]:
        """The new memory, and the outcome with another `taught` or `shaped`."""
        return memory, outcome

    def reset(self, key: Array, level: Any) -> Wrapped:
        """The first state of an episode on `level`."""
        return Wrapped(self.inner.reset(key, level), self.blank_memory())

    def step(self, key: Array, state: Wrapped, actions: Any) -> tuple[Wrapped, Outcome]:
        """`before`, the environment's own step, and `after`."""
        before_key, after_key = jax.random.split(self.own_key(key))
        memory, actions = self.before(before_key, state.memory, jax.numpy.asarray(actions))
        inner, outcome = self.inner.step(key, state.inner, actions)
        memory, changed = self.after(
            after_key, memory, outcome.replace(taught=outcome.learning_reward)
        )
        return Wrapped(inner, memory), changed.replace(reward=outcome.reward)


class ViewWrapper(Wrapper):
    """A view that is harder to read. Like any view it belongs to the policy, in evaluation too."""

    def change(self, key: Array, observation: Any) -> Any:
        """What one agent is shown in place of `observation`."""
        raise NotImplementedError

    def observe(self, context: Any, state: Any, seat: Array, key: Array | None = None) -> Any:
        """What the agent in `seat` sees. Without a `key`, the noise is always the same."""
        key = jax.random.key(0) if key is None else key
        keys = [key] if isinstance(self.inner, ViewWrapper) else []
        return self.change(self.own_key(key), self.inner.observe(context, state, seat, *keys))


WRAPPERS: Registry[type[Wrapper]] = Registry("wrapper")
