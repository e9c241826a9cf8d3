"""The local view: a window that turns with the chef. The network must find its own way."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import VIEWS
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.own_frame import TO_KITCHEN, OwnFrameView, hands_and_partner_facing
from ocued_kit.envs.kitchen.rules import State, mark

RADIUS = 4
SIDE = 2 * RADIUS + 1
PLANES = ("counter", "pot", "hatch", "onion", "plate", "soup", "half full", "full", "partner")


def _offsets() -> np.ndarray:
    """int[facing, SIDE * SIDE, 2]: where each cell of the window lies, from the chef's cell."""
    back, right = np.indices((SIDE, SIDE)).reshape(2, -1, 1) - RADIUS
    steps = codes.STEPS[TO_KITCHEN[:, :4], None]
    return back * steps[:, codes.DOWN] + right * steps[:, codes.RIGHT]


OFFSETS = _offsets()


@VIEWS.register("local")
class LocalView(OwnFrameView):
    """A flat uint8 vector: `window`, then both hands and the partner's facing."""

    def window(self, state: State, seat: Array | int) -> Array:
        """uint8[plane, SIDE, SIDE], with the chef in the middle, facing up. See PLANES."""
        cells, items, onions = state.level.cells, state.items, state.onions
        planes = [
            cells == codes.COUNTER,
            cells == codes.POT,
            cells == codes.HATCH,
            (cells == codes.ONION_PILE) | (items == codes.ONION),
            (cells == codes.PLATE_PILE) | (items == codes.PLATE),
            (items == codes.SOUP) | ((onions == codes.FULL) & (state.timers == 0)),
            (onions > 0) & (onions < codes.FULL),
            onions >= codes.FULL - 1,
            mark(state.level, state.position[1 - seat]),
        ]
        # One bit a plane, so that turning the window moves one number a cell.
        packed = sum(plane.astype(jnp.int32) << bit for bit, plane in enumerate(planes))
        row, column = (state.position[seat] + jnp.asarray(OFFSETS)[state.facing[seat]]).T
        height, width = state.level.size
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        seen = jnp.where(inside, jnp.ravel(packed).at[row * width + column].get(mode="clip"), 1)
        bits = (seen >> jnp.arange(len(PLANES))[:, None]) & 1
        return bits.astype(jnp.uint8).reshape(len(PLANES), SIDE, SIDE)

    def observe(self, context: Any, state: State, seat: Array) -> Array:
        extras = hands_and_partner_facing(state, seat).astype(jnp.uint8)
        return jnp.concatenate([self.window(state, seat).ravel(), extras])
