"""Pictures of mazes. In a state, the cells that the walker can see are lit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ocued_kit.arguments import whole
from ocued_kit.envs.artwork import INK, WHITE, Pen, Scene, Sprite, blank, gallery
from ocued_kit.envs.maze.ahead_view import DEPTH
from ocued_kit.envs.maze.level import SIDE, Level
from ocued_kit.envs.maze.named import load_level
from ocued_kit.envs.maze.rules import STEPS, State

FLOOR, WALL, LIT_FLOOR, LIT_WALL = "#f6eedf", "#4d4657", "#ffe08a", "#837550"
GOAL, WALKER = "#1f9d6b", "#1f77c4"


def draw(
    mazes: Any, captions: Sequence[str] | None = None, columns: int | None = None, tile: int = 20
) -> Image.Image:
    """A Pillow image of a level, its name or a state, or of a list, a stack or a dict of them."""
    tile = whole("tile", tile, 1)
    return gallery(mazes, partial(_picture, tile=tile), captions, columns, 2 * tile)


def _picture(maze: Level | State | str, tile: int) -> Image.Image:
    maze = maze if isinstance(maze, State) else load_level(maze)
    # The wall that pads a small maze, on the right and below, is left out of its picture.
    level = maze.level if isinstance(maze, State) else maze
    rows, columns = np.argwhere(~np.asarray(level.walls)).max(0) + 1
    picture = scene(maze).picture(tile).crop((0, 0, columns * tile, rows * tile))
    return ImageOps.expand(picture, max(tile // 4, 1), WALL)


def scene(maze: Level | State) -> Scene:
    """The sprites of one level or state."""
    is_state = isinstance(maze, State)
    level, place = (maze.level, maze.position) if isinstance(maze, State) else (maze, maze.walker)
    facing, offsets = int(maze.facing), np.indices((SIDE, SIDE)).transpose(1, 2, 0) - place
    ahead, aside = offsets @ STEPS[facing], offsets @ STEPS[(facing + 1) % 4]
    lit = is_state & (ahead >= 0) & (ahead < DEPTH) & (abs(aside) <= DEPTH // 2)
    colours = np.where(
        lit, np.where(level.walls, LIT_WALL, LIT_FLOOR), np.where(level.walls, WALL, FLOOR)
    )
    tiles: list[list[Sprite]] = [[(blank, colour) for colour in row] for row in colours.tolist()]
    row, column = level.goal.tolist()
    tiles[row][column] = (goal, str(colours[row, column]))
    row, column = place.tolist()
    return Scene(tiles, [((walker, facing), row, column)])


def goal(pixels: int, ground: str) -> Image.Image:
    """The sprite of a target."""
    pen = Pen(pixels, ground)
    for radius, colour in ((46, GOAL), (29, WHITE), (15, GOAL)):
        pen.oval(50, 50, radius, radius, colour)
    return pen.finish()


def walker(pixels: int, facing: int) -> Image.Image:
    """The sprite of an arrowhead."""
    pen = Pen(pixels)
    pen.shape([(98, 50), (6, 6), (26, 50), (6, 94)], WALKER, INK)
    return pen.finish().rotate(-90 * facing)
