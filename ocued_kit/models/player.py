"""A network in a seat."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import (
    ENVIRONMENTS,
    VIEWS,
    Decision,
    Environment,
    Observation,
    Player,
    View,
)
from ocued_kit.envs.wrappers import bare
from ocued_kit.errors import KitError
from ocued_kit.models.network import NETWORKS, ActorCritic
from ocued_kit.models.settings import NetworkSettings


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


def refuse_held_out(*players: Any) -> None:
    """Raise a `KitError` if any of these players is for testing only, or is built around one."""

    def is_marked(part: Any) -> bool:
        return isinstance(part, NetworkPlayer) and part.held_out

    if any(map(is_marked, jax.tree.leaves(players, is_marked))):
        raise KitError(
            "Held-out partners are for testing, so nothing trains beside one or starts from one. "
            "Train beside human-clone, or make partners by `ocued population`. To test beside "
            "one, use ok.evaluate, which takes any Python function as the policy."
        )


def new_player(env: Environment, view: str, **network: Any) -> NetworkPlayer:
    """A player with no weights yet, for a `Runner`. `network` are its `network.*` settings."""
    settings, suited = NetworkSettings.checked(network), VIEWS[view].env_name
    if suited and not isinstance(env, ENVIRONMENTS[suited]):
        raise KitError(f"The view {view!r} is for the {suited}, not a {type(env).__name__}.")
    layers = NETWORKS[settings.architecture](settings, env.actions)
    return NetworkPlayer(VIEWS[view](), layers, None)


def sample(key: Array, log_probs: Array) -> Array:
    """Draw actions with one random number each, where `jax.random.categorical` takes six."""
    below = jnp.cumsum(jnp.exp(log_probs), axis=-1)
    point = (1 - jax.random.uniform(key, below.shape[:-1])) * below[..., -1]
    return jnp.sum(below < point[..., None], axis=-1)


def chosen(log_probs: Array, action: Array) -> Array:
    """The log-probability of `action`, out of those of all actions on the last axis."""
    return jnp.sum(log_probs * jax.nn.one_hot(action, log_probs.shape[-1]), axis=-1)


def observation_shape(env: Environment, view: View) -> Any:
    """The shape and type of one agent's observation of a generated level. Nothing is run."""

    def observe(key: Array) -> Any:
        level = env.random_level(key)
        return view.observe(view.prepare(level), bare(env.reset(key, level)), jnp.int32(0))

    return jax.eval_shape(lambda: observe(jax.random.key(0)))


def blank_observation(like: Any) -> Observation:
    """One step of one agent in one env, who sees zeros shaped like `like`."""
    obs = jax.tree.map(lambda part: jnp.zeros((1, 1, 1, *part.shape), part.dtype), like)
    first = jnp.ones((1, 1, 1), bool)
    return Observation(own=obs, first=first, other=obs, actions=jnp.zeros_like(first, int))


def initial_params(key: Array, network: ActorCritic, like: Any) -> Any:
    """Fresh weights for observations shaped like `like`."""
    return network.init(key, network.blank_memory((1, 1)), blank_observation(like))["params"]
