"""The actor and the critic. Each is an encoder, a memory core and a head.

Every array begins `[time, env, agent]`, and all agents share the weights.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.contract import Observation
from ocued_kit.models.encoders import dense, encode
from ocued_kit.models.recurrent import in_one_loop, remember, share_a_loop
from ocued_kit.models.s5 import S5
from ocued_kit.models.settings import NetworkSettings
from ocued_kit.registry import Registry

TANH_GAIN = 5 / 3
NETWORKS: Registry[type["ActorCritic"]] = Registry("network")


class Trunk(nn.Module):
    """The encoder, run on all steps at once, and then the memory core."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, memory: Any, obs: Any, first: Array) -> tuple[Any, Array]:
        x = encode(self.settings, obs)
        if self.settings.memory == "none":
            return memory, x
        if self.settings.memory == "s5":
            return S5(self.settings, name="s5")(memory, x, first)
        return remember(self, memory, x, first)


@NETWORKS.register("actor-critic")
class ActorCritic(nn.Module):
    """Action logits and a value. Parameters are named `actor_*` and `critic_*`."""

    settings: NetworkSettings
    actions: int
    has_critic: bool = True

    is_joint: ClassVar[bool] = False  # It reads across the agent axis, and `observation.actions`.
    plans: ClassVar[bool] = False  # It has a method `plan`, whose result is `observation.plan`.
    any_size: ClassVar[bool] = False  # It takes levels of any size, even through the grid view.
    set_by_the_run: ClassVar = ("settings", "actions", "has_critic")
    # Muon takes every matrix except in layers whose names begin like these. It does not suit heads.
    without_muon: ClassVar[tuple[str, ...]] = (
        *("actor_head", "actor_tanh_", "critic_head", "critic_tanh_", "critic_hidden_"),
    )

    @nn.nowrap
    def check(self) -> None:
        """Raise a `KitError` for settings that this network cannot honour."""

    @nn.nowrap
    def blank_memory(self, shape: tuple[int, ...]) -> dict[str, Any]:
        """The memory of `shape` = (env, agent) agents who have seen nothing yet."""
        size, layers = self.settings.memory_size, self.settings.s5_layers
        zeros, pairs = jnp.zeros((*shape, size)), jnp.zeros((*shape, layers, size // 2), complex)
        kinds = {"none": None, "gru": zeros, "lstm": (zeros, zeros), "s5": pairs}
        blank = kinds[self.settings.memory]
        return {"actor": blank, "critic": None if self.settings.shared_trunk else blank}

    @nn.compact
    def __call__(
        self, memory: dict[str, Any], observation: Observation
    ) -> tuple[Any, Array, Array | None]:
        """The new memory, the logits, and each head's value, if a critic can give one."""
        seen, is_central = {"actor": observation.own}, self.settings.critic == "mappo"
        has_value = self.has_critic and not (is_central and observation.other is None)
        if has_value and not self.settings.shared_trunk:
            views = (observation.own, observation.other) if is_central else (observation.own,)
            seen["critic"] = jax.tree.map(lambda *both: jnp.concatenate(both, -1), *views)
        first, settings = observation.first, self.settings
        together = len(seen) > 1 and settings.memory == "lstm" and share_a_loop(self, first)
        settings = settings.model_copy(update={"memory": "none"}) if together else settings
        out = {n: Trunk(settings, name=f"{n}_trunk")(memory[n], seen[n], first) for n in seen}
        out = in_one_loop(self, out, first) if together else out
        after, x = ({who: both[part] for who, both in out.items()} for part in (0, 1))
        self.sow("intermediates", "features", x["actor"])  # For the heads that a learner adds.
        logits = dense(self.actions, 0.01, "actor_head")(self.tanh_layers(x["actor"], "actor"))
        if observation.legal is not None:
            logits = jnp.where(observation.legal, logits, -1e9)

        if not has_value:
            return memory | after, logits, None
        values = self.values(self.tanh_layers(x.get("critic", x["actor"]), "critic"))
        return memory | after, logits, values

    def tanh_layers(self, x: Array, owner: str) -> Array:
        """What `network.head` puts between the trunk and the linear head."""
        for index, width in enumerate(self.settings.head):
            x = nn.tanh(dense(width, TANH_GAIN, f"{owner}_tanh_{index}")(x))
        return x

    def values(self, x: Array) -> Array:
        """[..., head]. Linear heads would all settle on one answer, so each gets its own layer."""
        if self.settings.value_heads == 1:
            return dense(1, 1.0, "critic_head")(x)
        heads = range(self.settings.value_heads)
        hidden = [nn.tanh(dense(32, 1.0, f"critic_hidden_{n}")(x)) for n in heads]
        return jnp.concatenate([dense(1, 1.0, f"critic_head_{n}")(hidden[n]) for n in heads], -1)
