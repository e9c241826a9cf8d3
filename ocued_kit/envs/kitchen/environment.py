"""The kitchen as an environment: its rules, joined to its levels, script and pictures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ocued_kit.arguments import make_whole
from ocued_kit.envs.contract import ENVIRONMENTS, Environment, Outcome, Player, Size
from ocued_kit.envs.kitchen import analysis, codes, drawing, generators, named, rules
from ocued_kit.envs.kitchen.codes import HATCH, ONION, PLATE, POT
from ocued_kit.envs.kitchen.creature import Creature
from ocued_kit.envs.kitchen.generators import GENERATORS, KitchenDesigner, check_size
from ocued_kit.envs.kitchen.grid_view import GridView
from ocued_kit.envs.kitchen.level import Level, standard_size
from ocued_kit.envs.kitchen.rules import State
from ocued_kit.envs.kitchen.scripted import ScriptedChef
from ocued_kit.errors import unknown


@ENVIRONMENTS.register("kitchen")
@dataclass(frozen=True)
class Kitchen(Environment):
    """Two chefs make onion soup. The generator and size apply to new levels alone."""

    generator: str = "paper"
    height: int = 6
    width: int = 9

    agents = 2
    actions = 6
    stay_action = codes.STAY
    solved_above = codes.SOUP_REWARD
    level_settings = ("generator", "height", "width")
    usual_view = "grid"
    usual_policy = "chef-detour"  # `chef` is better in most games, but not yet in all.
    action_names = ("up", "down", "right", "left", "stay", "interact")
    agent_name = "Chef"

    read_level = staticmethod(named.load_level)
    is_test_level = staticmethod(named.spoils_the_test)
    scene = staticmethod(drawing.scene)

    def __post_init__(self) -> None:
        super().__post_init__()
        make_whole(self, "height", 1)
        make_whole(self, "width", 1)
        check_size(self.height, self.width)
        if self.generator not in GENERATORS:
            raise unknown("generator", self.generator, GENERATORS)

    def reset(self, key: Array, level: Level | str) -> State:
        level = named.load_level(level)
        return rules.start(level, jax.random.randint(key, (2,), 0, 4), self.time_limit)

    @partial(jax.jit, static_argnums=0)
    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        """Take `actions`, int[2]. The rules hold no chance, so `key` goes unused."""
        actions = jnp.asarray(actions, jnp.int32)
        state, effect = rules.interact(rules.move(state, actions), actions)
        state = rules.cook(state, effect.lights)
        done, reward = state.steps_left <= 0, effect.reward.sum(dtype=float)
        return state, Outcome(reward, effect.shaped.astype(float), done, done)

    @partial(jax.jit, static_argnums=0)
    def observe(self, state: State) -> Array:
        """The grid view of both chefs, uint8[2, height, width, 26]."""
        return jax.vmap(GridView().observe, (None, None, 0))(None, state, jnp.arange(2))

    def random_level(self, key: Array) -> Level:
        return self._drawn(GENERATORS[self.generator], key)

    def mutate(self, key: Array, level: Level | str, edits: int) -> Level:
        """Edits that happen to make a test kitchen are undone."""
        level = named.load_level(level)
        return named.unless_test_kitchen(generators.mutate(key, level, edits), level)

    def empty_level(self, key: Array) -> Level:
        return self._drawn(generators.empty_room, key)

    def designer(self) -> KitchenDesigner:
        return KitchenDesigner(height=self.height, width=self.width)

    def describe(self, level: Level | str) -> dict[str, Array]:
        return analysis.describe(named.load_level(level))

    def work(self, before: State, after: State) -> dict[str, Array]:
        """Onions put into a pot, plates filled there, and soups served."""
        cell = before.level.cells.ravel()[rules.faced(after)]
        changed = before.holding != after.holding
        return {
            "onions": changed & (cell == POT) & (before.holding == ONION),
            "plates": changed & (cell == POT) & (before.holding == PLATE),
            "deliveries": changed & (cell == HATCH),
        }

    def level_sets(self) -> Mapping[str, Mapping[str, Level]]:
        sets = {"validation": named.validation_levels(), "test": named.test_levels()}
        return sets | ({"test_5x5": named.test_crops()} if self.generated_size() == (5, 5) else {})

    def suites(self) -> Mapping[str, Callable[[], Mapping[str, Level]]]:
        return named.SUITES

    def write_level(self, level: Level | str) -> str:
        return named.load_level(level).to_text()

    def generated_size(self) -> Size:
        return self.height, self.width

    def size_of(self, level: Level | str) -> Size:
        return standard_size(named.load_level(level))

    def fit(self, level: Level | str, size: Size) -> Level:
        return named.load_level(level).padded(*size)

    def scripted(self) -> Player:
        return ScriptedChef()

    def creature(self) -> Creature:
        return Creature()

    def palette(self) -> Any:
        return drawing.PALETTE

    def draw(self, states: Any, captions: Sequence[str] | None, tile: int) -> Any:
        return drawing.draw(states, captions, tile=tile)

    def _drawn(self, generator: Any, key: Array) -> Level:
        """A level from `generator`, drawn again in the rare case that it is a test kitchen."""
        generate = partial(generator, height=self.height, width=self.width)

        def draw(carry: tuple[Any, Level, Any]) -> tuple[Any, Level, Any]:
            level = generate(jax.random.fold_in(key, carry[0]))
            return carry[0] + 1, level, named.is_test_kitchen(level)

        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(generate, key))
        return jax.lax.while_loop(lambda carry: carry[2], draw, (0, blank, True))[1]
