"""Pictures of levels and states, alone or in a grid."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ocued_kit.envs.contract import unstack
from ocued_kit.envs.kitchen import sprites
from ocued_kit.envs.kitchen.codes import COUNTER, DOWN, FLOOR, NOTHING
from ocued_kit.envs.kitchen.level import Level, needed_size
from ocued_kit.envs.kitchen.rules import State
from ocued_kit.errors import KitError

MAX_PICTURES = 256


def draw(
    kitchens: Any, captions: Sequence[str] | None = None, columns: int | None = None, tile: int = 48
) -> Image.Image:
    """A Pillow image of a level or a state, or of a list, a stack or a dict of them.

    A dict's keys are its captions. `tile` is pixels a cell. Padding is left out.
    """
    if isinstance(kitchens, Mapping):
        kitchens, captions = list(kitchens.values()), captions or list(kitchens)
    elif isinstance(kitchens, Level | State):
        level = kitchens if isinstance(kitchens, Level) else kitchens.level
        kitchens = unstack(kitchens) if np.ndim(level.cells) > 2 else [kitchens]
    if not 1 <= len(kitchens) <= MAX_PICTURES:
        raise KitError(f"A picture holds 1 to {MAX_PICTURES} kitchens, not {len(kitchens)}.")
    if captions is not None and len(captions) != len(kitchens):
        raise KitError(f"There are {len(captions)} captions for {len(kitchens)} kitchens.")
    pictures = [_picture(jax.device_get(kitchen), tile) for kitchen in kitchens]
    if len(pictures) == 1 and captions is None:
        return pictures[0]
    return _sheet(pictures, captions, columns, tile)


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


def _sheet(
    pictures: list[Image.Image], captions: Sequence[str] | None, columns: int | None, tile: int
) -> Image.Image:
    """Pictures in rows, each under its caption. A column is as wide as its widest picture."""
    columns = min(columns or math.ceil(len(pictures) / math.ceil(len(pictures) / 5)), len(pictures))
    gap, font_size = tile // 3, max(tile * 2 // 5, 12)
    texts = [str(caption) for caption in captions or [""] * len(pictures)]
    band = round(1.25 * font_size * max(len(text.splitlines()) for text in texts))
    band += font_size // 4 if band else 0
    rows = [pictures[start : start + columns] for start in range(0, len(pictures), columns)]
    widths = [max(picture.width for picture in pictures[c::columns]) for c in range(columns)]
    lefts = np.cumsum([gap] + [width + gap for width in widths]).tolist()
    tops = np.cumsum([gap] + [max(p.height for p in row) + band + gap for row in rows]).tolist()
    sheet = Image.new("RGB", (lefts[-1], tops[-1]), sprites.WHITE)
    for index, (picture, text) in enumerate(zip(pictures, texts, strict=True)):
        row, column = divmod(index, columns)
        sheet.paste(picture, (lefts[column], tops[row] + band))
        for number, line in enumerate(text.splitlines()):
            top = tops[row] + round(1.25 * font_size * number)
            sheet.paste(_lettering(line, font_size, widths[column]), (lefts[column], top))
    return sheet


@lru_cache(maxsize=512)
def _lettering(line: str, size: int, width: int) -> Image.Image:
    """One line of a caption, made smaller if it would be wider than `width`."""
    length = ImageFont.load_default(size).getlength(line)
    font = ImageFont.load_default(
        size if length <= width else max(size * width // int(length + 4), 8)
    )
    image = Image.new("RGB", (width, round(1.25 * size)), sprites.WHITE)
    ImageDraw.Draw(image).text((0, size), line, sprites.INK, font, "ls")
    return image
