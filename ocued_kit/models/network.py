"""The actor and the critic. Each is an encoder, a memory core and a linear head.

Every array begins `[time, env, agent]`, and all agents share the weights.
"""

from typing import Annotated, Any, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field, model_validator

from ocued_kit.envs.contract import Sight
from ocued_kit.settings import Settings

Width = Annotated[int, Field(ge=1, le=4096)]


class NetworkSettings(Settings):
    """The `network.*` settings."""

    hidden: tuple[Width, ...] = Field((128, 128), min_length=1, max_length=16)
    memory: Literal["none", "gru", "lstm"] = "none"
    memory_size: Width = 64
    critic: Literal["ippo", "mappo"] = "ippo"  # MAPPO's critic sees the other agent's view too.
    shared_trunk: bool = False  # The critic is only a second head on the actor's layers.
    value_heads: int = Field(1, ge=1, le=64)  # More than one make an ensemble.

    @model_validator(mode="after")
    def _actor_stays_blind_to_the_other_view(self) -> Self:
        if self.shared_trunk and self.critic == "mappo":
            raise ValueError(
                "A MAPPO critic sees more than the actor, so they cannot share layers. "
                "Set network.shared_trunk=false too."
            )
        return self


def dense(width: int, gain: float, name: str) -> nn.Dense:
    """A layer with orthogonal initial weights."""
    return nn.Dense(width, kernel_init=nn.initializers.orthogonal(gain), name=name)


class Core(nn.Module):
    """One step of memory. It forgets everything just before an episode's first step."""

    kind: str
    size: int

    @nn.compact
    def __call__(self, memory: Any, step: tuple[Array, Array]) -> tuple[Any, Array]:
        features, first = step
        memory = jax.tree.map(lambda part: jnp.where(first[..., None], 0.0, part), memory)
        cell = nn.GRUCell if self.kind == "gru" else nn.OptimizedLSTMCell
        return cell(self.size, name="cell")(memory, features)


class Trunk(nn.Module):
    """The encoder, run on all steps at once, and then the memory core, run step by step."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, memory: Any, obs: Any, first: Array) -> tuple[Any, Array]:
        rows = [part.reshape(first.size, -1).astype(jnp.float32) for part in jax.tree.leaves(obs)]
        x = jnp.concatenate(rows, axis=1)
        for index, width in enumerate(self.settings.hidden):
            x = nn.relu(dense(width, 2**0.5, f"dense_{index}")(x))
        x = x.reshape(*first.shape, -1)
        if self.settings.memory == "none":
            return memory, x
        over_time = nn.scan(Core, variable_broadcast="params", split_rngs={"params": False})
        core = over_time(self.settings.memory, self.settings.memory_size, name="core")
        return core(memory, (x, first))


class ActorCritic(nn.Module):
    """Action logits and a value. Parameters are named `actor_*` and `critic_*`."""

    settings: NetworkSettings
    actions: int

    @nn.nowrap
    def blank_memory(self, shape: tuple[int, ...]) -> dict[str, Any]:
        """The memory of `shape` = (env, agent) agents who have seen nothing yet."""
        zeros = jnp.zeros((*shape, self.settings.memory_size))
        blank = {"none": None, "gru": zeros, "lstm": (zeros, zeros)}[self.settings.memory]
        return {"actor": blank, "critic": None if self.settings.shared_trunk else blank}

    @nn.compact
    def __call__(self, memory: dict[str, Any], sight: Sight) -> tuple[Any, Array, Array | None]:
        """The new memory, the logits, and each head's value (None if MAPPO lacks its input)."""
        memory = dict(memory)
        trunk = Trunk(self.settings, name="actor_trunk")
        memory["actor"], x = trunk(memory["actor"], sight.own, sight.first)
        logits = dense(self.actions, 0.01, "actor_head")(x)
        if sight.legal is not None:
            logits = jnp.where(sight.legal, logits, -1e9)

        obs = sight.own
        if self.settings.critic == "mappo":
            if sight.other is None:
                return memory, logits, None
            obs = jax.tree.map(lambda *both: jnp.concatenate(both, -1), obs, sight.other)
        if not self.settings.shared_trunk:
            trunk = Trunk(self.settings, name="critic_trunk")
            memory["critic"], x = trunk(memory["critic"], obs, sight.first)
        return memory, logits, self.values(x)

    def values(self, x: Array) -> Array:
        """[..., head]. Linear heads would all settle on one answer, so each gets its own layer."""
        if self.settings.value_heads == 1:
            return dense(1, 1.0, "critic_head")(x)
        heads = range(self.settings.value_heads)
        hidden = [nn.tanh(dense(32, 1.0, f"critic_hidden_{n}")(x)) for n in heads]
        return jnp.concatenate([dense(1, 1.0, f"critic_head_{n}")(hidden[n]) for n in heads], -1)
