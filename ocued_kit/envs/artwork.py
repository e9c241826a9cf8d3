"""What the pictures of every environment are made with: a pen, scenes, and captioned sheets."""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ocued_kit.arguments import builtin, is_list, listed, whole
from ocued_kit.envs.level_value import is_index_layout
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError

INK, WHITE = "#2b2733", "#ffffff"
OVERSAMPLING = 4
MAX_PICTURES = 256


class Pen:
    """Draws large and shrinks the result, for smooth edges. Shapes are given by their centres."""

    def __init__(self, pixels: int, background: str = "#00000000") -> None:
        self.pixels, self.scale = pixels, pixels * OVERSAMPLING / 100
        self.image = Image.new("RGBA", (pixels * OVERSAMPLING,) * 2, background)
        self.draw = ImageDraw.Draw(self.image)

    def _bounds(self, x: float, y: float, half_width: float, half_height: float) -> list[float]:
        corners = (x - half_width, y - half_height, x + half_width, y + half_height)
        return [value * self.scale for value in corners]

    def _line(self, width: float) -> int:
        return max(round(width * self.scale), 1)

    def oval(
        self, x: float, y: float, a: float, b: float, fill: str | None, edge: str | None = None
    ) -> None:
        self.draw.ellipse(self._bounds(x, y, a, b), fill, edge, self._line(2.2))

    def box(
        self,
        x: float,
        y: float,
        a: float,
        b: float,
        fill: str,
        edge: str | None = None,
        round_by: float = 6,
    ) -> None:
        bounds = self._bounds(x, y, a, b)
        self.draw.rounded_rectangle(bounds, round_by * self.scale, fill, edge, self._line(2.2))

    def shape(self, points: list[tuple[float, float]], fill: str, edge: str | None = None) -> None:
        scaled = [(x * self.scale, y * self.scale) for x, y in points]
        self.draw.polygon(scaled, fill, edge, self._line(2.2))

    def stroke(self, points: list[tuple[float, float]], colour: str, width: float) -> None:
        scaled = [(x * self.scale, y * self.scale) for x, y in points]
        self.draw.line(scaled, colour, self._line(width), joint="curve")

    def text(self, x: float, y: float, text: str, size: float, colour: str) -> None:
        font, place = ImageFont.load_default(size * self.scale), (x * self.scale, y * self.scale)
        self.draw.text(place, text, colour, font, "mm", stroke_width=self._line(0.8))

    def finish(self) -> Image.Image:
        return self.image.reduce(OVERSAMPLING)


Sprite = tuple[Any, ...]  # A function that draws one cell, and its arguments after the size.


class Scene(NamedTuple):
    """What goes where in a picture. Still pictures, GIFs and the widgets all draw from this."""

    tiles: list[list[Sprite]]
    agents: list[tuple[Sprite, int, int]]  # By seat, each with its row and column.

    def picture(self, tile: int) -> Image.Image:
        """At `tile` pixels a cell."""
        image = Image.new("RGB", (len(self.tiles[0]) * tile, len(self.tiles) * tile))
        for row, sprites in enumerate(self.tiles):
            for column, sprite in enumerate(sprites):
                image.paste(drawn(sprite, tile), (column * tile, row * tile))
        for sprite, row, column in self.agents:
            image.paste(drawn(sprite, tile), (column * tile, row * tile), drawn(sprite, tile))
        return image


@lru_cache(maxsize=2048)
def drawn(sprite: Sprite, pixels: int) -> Image.Image:
    """The picture of one sprite."""
    return sprite[0](pixels, *sprite[1:])


def blank(pixels: int, colour: str) -> Image.Image:
    """The sprite of a cell in one colour."""
    return Image.new("RGBA", (pixels, pixels), colour)


def gallery(
    things: Any,
    picture: Callable[[Any], Image.Image],
    captions: Sequence[str] | None,
    columns: int | None,
    tile: int,
) -> Image.Image:
    """The `picture` of a level or a state, or a sheet of a list, a stack or a dict of them."""
    captions = None if captions is None else listed(captions)
    columns = None if columns is None else whole("columns", columns, 0)
    if is_index_layout(things):
        things = [things]
    elif isinstance(things, Mapping):
        things, captions = list(things.values()), captions or list(things)
    elif is_list(things):
        things = builtin(things)
    else:
        is_stack = any(np.ndim(grid) > 2 for grid in jax.tree.leaves(things)[:1])
        things = unstack(things) if is_stack else [things]
    if not 1 <= len(things) <= MAX_PICTURES:
        raise KitError(f"A picture holds 1 to {MAX_PICTURES} levels, not {len(things)}.")
    if captions is not None and len(captions) != len(things):
        raise KitError(f"There are {len(captions)} captions for {len(things)} levels.")
    pictures = [picture(jax.device_get(thing)) for thing in things]
    if len(pictures) == 1 and captions is None:
        return pictures[0]
    return _sheet(pictures, captions, columns, tile)


def _sheet(
    pictures: list[Image.Image], captions: Sequence[str] | None, columns: int | None, tile: int
) -> Image.Image:
    """Pictures in rows, each under its caption. A column is as wide as its widest picture."""
    columns = min(columns or math.ceil(len(pictures) / math.ceil(len(pictures) / 5)), len(pictures))
    gap, font_size = tile // 3, max(tile * 2 // 5, 12)
    texts = [
        unicodedata.normalize("NFC", str(caption)) for caption in captions or [""] * len(pictures)
    ]
    band = round(1.25 * font_size * max(len(text.splitlines()) for text in texts))
    band += font_size // 4 if band else 0
    rows = [pictures[start : start + columns] for start in range(0, len(pictures), columns)]
    widths = [max(picture.width for picture in pictures[c::columns]) for c in range(columns)]
    lefts = np.cumsum([gap] + [width + gap for width in widths]).tolist()
    tops = np.cumsum([gap] + [max(p.height for p in row) + band + gap for row in rows]).tolist()
    sheet = Image.new("RGB", (lefts[-1], tops[-1]), WHITE)
    for index, (picture, text) in enumerate(zip(pictures, texts, strict=True)):
        row, column = divmod(index, columns)
        sheet.paste(picture, (lefts[column], tops[row] + band))
        for number, line in enumerate(text.splitlines()):
            top = tops[row] + round(1.25 * font_size * number)
            lettering = _lettering(line, _caption_font(), font_size, widths[column])
            sheet.paste(lettering, (lefts[column], top))
    return sheet


def _caption_font() -> str:
    """The file of the plots' font. Pillow's own has no letters such as ü."""
    from matplotlib import font_manager

    return str(font_manager.findfont(font_manager.FontProperties()))


@lru_cache(maxsize=512)
def _lettering(line: str, font_file: str, size: int, width: int) -> Image.Image:
    """One line of a caption, made smaller if it would be wider than `width`."""
    font = ImageFont.truetype(font_file, size)
    if (length := font.getlength(line)) > width:
        font = font.font_variant(size=max(size * width // int(length + 4), 8))
    image = Image.new("RGB", (width, round(1.25 * size)), WHITE)
    ImageDraw.Draw(image).text((0, size), line, INK, font, "ls")
    return image
