"""One policy made of four networks: two that cook, and two that choose between them."""

from typing import Any, NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.contract import Observation
from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import Who, resolve
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.encoders import dense
from ocued_kit.models.network import NETWORKS, ActorCritic, Trunk
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.policy import Policy
from ocued_kit.models.settings import NetworkSettings

RELATION = NetworkSettings(hidden=(64,), memory="gru", memory_size=64)
DANGER = NetworkSettings(hidden=(64,))
SMALL_STAKE = 0.05  # Of a soup. If neither mistake costs more than this, the risk is near a half.
STANCES = ("trusting", "wary")


class Verdict(NamedTuple):
    """The judge's estimates, from the episode so far."""

    log_odds: Array  # That the partner is a helper.
    returns: Array  # [..., role, stance]: those to come. A helper is first, and so is trusting.

    @property
    def confidence(self) -> Array:
        """The chance that the partner is a helper."""
        return nn.sigmoid(self.log_odds)

    @property
    def risk(self) -> Array:
        """What trusting a saboteur would cost, as a share of what the two mistakes would."""
        gain = self.returns[..., 0] - self.returns[..., 1]  # From trusting, by role.
        misplaced_trust = nn.relu(-gain[..., 1]) + SMALL_STAKE
        needless_doubt = nn.relu(gain[..., 0]) + SMALL_STAKE
        return misplaced_trust / (misplaced_trust + needless_doubt)


class Judge(nn.Module):
    """The relation network reads the episode so far, and the danger network the present."""

    @nn.compact
    def __call__(self, memory: Array, observation: Observation) -> tuple[Array, Verdict]:
        memory, story = Trunk(RELATION, name="relation")(memory, observation.own, observation.first)
        _, scene = Trunk(DANGER, name="danger")(None, observation.own, observation.first)
        log_odds = dense(1, 0.1, "relation_head")(story)[..., 0]
        returns = dense(4, 0.01, "danger_head")(scene).reshape(*log_odds.shape, 2, 2)
        return memory, Verdict(log_odds, returns)


@NETWORKS.register("idrl")
class IDRL(ActorCritic):
    """Two cooks, and a judge who chooses which one acts. `network.*` shapes the cooks."""

    without_muon = ("actor",)

    @nn.nowrap
    def blank_memory(self, shape: tuple[int, ...]) -> dict[str, Any]:
        cooks = dict.fromkeys(STANCES, super().blank_memory(shape))
        return cooks | {"judge": jnp.zeros((*shape, RELATION.memory_size))}

    @nn.compact
    def __call__(self, memory: Any, observation: Observation) -> tuple[Any, Array, Array]:
        memory, logits = dict(memory), {}
        for stance in STANCES:
            cook = ActorCritic(self.settings, self.actions, False, name=f"actor_{stance}")
            memory[stance], logits[stance], _ = cook(memory[stance], observation)
        memory["judge"], verdict = Judge(name="actor_judge")(memory["judge"], observation)

        trusts = (verdict.confidence > verdict.risk)[..., None]
        by_role = jnp.where(trusts, verdict.returns[..., 0], verdict.returns[..., 1])
        value = by_role[..., 1] + verdict.confidence * (by_role[..., 0] - by_role[..., 1])
        return memory, jnp.where(trusts, logits["trusting"], logits["wary"]), value[..., None]


def as_policy(who: Who) -> Policy:
    """The policy that `who` is, or names."""
    return cast(Policy, resolve(who, (), "policy"))


def assemble(trusting: Who, wary: Who, seed: int = 0) -> Policy:
    """One policy of the architecture `idrl`, made of two cooks and an untrained judge."""
    trusting, wary = as_policy(trusting), as_policy(wary)
    alike = {"view", "wrappers", "network"}
    if trusting.card.model_dump(include=alike) != wary.card.model_dump(include=alike):
        raise KitError("The trusting and the wary policy need the same view and network.")
    if trusting.card.network.architecture != "actor-critic":
        raise KitError("The trusting and the wary policy must be ordinary actor-critic networks.")
    network = trusting.card.network.model_copy(update={"architecture": "idrl"})
    changes: dict[str, Any] = {"network": network, "compact": False, "steps_played": None}
    changes["steps"] = trusting.card.steps + wary.card.steps
    for mark in ("saw_test_levels", "held_out"):
        changes[mark] = getattr(trusting.card, mark) or getattr(wary.card, mark)
    card = trusting.card.model_copy(update=changes)
    blank = Policy(card, None)
    seen = observation_shape(blank.env, blank.player.view)
    fresh = jax.jit(lambda key: initial_params(key, blank.player.network, seen)["actor_judge"])
    params = {"actor_judge": fresh(jax.random.key(seed))}
    for stance, cook in zip(STANCES, (trusting, wary), strict=True):
        params[f"actor_{stance}"] = {k: v for k, v in cook.params.items() if k.startswith("actor")}
    return Policy(card, params)


def cooks(player: NetworkPlayer) -> list[NetworkPlayer]:
    """The trusting and the wary cook of an IDRL player."""
    network = ActorCritic(player.network.settings, player.network.actions, has_critic=False)
    return [NetworkPlayer(player.view, network, player.params[f"actor_{s}"]) for s in STANCES]


def verdicts(player: NetworkPlayer, observations: Observation) -> Verdict:
    """The verdicts of an IDRL player's judge, at every step of whole episodes."""
    memory = player.blank_memory(observations.first.shape[1:])["judge"]
    judged: Any = Judge().apply({"params": player.params["actor_judge"]}, memory, observations)
    return judged[1]
