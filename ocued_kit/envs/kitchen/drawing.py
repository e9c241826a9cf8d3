"""Pictures of levels and states, alone or in a grid."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from ocued_kit.envs.artwork import gallery
from ocued_kit.envs.kitchen import sprites
from ocued_kit.envs.kitchen.codes import COUNTER, DOWN, FLOOR, NOTHING
from ocued_kit.envs.kitchen.level import Level, needed_size
from ocued_kit.envs.kitchen.rules import State


def draw(
    kitchens: Any, captions: Sequence[str] | None = None, columns: int | None = None, tile: int = 48
) -> Image.Image:
    """A Pillow image of a level or a state, or of a list, a stack or a dict of them.

    A dict's keys are its captions. `tile` is pixels a cell. Padding is left out.
    """
    return gallery(kitchens, partial(_picture, tile=tile), captions, columns, tile)


def _picture(kitchen: Level | State, tile: int) -> Image.Image:
    if isinstance(kitchen, Level):
        level, chefs = kitchen, [(place, DOWN, NOTHING) for place in kitchen.chefs]
        contents = np.zeros((*level.size, 3), int)
    else:
        level, chefs = (
            kitchen.level,
            [*zip(kitchen.position, kitchen.facing, kitchen.holding, strict=True)],
        )
        contents = np.stack([kitchen.items, kitchen.onions, kitchen.timers], axis=-1)
    height, width = needed_size(level)
    cells = np.asarray(level.cells)
    floor = np.pad(cells == FLOOR, 1)
    image = Image.new("RGB", (width * tile, height * tile))
    for row, column in np.ndindex(height, width):
        cell = int(cells[row, column])
        if cell == FLOOR:
            sprite = sprites.floor(tile, (row + column) % 2)
        elif cell == COUNTER and not floor[row : row + 3, column : column + 3].any():
            sprite = sprites.wall(tile)
        else:
            sprite = sprites.furniture(tile, cell, *contents[row, column].tolist())
        image.paste(sprite, (column * tile, row * tile))
    for seat, (place, facing, item) in enumerate(chefs):
        row, column = place.tolist()
        sprite = sprites.chef(tile, (row + column) % 2, seat, int(facing), int(item))
        image.paste(sprite, (column * tile, row * tile))
    return image
