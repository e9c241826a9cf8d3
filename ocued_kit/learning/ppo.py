"""Proximal policy optimisation, from rewards to new weights. The critic makes it IPPO or MAPPO."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array
from pydantic import Field

from ocued_kit.envs.contract import Outcome
from ocued_kit.errors import KitError
from ocued_kit.learning.muon import even_out
from ocued_kit.learning.rollout import Rollout, Trajectory
from ocued_kit.models.building import blank_observation
from ocued_kit.models.player import NetworkPlayer, chosen
from ocued_kit.registry import Registry
from ocued_kit.settings import Settings

Metrics = dict[str, Any]
HEADS = "actor's learner"  # Among the weights, its own heads. They are clipped with the actor.


class RewardSettings(Settings):
    """The `reward.*` settings: what is learned from. Reported returns never depend on them."""

    scale: float = Field(1.0, gt=0)
    shaping_start: float = Field(1.0, ge=0)  # The weight of shaped reward as the run starts,
    shaping_end: float = Field(0.0, ge=0)  # and once it has annealed.
    partner_share: float = Field(0.0, ge=0)  # How much of the other's shaped reward counts too.


class PPOSettings(Settings):
    """The `ppo.*` settings. The defaults are the paper's."""

    epochs: int = Field(8, ge=1)
    minibatches: int = Field(4, ge=1)
    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float = Field(3e-4, gt=0)
    learning_rate_anneal: float = Field(1.0, ge=0)  # The share of it that is left once annealed.
    entropy: float = Field(0.01, ge=0)
    entropy_anneal: float = Field(1.0, ge=0)
    discount: float = Field(0.999, ge=0, le=1)
    gae_lambda: float = Field(0.98, ge=0, le=1)
    clip: float = Field(0.2, gt=0)
    clip_value: bool = True
    value_weight: float = Field(0.5, ge=0)
    max_grad_norm: float = Field(0.5, gt=0)

    def annealed(self, progress: Array | float) -> Self:
        """These settings with the learning rate and the entropy that hold at `progress`."""
        rate = self.learning_rate * anneal(1.0, self.learning_rate_anneal, progress)
        entropy = self.entropy * anneal(1.0, self.entropy_anneal, progress)
        return self.model_copy(update={"learning_rate": rate, "entropy": entropy})


class Student(struct.PyTreeNode):
    """A player that is learning."""

    player: NetworkPlayer
    optimiser: Any
    steps: Array  # uint32[]: environment steps learned from. A step of two agents is one step.
    heads: Any = None  # The weights of the learner's own heads, which the policy does not keep.

    @classmethod
    def create(cls, player: NetworkPlayer, heads: Any = None) -> "Student":
        """A student who starts from these weights."""
        student = cls(player, None, jnp.zeros((), jnp.uint32), heads)
        # No setting changes the shape of the optimiser's state.
        return student.replace(optimiser=optimiser(PPOSettings()).init(student.weights))

    @property
    def weights(self) -> dict[str, Any]:
        """All that is learned."""
        return dict(self.player.params) | ({HEADS: self.heads} if self.heads else {})

    def with_weights(self, weights: dict[str, Any]) -> "Student":
        """The same student with other `weights`."""
        params = {name: layers for name, layers in weights.items() if name != HEADS}
        return self.replace(player=self.player.replace(params=params), heads=weights.get(HEADS))


class Outputs(NamedTuple):
    """What the student's weights make of a minibatch. Arrays begin `[time, env, agent]`."""

    log_probs: Array  # [..., action]
    values: Array  # [..., head of the critic]
    heads: dict[str, Array]  # By name: the output of each of the learner's own heads.
    player: NetworkPlayer  # For a loss that runs the network again, or reads its weights.


def anneal(start: float, end: float, progress: Array | float) -> Array:
    """A straight line from `start` at progress 0 to `end` at 1, and level after that."""
    return start + (end - start) * jnp.minimum(progress, 1.0)


def training_reward(outcome: Outcome, settings: RewardSettings, progress: Array | float) -> Array:
    """[..., agent]: the team's reward plus each agent's annealed shaped reward."""
    others = outcome.shaped.sum(-1, keepdims=True) - outcome.shaped
    shaped = outcome.shaped + settings.partner_share * others
    weight = anneal(settings.shaping_start, settings.shaping_end, progress)
    return settings.scale * (outcome.learning_reward[..., None] + weight * shaped)


def advantages(
    reward: Array, value: Array, next_value: Array, done: Array, discount: float, gae_lambda: float
) -> Array:
    """Generalised advantage estimates. `done` is [time, env], the rest [time, env, agent]."""
    td_error = reward + discount * next_value - value

    def backwards(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        td_error, done = step
        advantage = td_error + discount * gae_lambda * jnp.where(done[:, None], 0.0, later)
        return advantage, advantage

    return jax.lax.scan(backwards, jnp.zeros_like(value[0]), (td_error, done), reverse=True)[1]


def advantages_in(rollout: Rollout, reward: Array, ppo: PPOSettings) -> Array:
    """[time, env, agent]: how much better than expected the learning seat's actions turned out."""
    value, next_value = rollout.learner.decision.value, rollout.learner.next_value
    return advantages(reward, value, next_value, rollout.outcome.done, ppo.discount, ppo.gae_lambda)


LEARNERS: Registry[type["PPO"]] = Registry("learner")


@LEARNERS.register("ppo")
@dataclass(frozen=True)
class PPO:
    """The learner, which any curriculum takes. A subclass adds to `loss`, and may add `heads`."""

    def heads(self, actions: int) -> dict[str, nn.Module]:
        """More layers to train, by name. Each reads the same features as the actor's head."""
        return {}

    def loss(
        self, outputs: Outputs, batch: Trajectory, advantage: Array, ppo: PPOSettings
    ) -> tuple[Array, Metrics]:
        """The clipped objective on one minibatch, and numbers to log. `ppo` is annealed."""
        old, log_probs, values = batch.decision, outputs.log_probs, outputs.values
        target = (old.value + advantage)[..., None]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)

        log_ratio = chosen(log_probs, old.action) - old.log_prob
        ratio = jnp.exp(log_ratio)
        near_ratio = jnp.clip(ratio, 1 - ppo.clip, 1 + ppo.clip)
        policy_loss = -jnp.minimum(ratio * advantage, near_ratio * advantage).mean()

        error = (values - target) ** 2
        if ppo.clip_value:
            near_values = old.values + jnp.clip(values - old.values, -ppo.clip, ppo.clip)
            error = jnp.maximum(error, (near_values - target) ** 2)
        value_loss = 0.5 * error.mean()

        entropy = -jnp.sum(jnp.exp(log_probs) * log_probs, axis=-1).mean()
        loss = policy_loss + ppo.value_weight * value_loss - ppo.entropy * entropy
        kl = jnp.mean(ratio - 1 - log_ratio)
        return loss, {"value_loss": value_loss, "entropy": entropy, "kl": kl}

    def update(
        self,
        key: Array,
        student: Student,
        trajectory: Trajectory,
        advantage: Array,
        ppo: PPOSettings,
        progress: Array | float,
    ) -> tuple[Student, Metrics]:
        """Several passes over `trajectory`, in minibatches that hold whole envs."""
        (time, envs), ppo = advantage.shape[:2], ppo.annealed(progress)
        chain = optimiser(ppo, (HEADS, *student.player.network.without_muon))

        def descend(student: Student, picked: Array) -> tuple[Student, Metrics]:
            def loss(weights: dict[str, Any]) -> tuple[Array, Metrics]:
                outputs = self.outputs(student.with_weights(weights), batch)
                return self.loss(outputs, batch, advantage[:, picked], ppo)

            batch = trajectory.of_envs(picked)
            (total, metrics), gradient = jax.value_and_grad(loss, has_aux=True)(student.weights)
            change, moments = chain.update(gradient, student.optimiser)
            student = student.with_weights(optax.apply_updates(student.weights, change))
            return student.replace(optimiser=moments), metrics | {"loss": total}

        keys = jax.random.split(key, ppo.epochs)
        orders = jax.vmap(lambda key: jax.random.permutation(key, envs))(keys)
        minibatches = orders.reshape(ppo.epochs * ppo.minibatches, -1)
        student, metrics = jax.lax.scan(descend, student, minibatches)
        return student.replace(steps=student.steps + time * envs), jax.tree.map(jnp.mean, metrics)

    def outputs(self, student: Student, batch: Trajectory) -> Outputs:
        """Run the network and the learner's own heads over a minibatch."""
        player, seen = student.player, batch.observation.replace(actions=batch.decision.action)
        _, log_probs, values, features = player.unroll_with_features(batch.memory, seen)
        heads = self.heads(player.network.actions).items()
        own: Any = {name: head.apply(student.heads[name], features) for name, head in heads}
        return Outputs(log_probs, values, own, player)

    def new_student(self, key: Array, player: NetworkPlayer, like: Any) -> Student:
        """A student with `player`'s weights and fresh heads. `like` is an observation's shape."""
        if not (heads := self.heads(player.network.actions)):
            return Student.create(player)
        memory = player.blank_memory((1, 1))
        features = player.unroll_with_features(memory, blank_observation(like))[3]
        if features is None:
            raise KitError(
                "A learner's heads need features. The network's __call__ must give them, by "
                'self.sow("intermediates", "features", x).'
            )
        keys = dict(zip(heads, jax.random.split(key, len(heads)), strict=True))
        weights = {name: head.init(keys[name], features) for name, head in heads.items()}
        return Student.create(player, weights)


def optimiser(ppo: PPOSettings, without_muon: tuple[str, ...] = ()) -> optax.GradientTransformation:
    """From a gradient to a change of the weights."""
    is_muon = ppo.optimiser == "muon"
    # As in the paper, the actor's gradient and the critic's are limited separately.
    clips = dict.fromkeys([True, False], optax.clip_by_global_norm(ppo.max_grad_norm))
    return optax.chain(
        optax.partition(clips, lambda layers: {name: name.startswith("actor") for name in layers}),
        optax.scale_by_adam(eps=1e-5),
        optax.stateless(lambda step, _: even_out(step, without_muon) if is_muon else step),
        optax.scale_by_learning_rate(ppo.learning_rate),
    )
