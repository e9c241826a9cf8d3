"""A chef's own frame, in which it always faces up. What it learns one way holds all four ways."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import View
from ocued_kit.envs.kitchen.codes import DOWN, INTERACT, LEFT, RIGHT, STAY, UP
from ocued_kit.envs.kitchen.rules import State

# [facing, own action] -> the kitchen's action. Own actions are ahead, back, right, left, and so on.
TO_KITCHEN = np.array(
    [
        [UP, DOWN, RIGHT, LEFT, STAY, INTERACT],
        [DOWN, UP, LEFT, RIGHT, STAY, INTERACT],
        [RIGHT, LEFT, DOWN, UP, STAY, INTERACT],
        [LEFT, RIGHT, UP, DOWN, STAY, INTERACT],
    ]
)
# Labels. A table has a title, and names for its rows and its columns.
WAYS = ("ahead", "back", "right", "left")
ITEMS = ("nothing", "onion", "plate", "soup")
CELLS = ("floor", "counter", "onion pile", "plate pile", "pot", "hatch")
HANDS = [("holding", ("me", "partner"), ITEMS), ("partner faces", ("",), WAYS)]


class OwnFrameView(View):
    """A view whose four moves are relative to the chef's facing."""

    env_name = "kitchen"

    def to_env_action(self, state: State, seat: Array, action: Array) -> Array:
        return jnp.asarray(TO_KITCHEN)[state.facing[seat], action]


def own_directions(state: State, seat: Array) -> Array:
    """int[4]: the kitchen's directions that are ahead of, behind, right and left of a chef."""
    return jnp.asarray(TO_KITCHEN[:, :4])[state.facing[seat]]


def hands_and_partner_facing(state: State, seat: Array) -> Array:
    """bool[12]: what I hold, what my partner holds and the way it faces, each one-hot."""
    mine, theirs = (state.holding[chef] == jnp.arange(4) for chef in (seat, 1 - seat))
    return jnp.concatenate([mine, theirs, own_directions(state, seat) == state.facing[1 - seat]])
