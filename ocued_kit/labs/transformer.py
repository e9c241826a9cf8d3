"""The Multi-Agent Transformer (Wen et al., 2022), as a network for the kit's own PPO.

The tokens are the agents. Every array begins `[time, env, agent]`.
"""

from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from ocued_kit.envs.contract import Decision, Observation, Player, View
from ocued_kit.envs.stacks import take
from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import play_matches
from ocued_kit.evaluation.matches import Match
from ocued_kit.evaluation.partners import BASELINES, Who, resolve
from ocued_kit.models.convolution import RELU_GAIN
from ocued_kit.models.encoders import dense
from ocued_kit.models.network import NETWORKS, ActorCritic, Trunk
from ocued_kit.models.player import NetworkPlayer

__all__ = ["MultiAgentTransformer", "evaluate_apart"]

WIDTH = 64  # Of a token. As in the paper, there is one head and one block on each side.
SMALL_GAIN = 0.01  # A branch starts near zero, so at first each token passes through unchanged.


class Attention(nn.Module):
    """Each agent's query reads the tokens of all agents or, if `causal`, of those up to itself."""

    causal: bool = False

    @nn.compact
    def __call__(self, queries: Array, tokens: Array) -> Array:
        query = dense(WIDTH, 1.0, "query")(queries)
        key, value = dense(WIDTH, 1.0, "key")(tokens), dense(WIDTH, 1.0, "value")(tokens)
        # With so few tokens, products and sums are quicker than many tiny matrix products.
        match = jnp.sum(query[..., :, None, :] * key[..., None, :, :], -1) / WIDTH**0.5
        if self.causal:
            match = jnp.where(np.tri(match.shape[-1], dtype=bool), match, -1e9)
        read = jnp.sum(nn.softmax(match)[..., None] * value[..., None, :, :], -2)
        return dense(WIDTH, SMALL_GAIN, "out")(read)


def feed_forward(x: Array) -> Array:
    """The feed-forward half of a block."""
    hidden = nn.relu(dense(WIDTH, RELU_GAIN, "hidden")(x))
    return nn.LayerNorm()(x + dense(WIDTH, SMALL_GAIN, "out")(hidden))


class Encoder(nn.Module):
    """Encodes each agent's view, with attention to the views of all agents."""

    @nn.compact
    def __call__(self, features: Array) -> Array:
        x = nn.LayerNorm()(dense(WIDTH, 1.0, "embed")(features))
        return feed_forward(nn.LayerNorm()(x + Attention()(x, x)))


class Decoder(nn.Module):
    """Combines each agent's encoded view with the actions of the agents before it."""

    actions: int

    @nn.compact
    def __call__(self, views: Array, actions: Array) -> Array:
        # Agent n is handed the action of agent n - 1, and the first agent a start token.
        handed = jnp.roll(actions + 1, 1, axis=-1).at[..., 0].set(0)
        x = nn.LayerNorm()(dense(WIDTH, 1.0, "embed")(jax.nn.one_hot(handed, self.actions + 1)))
        x = nn.LayerNorm()(x + Attention(causal=True)(x, x))
        return feed_forward(nn.LayerNorm()(views + Attention(causal=True)(views, x)))


@NETWORKS.register("mat")
class MultiAgentTransformer(ActorCritic):
    """A joint network. The `network.*` settings shape the trunk that makes each view a token."""

    is_joint = True
    without_muon = (*ActorCritic.without_muon, "actor_encoder", "actor_decoder")

    @nn.nowrap
    def check(self) -> None:
        if not self.settings.shared_trunk:
            raise KitError(
                "MAT's encoder serves both its values and its actions. "
                "Set network.shared_trunk=true and network.critic=ippo."
            )

    @nn.compact
    def __call__(
        self, memory: dict[str, Any], observation: Observation
    ) -> tuple[Any, Array, Array | None]:
        trunk = Trunk(self.settings, name="actor_trunk")
        kept, features = trunk(memory["actor"], observation.own, observation.first)
        views = Encoder(name="actor_encoder")(features)
        self.sow("intermediates", "features", views)
        x = Decoder(self.actions, name="actor_decoder")(views, observation.actions)
        logits = dense(self.actions, 0.01, "actor_head")(self.tanh_layers(x, "actor"))
        if observation.legal is not None:
            logits = jnp.where(observation.legal, logits, -1e9)
        values = self.values(self.tanh_layers(views, "critic")) if self.has_critic else None
        return memory | {"actor": kept}, logits, values


@dataclass(frozen=True)
class BothViews(View):
    """What each of two agents would see, and which of them the viewer is."""

    view: View

    def prepare(self, level: Any) -> Any:
        return self.view.prepare(level)

    def observe(self, context: Any, state: Any, seat: Array) -> Any:
        return jax.vmap(self.view.observe, (None, None, 0))(context, state, jnp.arange(2)), seat

    def to_env_action(self, state: Any, seat: Array, action: Array) -> Array:
        return self.view.to_env_action(state, seat, action)


class Guesser(Player):
    """A joint policy forced into one seat. It is handed its partner's view, and guesses its action.

    It chooses actions for both agents, and takes the one for its own seat.
    """

    joint: NetworkPlayer

    def blank_memory(self, shape: tuple[int, ...]) -> Any:
        return self.joint.blank_memory((shape[0], 2))

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        views, seat = take(observation.own, np.s_[:, 0])
        both_seats = Observation(views, observation.first.repeat(2, axis=1))
        memory, both = self.joint.act(key, memory, both_seats)
        return memory, Decision(jnp.take_along_axis(both.action, seat[:, None], axis=1))


def evaluate_apart(
    policy: Who, partner: Who, levels: Any = None, episodes: int = 32, seed: int = 0
) -> pd.DataFrame:
    """Like `evaluate` with one partner, but a joint policy in either seat plays as a `Guesser`."""

    def seated(player: Any) -> Player:
        return Guesser(BothViews(player.view), player) if player.is_joint else player

    first, second = resolve(policy, BASELINES, "policy"), resolve(partner, BASELINES, "partner")
    match = Match.arrange(first, levels, second, seed)
    match = replace(match, player=seated(match.player), partner=seated(match.partner))
    return play_matches([match], episodes, seed)[["level", "seat", "episode", "return", "solved"]]
