"""A teacher who learns to predict its pay, and chooses the drafts where it expects the most.

Drafts cost no steps of the students', so it looks at dozens for each level that they play. ADD
(Chung et al., 2024) guides its generator by a learned model of regret in a similar way.
"""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array
from pydantic import Field

from ocued_kit.envs.stacks import count_of, join_stacks, take
from ocued_kit.envs.wrappers import bare
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.ppo import Metrics, Student
from ocued_kit.runners.runner import Runner
from ocued_kit.settings import Settings

REMEMBERED_ROUNDS, UPDATES, BATCH = 16, 16, 128
VALUE_GAIN = 2.0  # The students' values must stand out among the many numbers of the view.
MAX_FEATURES = 512  # More are mixed down to this many, because novelty costs their square.
RIDGE = 10.0  # Novelty is reckoned as if every feature had already been seen this often.


class ChooserSettings(Settings):
    """The `teacher.*` settings that only a chooser has."""

    drafts: int = Field(11, ge=1, le=1000)  # For each design, at each stage.
    revisions: int = Field(3, ge=0, le=100)  # The stages after the first.
    edits: int = Field(6, ge=1, le=1000)
    greed: float = Field(3.0, ge=0)  # A draft's chance goes with its expected pay to this power.
    optimism: float = Field(3.0, ge=0)  # How much more it expects of drafts unlike any it knows.
    fresh: float = Field(0.25, ge=0, lt=1)  # The share of designs that it leaves to the generator.
    sees_level: bool = False  # For views that show little of a level at the first step.


class PayModel(nn.Module):
    """From features, [level, agent, feature], to the logit of each level's pay."""

    @nn.compact
    def __call__(self, features: Array) -> Array:
        team = nn.relu(nn.Dense(64)(features)).mean(1)
        return nn.Dense(1, kernel_init=nn.initializers.zeros)(nn.relu(nn.Dense(64)(team)))[:, 0]


class Experience(struct.PyTreeNode):
    """What a chooser has learned: its `PayModel`, and its latest designs, newest first."""

    params: Any
    optimiser: Any
    features: Array  # [design, agent, feature]
    pay: Array  # [design]
    count: Array  # How many of the designs are real.


@dataclass(frozen=True)
class Chooser:
    """It makes `designs` levels a round for the students of `runner`."""

    runner: Runner
    settings: Any
    designs: int

    @property
    def fresh(self) -> int:
        """How many of the designs, the last ones, it leaves to the generator."""
        return int(self.settings.fresh * self.designs)

    def init(self, key: Array, students: Student) -> Experience:
        """A teacher who expects the same pay everywhere."""

        def example(key: Array) -> Array:
            return self.features(jax.random.key(0), students, self.runner.new_levels(key, 1))

        like = jax.eval_shape(example, key)
        features = jnp.zeros((REMEMBERED_ROUNDS * self.designs, *like.shape[1:]))
        params = PayModel().init(key, features[:1])
        moments = optax.adamw(1.0).init(params)
        return Experience(params, moments, features, jnp.zeros(len(features)), jnp.int32(0))

    def design(self, key: Array, teacher: Experience, students: Student) -> tuple[Array, Any]:
        """The designs' features, and the designs: random drafts, chosen and edited in turns."""
        own, env, fresh = self.settings, self.runner.env, self.fresh
        count, known = self.designs - fresh, jax.lax.collapse(teacher.features, 0, 2)
        doubt = jnp.linalg.inv(known.T @ known + RIDGE * jnp.eye(known.shape[1]))

        def choose(key: Array, drafts: Any) -> Any:
            look_key, luck_key = jax.random.split(key)
            features = self.features(look_key, students, drafts)
            logits: Any = PayModel().apply(teacher.params, features)
            expected = nn.sigmoid(logits)
            novelty = jnp.sum(features @ doubt * features, 2).mean(1)  # As in LinUCB.
            merit = own.greed * jnp.log(expected + own.optimism * novelty) * (teacher.count > 0)
            merit += jax.random.gumbel(luck_key, merit.shape)  # So the best are a softmax's draws.
            return take(drafts, jax.lax.top_k(merit, count)[1])

        def revise(chosen: Any, key: Array) -> tuple[Any, None]:
            keys = jax.random.split(key, count * own.drafts + 1)
            copies = take(chosen, jnp.arange(count * own.drafts) % count)
            drafts = jax.vmap(env.mutate, (0, 0, None))(keys[1:], copies, own.edits)
            return choose(keys[0], drafts), None

        level_key, choose_key, look_key, revise_key = jax.random.split(key, 4)
        drawn = self.runner.new_levels(level_key, fresh + count * own.drafts)
        chosen = choose(choose_key, take(drawn, slice(fresh, None)))
        if env.has("mutate"):
            chosen = jax.lax.scan(revise, chosen, jax.random.split(revise_key, own.revisions))[0]
        designs = join_stacks(chosen, take(drawn, slice(fresh)))
        return self.features(look_key, students, designs), designs

    def features(self, key: Array, students: Student, levels: Any) -> Array:
        """[level, agent, feature]: the students' first observation, and each one's value."""
        env, count = self.runner.env, count_of(levels)
        seats = playing.self_play(env, take(students.player, 0), count, learns=True)
        games, contexts = playing.start(env, key, levels, seats), playing.prepare(levels, seats)
        seen = playing.look(seats[0], contexts[0], bare(games.state), games.first)
        values = jax.vmap(lambda one: one.act(jax.random.key(0), games.memories[0], seen)[1].value)
        parts = jax.tree.leaves((seen.own, list(VALUE_GAIN * values(students.player))))
        if self.settings.sees_level:
            parts += [x[:, None].repeat(env.agents, 1) / 2 for x in jax.tree.leaves(levels)]
        features = jnp.concatenate([x.reshape(count, env.agents, -1) for x in parts], 2, float)
        if features.shape[2] <= MAX_FEATURES:
            return features
        mix = jax.random.normal(jax.random.key(0), (features.shape[2], MAX_FEATURES))
        return features @ mix / MAX_FEATURES**0.5

    def teach(
        self, key: Array, teacher: Experience, features: Array, pay: Array, progress: Array
    ) -> tuple[Experience, Metrics]:
        """Remember what the designs paid, and fit the model to all that is remembered."""
        adam = optax.adamw(self.settings.learning_rate, weight_decay=0.1)
        remembered = join_stacks((features, pay), (teacher.features, teacher.pay))
        features, pay = take(remembered, slice(len(teacher.pay)))
        count = jnp.minimum(teacher.count + self.designs, len(pay))
        shares = pay - jnp.minimum(pay.min(), 0)  # Only relative regret already lies in 0 to 1.
        shares /= jnp.maximum(shares.max(), 1)

        def loss(params: Any, picked: Array) -> Array:
            logits = PayModel().apply(params, features[picked])
            return optax.sigmoid_binary_cross_entropy(logits, shares[picked]).mean()

        def descend(carry: Any, picked: Array) -> tuple[Any, Array]:
            params, moments = carry
            error, gradient = jax.value_and_grad(loss)(params, picked)
            change, moments = adam.update(gradient, moments, params)
            return (optax.apply_updates(params, change), moments), error

        batches = jax.random.randint(key, (UPDATES, BATCH), 0, count)
        fitted, errors = jax.lax.scan(descend, (teacher.params, teacher.optimiser), batches)
        # An infinite loss stops the run, so a model that has turned NaN must report one.
        metrics = {"loss": jnp.nan_to_num(errors.mean(), nan=jnp.inf, posinf=jnp.inf)}
        params, moments = fitted
        return Experience(params, moments, features, pay, count), metrics
