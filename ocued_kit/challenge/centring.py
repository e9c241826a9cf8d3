"""The grid view, moved and turned so that the chef is in the middle and faces up.

What a network learns there holds wherever the chef stands, and whichever way it faces.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.kitchen import grid_view as channel
from ocued_kit.envs.kitchen.codes import COOKING_TIME, FULL, STEPS
from ocued_kit.envs.kitchen.own_frame import TO_KITCHEN
from ocued_kit.envs.kitchen.team_view import watched

# A cell's token says which of its channels are not 0. Bare floor has none.
FLAGS = np.array([channel.POT <= n <= channel.ONION for n in range(channel.CHANNELS)])
BITS = (FLAGS * 2 ** np.arange(channel.CHANNELS)).astype(np.int32)
TOKENS = (
    [channel.BARE_COUNTER],
    [channel.ONION],
    [channel.PLATE],
    [channel.SOUP, channel.READY],
    [channel.POT],
    [channel.POT, channel.FILLING],
    [channel.POT, channel.SOUP, channel.TIMER],
    [channel.POT, channel.SOUP, channel.READY],
    [channel.ONION_PILE],
    [channel.PLATE_PILE],
    [channel.HATCH],
)
CODES = np.array([*(BITS[lit].sum() for lit in TOKENS), -1])  # The last is the other chef.
KINDS = [0, 1, 2, 3], [4, 5, 6, 7], [8], [9], [10]  # The tokens that one piece of furniture shows.
HELD = np.array([channel.ONION, channel.PLATE, channel.SOUP])  # In the order of their codes.
WINDOW = np.delete(np.indices((3, 3)).reshape(2, -1) - 1, 4, 1)  # How far ahead, and to the right.


def codes(grid: Array) -> Array:
    """[...]: one of CODES for each cell, or 0. What a chef holds is left out."""
    code = jnp.where(grid[..., channel.ME], 0, jnp.sum((grid > 0) * BITS, -1))
    return jnp.where(grid[..., channel.OTHER], -1, code)


class Pose(NamedTuple):
    """A grid with its cells numbered row by row, and where the chefs are. All begin `[...]`."""

    cells: Array  # [cell, channel]
    codes: Array  # [cell]
    me: Array
    other: Array
    facing: Array
    width: int

    @classmethod
    def of(cls, grid: Array) -> "Pose":
        """From [..., height, width, channel]."""
        cells = jax.lax.collapse(grid, -3, -1)
        me, other = (cells[..., chef].argmax(-1) for chef in (channel.ME, channel.OTHER))
        facing = _at(cells, me)[..., channel.MY_FACING :][..., :4].argmax(-1)
        return cls(cells, codes(cells), me, other, facing, grid.shape[-2])

    @property
    def directions(self) -> Array:
        """[4]: the kitchen's directions that are ahead, behind, to the right and to the left."""
        return jnp.asarray(TO_KITCHEN[:, :4])[self.facing]

    @property
    def strides(self) -> Array:
        """[4]: how a cell's number changes in each of those."""
        return jnp.asarray(STEPS @ [self.width, 1])[self.directions]


def surroundings(pose: Pose) -> Array:
    """[..., feature]: the eight cells round the chef, the partner, all hands, and the pots."""
    ahead, right = pose.strides[..., 0, None], pose.strides[..., 2, None]
    window = pose.me[..., None] + WINDOW[0] * ahead + WINDOW[1] * right
    around = jnp.take_along_axis(pose.codes, window, -1, mode="clip")[..., None] == CODES
    mine, theirs = _at(pose.cells, pose.me), _at(pose.cells, pose.other)
    faced = _at(pose.cells, pose.me + ahead[..., 0])
    hands = [cell[..., HELD] > 0 for cell in (mine, theirs)]
    hands += [~held.any(-1, keepdims=True) for held in hands]

    other, me = (jnp.stack(jnp.divmod(cell, pose.width), -1) for cell in (pose.other, pose.me))
    offset = jnp.sum(jnp.asarray(STEPS)[pose.directions] * (other - me)[..., None, :], -1)
    two_apart = jnp.abs(other - me).sum(-1, keepdims=True) == 2
    faces = jnp.take_along_axis(theirs, channel.OTHER_FACING + pose.directions, -1)
    partner = [faces, offset.clip(0, 4) / 4, two_apart & (offset > 0)]

    fullest, timers = pose.cells[..., channel.FILLING].max(-1), pose.cells[..., channel.TIMER]
    wait = jnp.where(timers > 0, timers, COOKING_TIME).min(-1) / COOKING_TIME
    pots = [fullest == 1, fullest == 2, wait, faced[..., channel.FILLING] / FULL]
    rest = jnp.stack([*pots, mine[..., channel.HURRY]], -1)
    return jnp.concatenate([jax.lax.collapse(around, -2), *hands, *partner, rest], -1)


def watched_in(pose: Pose) -> Array:
    """[..., watched]: the numbers at the end of the `watch` view, as the grid shows them."""
    chefs = jnp.stack([pose.me, pose.other], -1)
    hands = [_at(pose.cells, chef)[..., HELD] > 0 for chef in (pose.me, pose.other)]
    items = jnp.sum(pose.codes[..., None] == CODES[1:4], (-2, -1))
    onions = pose.cells[..., channel.FILLING] + pose.cells[..., channel.SOUP]
    in_pots = pose.cells[..., channel.POT] * onions
    return watched(chefs, jnp.stack(hands, -2) @ np.arange(1, 4), in_pots.sum(-1), items)


def _at(cells: Array, number: Array) -> Array:
    return jnp.take_along_axis(cells, number[..., None, None], -2, mode="clip")[..., 0, :]
