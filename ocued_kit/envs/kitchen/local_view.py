"""The local view: a window that turns with the chef. The network must find its own way."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import VIEWS
from ocued_kit.envs.kitchen import codes, own_frame
from ocued_kit.envs.kitchen.looks import LOOKS, Look, look_numbers
from ocued_kit.envs.kitchen.own_frame import TO_KITCHEN, OwnFrameView, hands_and_partner_facing
from ocued_kit.envs.kitchen.rules import State, flat_index
from ocued_kit.envs.stacks import look_up

RADIUS = 4
SIDE = 2 * RADIUS + 1
# What a chef holds and faces decides what it should do, but is a few inputs among 750. Making those
# few larger lets learning start much sooner.
EMPHASIS = 4
PLANES = (
    "floor",
    "pot",
    "hatch",
    "onion",
    "plate",
    "soup",
    "1-2 onions",
    "2-3 onions",
    "partner",
)
CLOSE = (*own_frame.HANDS, ("the cell ahead", ("",), PLANES))


def _offsets() -> np.ndarray:
    """int[facing, SIDE * SIDE, 2]: where each cell of the window lies, from the chef's cell."""
    back, right = np.indices((SIDE, SIDE)).reshape(2, -1, 1) - RADIUS
    steps = codes.STEPS[TO_KITCHEN[:, :4], None]
    return back * steps[:, codes.DOWN] + right * steps[:, codes.RIGHT]


def planes(look: Look, seat: int) -> list[bool]:
    """One cell, as the chef in `seat` sees it, in the order of PLANES."""
    loose = look.item if look.chef is None else codes.NOTHING
    return [
        look.cell == codes.FLOOR,
        look.cell == codes.POT,
        look.cell == codes.HATCH,
        look.cell == codes.ONION_PILE or loose == codes.ONION,
        look.cell == codes.PLATE_PILE or loose == codes.PLATE,
        loose == codes.SOUP or (look.onions == codes.FULL and look.timer == 0),
        0 < look.onions < codes.FULL,
        look.onions >= codes.FULL - 1,
        look.chef == 1 - seat,
    ]


OFFSETS = _offsets()
TABLE = np.array([planes(look, seat) for seat in (0, 1) for look in LOOKS], np.uint8)


@VIEWS.register("local")
class LocalView(OwnFrameView):
    """The `window`, and under `close` both hands, the partner's facing and the cell faced."""

    highest = EMPHASIS
    labels: ClassVar = {"window": dict(enumerate(PLANES)), "close": CLOSE}

    def window(self, state: State, seat: Array | int) -> Array:
        """uint8[SIDE, SIDE, plane], with the chef in the middle, facing up. See PLANES."""
        cell = state.position[seat] + jnp.asarray(OFFSETS)[state.facing[seat]]
        (row, column), (height, width) = cell.T, state.level.size
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        numbers = look_up(look_numbers(state, seat), inside * flat_index(state.level, cell))
        numbers = jnp.where(inside, numbers, seat * len(LOOKS) + LOOKS.index(Look(codes.COUNTER)))
        return look_up(TABLE, numbers).reshape(SIDE, SIDE, len(PLANES))

    def observe(self, context: Any, state: State, seat: Array) -> dict[str, Array]:
        window = self.window(state, seat)
        close = jnp.concatenate([hands_and_partner_facing(state, seat), window[RADIUS - 1, RADIUS]])
        return {"window": window, "close": EMPHASIS * close}
