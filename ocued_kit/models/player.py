"""A network in a seat."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import (
    Decision,
    Observation,
    Player,
)
from ocued_kit.models.network import ActorCritic


class NetworkPlayer(Player):
    """A view, a network and its weights. It samples its actions."""

    network: ActorCritic = struct.field(pytree_node=False)
    params: Any
    plan: Any = None
    held_out: bool = struct.field(pytree_node=False, default=False)  # As on its policy's card.

    @property
    def sees_other(self) -> bool:
        return self.network.settings.critic == "mappo"

    @property
    def is_joint(self) -> bool:
        return self.network.is_joint

    @property
    def plans(self) -> bool:
        return self.network.plans

    def with_plan(self, observation: Observation) -> "NetworkPlayer":
        plan = self.network.apply({"params": self.params}, observation.own, method="plan")
        return self.replace(plan=plan)

    def blank_memory(self, shape: tuple[int, ...]) -> Any:
        return self.network.blank_memory(shape)

    def unroll(self, memory: Any, observations: Observation) -> tuple[Any, Array, Any]:
        """Memory, then each action's log-probability and each head's value at every step."""
        return self.unroll_with_features(memory, observations)[:3]

    def unroll_with_features(self, memory: Any, observations: Observation) -> tuple[Any, ...]:
        """The results of `unroll`, and then the features that the actor's head reads, or None."""
        observations, weights = observations.replace(plan=self.plan), {"params": self.params}
        output: Any = self.network.apply(weights, memory, observations, mutable="intermediates")
        (memory, logits, values), sown = output
        features = sown.get("intermediates", {}).get("features", [None])[-1]
        return memory, jax.nn.log_softmax(logits), values, features

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        return (self._in_turn if self.is_joint else self._at_once)(key, memory, observation)

    def _at_once(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        memory, *outputs = self.unroll(memory, jax.tree.map(lambda x: x[None], observation))
        log_probs, values = jax.tree.map(lambda x: x[0], outputs)
        action = sample(key, log_probs)
        value = None if values is None else values.mean(-1)
        return memory, Decision(action, chosen(log_probs, action), value, values)

    def _in_turn(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        """Agent by agent. XLA works out only once what the actions so far do not change."""
        action = jnp.zeros(observation.first.shape, int)
        log_prob = jnp.zeros(action.shape)
        for agent, own_key in enumerate(jax.random.split(key, action.shape[1])):
            after, decision = self._at_once(own_key, memory, observation.replace(actions=action))
            action = action.at[:, agent].set(decision.action[:, agent])
            log_prob = log_prob.at[:, agent].set(decision.log_prob[:, agent])
        return after, decision.replace(action=action, log_prob=log_prob)


def sample(key: Array, log_probs: Array) -> Array:
    """Draw actions with one random number each, where `jax.random.categorical` takes six."""
    below = jnp.cumsum(jnp.exp(log_probs), axis=-1)
    point = (1 - jax.random.uniform(key, below.shape[:-1])) * below[..., -1]
    return jnp.sum(below < point[..., None], axis=-1)


def chosen(log_probs: Array, action: Array) -> Array:
    """The log-probability of `action`, out of those of all actions on the last axis."""
    return jnp.sum(log_probs * jax.nn.one_hot(action, log_probs.shape[-1]), axis=-1)
