"""Setting a player up: who may play, the shape of what it sees, and its first weights."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, Observation, Player, View
from ocued_kit.envs.wrappers import bare
from ocued_kit.errors import KitError
from ocued_kit.models.network import NETWORKS, ActorCritic
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.settings import NetworkSettings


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


def refuse_joint(*players: Player) -> None:
    """Raise a `KitError` if any of these cannot share a game with another player."""
    if any(player.is_joint for player in players):
        raise KitError(
            "A joint policy cannot play with a partner. It reads every agent's view and chooses "
            "their actions in turn, so it must fill all the seats itself. Use self-play."
        )


def is_recurrent(player: Player | None) -> bool:
    """Whether it has a recurrent network, which plays slowly with XLA's quick options."""
    return isinstance(player, NetworkPlayer) and player.network.settings.memory != "none"


def new_player(env: Environment, view: str, **network: Any) -> NetworkPlayer:
    """A player with no weights yet, for a `Runner`. `network` are its `network.*` settings."""
    check_view(env, view)
    settings = NetworkSettings.checked(network)
    layers = NETWORKS[settings.architecture](settings, env.actions)
    return NetworkPlayer(VIEWS[view](), layers, None)


def check_view(env: Environment, view: str) -> None:
    """Raise a `KitError` if the view is for another environment."""
    if (suited := VIEWS[view].env_name) and not isinstance(env, ENVIRONMENTS[suited]):
        message = f"The view {view!r} is for the {suited}, not the {type(env).__name__.lower()}."
        raise KitError(message, keys=["view", "env.name"])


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
