"""Mazes known by name."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from ocued_kit.envs.level_value import find, stored
from ocued_kit.envs.maze.generators import carved_maze
from ocued_kit.envs.maze.level import Level


@cache
def level_sets() -> dict[str, dict[str, Level]]:
    """`validation` is for choosing settings. `test` and `perfect` are for reporting only."""
    return {
        "validation": {f"carved-{n}": carved_maze(1000 + n, gaps=1 + n // 2) for n in range(64)},
        "test": stored(__package__, "test_levels", Level.from_text),
        "perfect": {f"perfect-{n}": carved_maze(n) for n in range(32)},
    }


def test_levels() -> dict[str, Level]:
    """The eight standard test mazes. Report on them; never train or tune on them."""
    return dict(level_sets()["test"])


def validation_levels() -> dict[str, Level]:
    """64 fixed, solvable mazes, from nearly perfect to fairly open."""
    return dict(level_sets()["validation"])


def load_level(source: str | Path | Level) -> Level:
    """The maze with this name, in this file, or in this text."""
    return source if isinstance(source, Level) else find(source, _named(), Level.from_text)


def _named() -> Iterator[tuple[str, Level]]:
    for group in level_sets().values():
        yield from group.items()


def is_test_maze(level: Level | str) -> bool:
    """Whether its walls are those of a `test` or `perfect` maze, however turned or mirrored."""
    walls = np.asarray(load_level(level).walls)
    forms = {np.rot90(side, turns).tobytes() for side in (walls, walls.T) for turns in range(4)}
    held_out = level_sets()["test"] | level_sets()["perfect"]
    return any(np.asarray(known.walls).tobytes() in forms for known in held_out.values())
