"""Pictures of mazes. In a state, the cells that the walker can see are lit."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from PIL import Image

from ocued_kit.envs.artwork import INK, WHITE, Pen, gallery
from ocued_kit.envs.maze.level import SIDE, Level
from ocued_kit.envs.maze.rules import SIGHT, STEPS, State

FLOOR, WALL, LIT_FLOOR, LIT_WALL = "#f6eedf", "#4d4657", "#ffe08a", "#837550"
GOAL, WALKER = "#1f9d6b", "#1f77c4"


def draw(
    mazes: Any, captions: Sequence[str] | None = None, columns: int | None = None, tile: int = 20
) -> Image.Image:
    """A Pillow image of a level or a state, or of a list, a stack or a dict of them."""
    return gallery(mazes, partial(_picture, tile=tile), captions, columns, 2 * tile)


def _picture(maze: Level | State, tile: int) -> Image.Image:
    is_state = isinstance(maze, State)
    level, place = (maze.level, maze.position) if isinstance(maze, State) else (maze, maze.walker)
    facing, offsets = int(maze.facing), np.indices((SIDE, SIDE)).transpose(1, 2, 0) - place
    ahead, aside = offsets @ STEPS[facing], offsets @ STEPS[(facing + 1) % 4]
    lit = is_state & (ahead >= 0) & (ahead < SIGHT) & (abs(aside) <= SIGHT // 2)
    colours = np.where(
        lit, np.where(level.walls, LIT_WALL, LIT_FLOOR), np.where(level.walls, WALL, FLOOR)
    )

    edge = max(tile // 4, 1)
    image = Image.new("RGB", (SIDE * tile + 2 * edge,) * 2, WALL)
    things = {tuple(level.goal.tolist()): "goal", tuple(place.tolist()): "walker"}
    for row, column in np.ndindex(SIDE, SIDE):
        sprite = _sprite(tile, str(colours[row, column]), things.get((row, column)), facing)
        image.paste(sprite, (edge + column * tile, edge + row * tile))
    return image


@lru_cache(maxsize=512)
def _sprite(pixels: int, ground: str, thing: str | None, facing: int) -> Image.Image:
    pen = Pen(pixels, ground)
    if thing == "goal":
        for radius, colour in ((46, GOAL), (29, WHITE), (15, GOAL)):
            pen.oval(50, 50, radius, radius, colour)
    elif thing == "walker":
        pen.shape([(98, 50), (6, 6), (26, 50), (6, 94)], WALKER, INK)
    return pen.finish().rotate(-90 * facing)
