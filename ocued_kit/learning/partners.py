"""Partners to train beside, who are someone else in every episode."""

from dataclasses import dataclass
from typing import Any, cast

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from pydantic import Field

from ocued_kit.envs.contract import Decision, Environment, Observation, Player, View
from ocued_kit.envs.stacks import count_of, take, where
from ocued_kit.learning.parallel import skip_unless
from ocued_kit.models.player import NetworkPlayer, sample
from ocued_kit.settings import Settings

SHORTEST_SPELL, LONGEST_WORK, LONGEST_PAUSE = 5, 100, 2000  # Mean lengths, in steps.
MASK_CELLS = 64  # Each has a draw, which may make it a blind spot. Larger levels repeat them.


class PairingSettings(Settings):
    """The `pairing.*` settings. The defaults are those of Ruhdorfer et al. (arXiv 2508.06336)."""

    joint: bool = False  # The curriculum chooses the partner together with the level.
    noise: float = Field(1.0, ge=0, le=1)
    biased: float = Field(0.5, ge=0, le=1)
    flawless: float = Field(0.0, ge=0, le=1)
    pauses: float = Field(0.0, ge=0, le=1)
    slow: float = Field(0.0, ge=0, le=1)
    blind_spots: float = Field(0.0, ge=0, le=1)
    selfish: float = Field(0.0, ge=0, le=1)
    habits: float = Field(0.0, ge=0, le=1)

    @property
    def misperceives(self) -> bool:
        """Whether some partners do not see the kitchen as it is."""
        return bool(self.blind_spots or self.selfish)


class DrawnPartner(Player):
    """It draws its traits as an episode starts, unless a curriculum has chosen them."""

    def draw(self, key: Array) -> dict[str, Array]:
        """The traits of one partner. Those that are single numbers are logged."""
        raise NotImplementedError

    def act_with(
        self, traits: Any, key: Array, own: Any, observation: Observation
    ) -> tuple[Any, Decision]:
        """Like `act`, but with each env's traits given. `own` is its memory besides them."""
        raise NotImplementedError

    def blank_own_memory(self, shape: tuple[int, ...]) -> Any:
        """The blank form of its memory besides the traits."""
        raise NotImplementedError

    def draw_many(self, key: Array, count: int) -> Any:
        """A stack of traits."""
        return jax.vmap(self.draw)(jax.random.split(key, count))

    def blank_memory(self, shape: tuple[int, ...]) -> Any:
        like = jax.eval_shape(lambda: self.draw_many(jax.random.key(0), shape[0]))
        return jax.tree.map(jnp.zeros_like, like), self.blank_own_memory(shape)

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        draw_key, act_key = jax.random.split(key)
        (old, own), first, traits = memory, observation.first[:, 0], observation.traits

        def renewed() -> Any:
            return jax.vmap(where)(first, self.draw_many(draw_key, len(first)), old)

        if traits is None:
            traits = skip_unless(first.any(), renewed, old)
        own, decision = self.act_with(traits, act_key, own, observation.replace(traits=None))
        return (traits, own), decision


class DesignedPartner(DrawnPartner):
    """The learner's own policy, with flaws: it slips, it may pause, and it may overlook things."""

    twin: NetworkPlayer
    settings: PairingSettings = struct.field(pytree_node=False)
    stay_action: int = struct.field(pytree_node=False)
    flawed: Array | bool = True  # [env]. Where it is not, the game is self-play.

    @classmethod
    def of(cls, twin: Any, settings: PairingSettings, env: Environment) -> "DesignedPartner":
        """The partner that `settings` ask for."""
        if settings.habits:
            views = TwoViews(twin.view, env.creature())
            return MixedPartner(views, twin, settings, env.stay_action)
        return cls(twin.view, twin, settings, env.stay_action)

    @property
    def plans(self) -> bool:
        return self.twin.plans

    def with_plan(self, observation: Observation) -> "DesignedPartner":
        return self.replace(twin=self.twin.with_plan(observation))

    def draw(self, key: Array) -> dict[str, Array]:
        luck_key, habit_key = jax.random.split(key)
        noise, flawless, biased, pauses, work, pause = jax.random.uniform(luck_key, (6,))
        habit = jax.random.exponential(habit_key, (self.twin.network.actions,))
        habit = jnp.where(biased < self.settings.biased, habit, 1.0)
        slow, blind, selfish, share = jax.random.uniform(jax.random.fold_in(key, 2), (4,))
        habit = jnp.where(
            slow < self.settings.slow, jnp.arange(len(habit)) == self.stay_action, habit
        )
        work = SHORTEST_SPELL * (LONGEST_WORK / SHORTEST_SPELL) ** work
        pause = SHORTEST_SPELL * (LONGEST_PAUSE / SHORTEST_SPELL) ** pause
        traits = {
            "noise": jnp.where(flawless < self.settings.flawless, 0, self.settings.noise * noise),
            "habit": habit / habit.sum(),  # Exponentials over their sum are a Dirichlet(1) draw.
            "idle": jnp.where(pauses < self.settings.pauses, pause / (work + pause), 0.0),
            "changes": 1 / work + 1 / pause,  # How often it thinks again about whether to idle.
        }
        if self.settings.misperceives:
            traits["mask_draws"] = jax.random.uniform(jax.random.fold_in(key, 3), (MASK_CELLS,))
            traits["overlooked"] = jnp.where(blind < self.settings.blind_spots, share**0.5, 0.0)
            traits["selfish"] = (selfish < self.settings.selfish).astype(float)
        return traits

    def perceived(self, memory: Any, context: Any, state: Any, agents: Array) -> Any:
        if not self.settings.misperceives:
            return state
        view, traits = cast(Any, self.twin.view), memory[0]
        state = jax.vmap(view.overlook)(
            context, state, agents[:, 0], traits["mask_draws"], traits["overlooked"]
        )
        alone = jax.vmap(view.alone)(state, agents[:, 0])
        return jax.vmap(where)(self.flawed & (traits["selfish"] > 0), alone, state)

    def blank_own_memory(self, shape: tuple[int, ...]) -> Any:
        return self.twin.blank_memory(shape), jnp.zeros(shape[0], bool)

    def act_with(
        self, traits: Any, key: Array, own: Any, observation: Observation
    ) -> tuple[Any, Decision]:
        (twin_key, slip_key, luck_key), (memory, idles) = jax.random.split(key, 3), own
        memory, decision = self.twin.act(twin_key, memory, observation)
        slips, changes, rests = jax.random.uniform(luck_key, (3, len(idles)))
        rethinks = observation.first[:, 0] | (changes < traits["changes"])
        idles = jnp.where(rethinks, rests < traits["idle"], idles)
        slip = jnp.where(slips < traits["noise"], sample(slip_key, jnp.log(traits["habit"])), -1)
        instead = jnp.where(self.flawed, jnp.where(idles, self.stay_action, slip), -1)
        return (memory, idles), Decision(decision.action, instead=instead[:, None])


@dataclass(frozen=True)
class TwoViews(View):
    """What the twin sees, and what the environment's creature of habit does."""

    twin: View
    creature: Any

    def prepare(self, level: Any) -> Any:
        return self.twin.prepare(level), self.creature.prepare(level)

    def observe(self, context: Any, state: Any, seat: Array) -> Any:
        twin, creature = context
        return self.twin.observe(twin, state, seat), self.creature.observe(creature, state, seat)

    def legal(self, context: Any, state: Any, seat: Array) -> Array | None:
        return self.twin.legal(context[0], state, seat)

    def to_env_action(self, state: Any, seat: Array, action: Array) -> Array:
        return self.twin.to_env_action(state, seat, action)


class MixedPartner(DesignedPartner):
    """A designed partner, or in a share of the episodes a script with random habits."""

    view: TwoViews = struct.field(pytree_node=False)

    def with_plan(self, observation: Observation) -> DesignedPartner:
        return super().with_plan(observation.replace(own=observation.own[0]))

    def draw(self, key: Array) -> dict[str, Array]:
        traits = super().draw(key)
        coin_key, habit_key = jax.random.split(jax.random.fold_in(key, 4))
        scripted = jax.random.bernoulli(coin_key, self.settings.habits)
        for flaw in traits.keys() & {"overlooked", "selfish"}:
            traits[flaw] *= ~scripted
        traits["noise"] **= 1 + 2 * scripted  # Slips break up jams, so a script makes few.
        return traits | {"scripted": scripted.astype(float)} | self.view.creature.draw(habit_key)

    def perceived(self, memory: Any, context: Any, state: Any, agents: Array) -> Any:
        return super().perceived(memory, context[0], state, agents)

    def blank_own_memory(self, shape: tuple[int, ...]) -> Any:
        return super().blank_own_memory(shape), self.view.creature.blank_memory(shape[0])

    def act_with(
        self, traits: Any, key: Array, own: Any, observation: Observation
    ) -> tuple[Any, Decision]:
        twins, seen = observation.replace(own=observation.own[0]), observation.own[1]
        memory, decision = super().act_with(traits, key, own[0], twins)
        keys = jax.random.split(jax.random.fold_in(key, 4), len(observation.first))
        notes, seen = own[1] * ~observation.first, jax.tree.map(lambda x: x[:, 0], seen)
        notes, action = jax.vmap(self.view.creature.act)(traits, keys, notes, seen)
        scripted = (self.flawed & (traits["scripted"] > 0))[:, None] & (decision.instead < 0)
        instead = jnp.where(scripted, action[:, None], decision.instead)
        return (memory, notes), decision.replace(instead=instead)


class FrozenPopulation(DrawnPartner):
    """One of several policies with the same view and network: fictitious co-play."""

    members: NetworkPlayer  # Its weights are a stack.

    def draw(self, key: Array) -> dict[str, Array]:
        return {"member": jax.random.randint(key, (), 0, count_of(self.members))}

    def blank_own_memory(self, shape: tuple[int, ...]) -> Any:
        return self.members.blank_memory(shape)

    def act_with(
        self, traits: Any, key: Array, own: Any, observation: Observation
    ) -> tuple[Any, Decision]:
        def one_env(key: Array, member: Array, game: Any) -> Any:
            return take(take(self.members, member).act(key, *take(game, None)), 0)

        keys = jax.random.split(key, len(observation.first))
        return jax.vmap(one_env)(keys, traits["member"], (own, observation))
