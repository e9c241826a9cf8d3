"""What a sub-goal can be. Each is true or false of the whole kitchen, whichever chef did it."""

import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.kitchen.codes import FULL, ONION, PLATE, SOUP
from ocued_kit.envs.kitchen.rules import State

START, GOAL = "Start", "Delivered"

# A policy knows a predicate by its place here, so a change to this list is a change of format.
PREDICATES = {
    "Holding(onion)": "a chef holds an onion",
    "Holding(plate)": "a chef holds an empty plate",
    "Holding(soup)": "a chef holds a plate of soup",
    "OnCounter(onion)": "an onion lies on a counter",
    "OnCounter(plate)": "a plate lies on a counter",
    "OnCounter(soup)": "a soup lies on a counter",
    "PotStarted": "a pot has at least one onion in it",
    "PotFull": "a pot has three onions in it",
    "TwoPotsFull": "two pots are full at once",
    "SoupReady": "a full pot has finished cooking",
    GOAL: "a soup has just been served",
}


def truths(state: State, reward: Array) -> Array:
    """bool[predicate], after a step that earned `reward`."""
    items, full = (ONION, PLATE, SOUP), state.onions == FULL
    return jnp.array(
        [
            *((state.holding == item).any() for item in items),
            *((state.items == item).any() for item in items),
            (state.onions > 0).any(),
            full.any(),
            full.sum() >= 2,
            (full & (state.timers == 0)).any(),
            reward > 0,
        ]
    )
