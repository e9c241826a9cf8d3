"""Kitchens known by name, and recognising one that is kept for testing, however it is disguised."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.kitchen.codes import COUNTER, FLOOR
from ocued_kit.envs.kitchen.level import Level, needed_size
from ocued_kit.envs.level_value import find, stored
from ocued_kit.envs.stacks import where

CROPPED = ("cramped_room", "coord_ring", "forced_coord")
_stored = cache(partial(stored, __package__, from_text=Level.from_text))


def test_levels() -> dict[str, Level]:
    """The five test kitchens at 6 by 9. Report on them; never train or tune on them."""
    return dict(_stored("test_levels"))


def test_crops() -> dict[str, Level]:
    """The three test kitchens that fit 5 by 5, at that size."""
    return {name: test_levels()[name].padded(5, 5) for name in CROPPED}


def validation_levels() -> dict[str, Level]:
    """128 fixed, solvable, generated kitchens, for choosing settings and checkpoints."""
    return dict(_stored("validation_levels"))


def turned_test_levels() -> dict[str, Level]:
    """Each test kitchen after 0 to 3 quarter turns anticlockwise; 4 to 7 mirror it first."""
    return {
        f"{name}_turned-{number}": _turned(level, number % 4, mirrored=number >= 4)
        for name, level in test_levels().items()
        for number in range(8)
    }


@cache
def _turned(level: Level, quarters: int, mirrored: bool) -> Level:
    rows, columns = needed_size(level)
    grids = np.zeros((3, *level.size), np.int8)  # The cells, and a mark for each chef.
    grids[0], grids[[1, 2], *np.asarray(level.chefs).T] = level.cells, 1
    grids = grids[:, :rows, :columns]
    cells, *marks = np.rot90(grids[..., ::-1] if mirrored else grids, quarters, axes=(1, 2))
    return Level(jnp.asarray(cells), jnp.asarray(np.argwhere(marks)[:, 1:], jnp.int32))


def suite_levels(group: str = "") -> dict[str, Level]:
    """300 fixed, generated kitchens to test on, or the 100 `solo`, `narrow` or `handoff` ones."""
    suite = _stored("suite_levels")
    return {name: level for name, level in suite.items() if name.startswith(group)}


SUITES = {"test_turned": turned_test_levels, "suite": suite_levels} | {
    f"suite_{group}": partial(suite_levels, group) for group in ("solo", "narrow", "handoff")
}


def load_level(source: str | Path | Level) -> Level:
    """The level with this name, in this file (level text or `.layout`), or in this text."""
    return source if isinstance(source, Level) else find(source, _named(), Level.from_text)


def _named() -> Iterator[tuple[str, Level]]:
    yield from test_levels().items()
    for size, levels in (("6_9", test_levels()), ("5_5", test_crops())):
        for name, level in levels.items():  # OGC's names are like Overcooked-CoordRing6_9.
            yield f"Overcooked-{name.title().replace('_', '')}{size}", level
    for group in (validation_levels, suite_levels, turned_test_levels):
        yield from group().items()


def is_test_kitchen(level: Level) -> Array:
    """Whether the cells are a test kitchen's, however shifted or turned. It works under `jit`."""
    signatures = [_signature(np.asarray(known.cells)) for known in test_levels().values()]
    return jnp.any(_signature(level.cells) == np.array(signatures))


def unless_test_kitchen(level: Level, fallback: Level) -> Level:
    """`level`, or `fallback` if it is a test kitchen."""
    return where(is_test_kitchen(level), fallback, level)


def _signature(cells: Any) -> Any:
    """A hash of what every two cells hold and how far apart they are, which no turn changes."""
    row, column = np.indices(cells.shape).reshape(2, -1)
    apart = ((row[:, None] - row) ** 2 + (column[:, None] - column) ** 2).astype(np.uint32)
    kind = cells.ravel().astype(np.uint32)
    pair = (apart * 64 + kind[:, None] * 8 + kind + 1) * np.uint32(0x9E3779B1)
    pair = (pair ^ (pair >> 15)) * np.uint32(0x85EBCA6B)
    return (pair * ((kind[:, None] != COUNTER) & (kind != COUNTER))).sum(dtype=np.uint32)


def spoils_the_test(level: Level | str) -> bool:
    """Whether a chef of `level` cooks in a test kitchen, or in one of the suite.

    It may be shifted, turned or mirrored, and the chefs may start anywhere. Other rooms change
    nothing, such as a cell in which the partner is sealed away.
    """
    level = load_level(level)
    cells, rooms = np.asarray(level.cells), _rooms(level)
    own = rooms[*np.asarray(level.chefs).T]
    # A test kitchen has one room or two, and the second may have lost its chef.
    choices = {frozenset([room, other]) for room in own for other in range(1, rooms.max() + 1)}
    return any(_outline(cells, np.isin(rooms, list(each))) in _test_outlines() for each in choices)


def _rooms(level: Level) -> np.ndarray:
    """int[height, width]: the number of each cell's room, from 1, and 0 where there is no floor."""
    from scipy import ndimage  # It is slow to import.

    return ndimage.label(np.asarray(level.cells) == FLOOR)[0]


def _outline(cells: np.ndarray, floor: np.ndarray) -> tuple[Any, bytes]:
    """`floor` and the stations beside it, cropped, and the same for each turn and mirror image."""
    from scipy import ndimage

    used = ndimage.binary_dilation(floor)
    (box,) = ndimage.find_objects(used.astype(int))
    kept = np.where(used, cells, COUNTER).astype(np.int8)[box]
    turns = [np.rot90(side, quarters) for side in (kept, kept.T) for quarters in range(4)]
    return min((turn.shape, turn.tobytes()) for turn in turns)


@cache
def _test_outlines() -> set[tuple[Any, bytes]]:
    outlines = set()
    for level in (test_levels() | suite_levels()).values():
        rooms = _rooms(level)
        floor = np.isin(rooms, rooms[*np.asarray(level.chefs).T])
        outlines.add(_outline(np.asarray(level.cells), floor))
    return outlines
