"""Recognising a test kitchen among the levels that a user trains on, however it is disguised."""

from functools import cache

import numpy as np

from ocued_kit.envs.kitchen import named
from ocued_kit.envs.kitchen.codes import COUNTER, FLOOR
from ocued_kit.envs.kitchen.level import Level

Outline = tuple[tuple[int, ...], bytes]  # The shape and the cells of a cropped kitchen.


def spoils_the_test(level: Level) -> bool:
    """Whether a chef of `level` cooks in a test kitchen, or in one of the suite.

    It may be shifted, turned or mirrored, and the chefs may start anywhere. Other rooms change
    nothing, such as a cell in which the partner is sealed away.
    """
    cells, rooms = np.asarray(level.cells), _rooms(level)
    own = rooms[*np.asarray(level.chefs).T]
    # A test kitchen has one room or two, and the second may have lost its chef.
    choices = {frozenset([room, other]) for room in own for other in range(1, rooms.max() + 1)}
    return any(_outline(cells, np.isin(rooms, list(each))) in _known() for each in choices)


def _rooms(level: Level) -> np.ndarray:
    """int[height, width]: the number of each cell's room, from 1, and 0 where there is no floor."""
    from scipy import ndimage  # It is slow to import.

    return ndimage.label(np.asarray(level.cells) == FLOOR)[0]


def _outline(cells: np.ndarray, floor: np.ndarray) -> Outline:
    """`floor` and the stations beside it, cropped, and the same for each turn and mirror image."""
    from scipy import ndimage

    used = ndimage.binary_dilation(floor)
    (box,) = ndimage.find_objects(used.astype(int))
    kept = np.where(used, cells, COUNTER).astype(np.int8)[box]
    turns = [np.rot90(side, quarters) for side in (kept, kept.T) for quarters in range(4)]
    return min((turn.shape, turn.tobytes()) for turn in turns)


@cache
def _known() -> set[Outline]:
    outlines = set()
    for level in (named.test_levels() | named.suite_levels()).values():
        rooms = _rooms(level)
        floor = np.isin(rooms, rooms[*np.asarray(level.chefs).T])
        outlines.add(_outline(np.asarray(level.cells), floor))
    return outlines
