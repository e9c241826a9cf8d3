"""Wrappers that start some episodes in the middle of things."""

from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from ocued_kit.envs.kitchen.codes import COOKING_TIME, COUNTER, FULL, POT, SOUP
from ocued_kit.envs.kitchen.environment import Kitchen
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.wrappers import WRAPPERS, EnvWrapper, Wrapped
from ocued_kit.errors import KitError

CLUTTER = np.array([1.0, 0.4, 0.03])  # The shares of it that are at least an onion, plate or soup.


@WRAPPERS.register("random_start")
class RandomStart(EnvWrapper):
    """OGC's `random_reset`: this share of episodes start with anything in each hand and pot."""

    allowed = Annotated[float, Field(ge=0, le=1)]
    rank = 0  # It changes the kitchen's own state, so it lies inside all others.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.inner, Kitchen | None):
            raise KitError("wrappers.random_start and messy_start are for the kitchen.")

    def reset(self, key: Array, level: Level) -> Wrapped:
        state = self.inner.reset(key, level)
        coin_key, hand_key, pot_key = jax.random.split(self.own_key(key), 3)
        is_random = jax.random.bernoulli(coin_key, self.amount)
        holding = is_random * jax.random.randint(hand_key, (2,), 0, SOUP + 1)
        # A stage counts the onions put in, and then the steps cooked.
        stage = jax.random.randint(pot_key, level.size, 0, FULL + COOKING_TIME + 1)
        stage *= is_random & (level.cells == POT)
        # Here a pot cooks in the very step that fills it, so no timer shows the whole time.
        timers = (stage >= FULL) * jnp.minimum(FULL + COOKING_TIME - stage, COOKING_TIME - 1)
        onions = jnp.minimum(stage, FULL)
        pots = {"onions": onions.astype(jnp.int8), "timers": timers.astype(jnp.int8)}
        return Wrapped(state.replace(holding=holding, **pots), self.blank_memory())


@WRAPPERS.register("messy_start")
class MessyStart(RandomStart):
    """Like `random_start`, and with things left on the counters, as they are after a jam."""

    def reset(self, key: Array, level: Level) -> Wrapped:
        start, own_key = super().reset(key, level), self.own_key(key)
        is_random = jax.random.bernoulli(jax.random.split(own_key, 3)[0], self.amount)
        draws = jax.random.uniform(own_key, level.size)
        share = is_random * draws[0, 0] ** 2  # Of the counters. No chef can use that corner.
        items = jnp.sum(draws[..., None] < share * CLUTTER, -1) * (level.cells == COUNTER)
        return start.replace(inner=start.inner.replace(items=items.astype(jnp.int8)))
