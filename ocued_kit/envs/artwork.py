"""What the pictures of every environment are made with: a pen, scenes, and captioned sheets.

Pillow is imported on first use, so that training needs no image library.
"""

import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from ocued_kit.arguments import builtin, is_list, listed, whole
from ocued_kit.envs.level_value import is_index_layout
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError

INK, WHITE = "#2b2733", "#ffffff"
OVERSAMPLING = 4
MAX_PICTURES = 256

Colour = str | None
Picture = Any  # A Pillow image.
Sprite = tuple[Any, ...]  # A function that draws one cell with a `Pen`, and its other arguments.


class Pen:
    """Draws one cell on a 100 by 100 grid. A shape has its centre `x, y` and half sizes `a, b`."""

    def __init__(self, pixels: int) -> None:
        from PIL import Image, ImageDraw, ImageFont

        self.image, self.scale = Image.new("RGBA", (pixels, pixels)), pixels / 100
        self.draw, self.font = ImageDraw.Draw(self.image), ImageFont.load_default

    def fill(self, colour: str) -> None:
        self.image.paste(colour, (0, 0, *self.image.size))

    def oval(self, x: float, y: float, a: float, b: float, fill: Colour, edge: Any = None) -> None:
        self.draw.ellipse(self._scaled([(x - a, y - b), (x + a, y + b)]), fill, edge, self._line())

    def box(
        self, x: float, y: float, a: float, b: float, fill: str, edge: Any = None, radius: int = 6
    ) -> None:
        corners = self._scaled([(x - a, y - b), (x + a, y + b)])
        self.draw.rounded_rectangle(corners, radius * self.scale, fill, edge, self._line())

    def shape(self, points: list[tuple[float, float]], fill: str, edge: Colour = None) -> None:
        self.draw.polygon(self._scaled(points), fill, edge, self._line())

    def stroke(self, points: list[tuple[float, float]], colour: str, width: float) -> None:
        self.draw.line(self._scaled(points), colour, self._line(width), joint="curve")

    def text(self, x: float, y: float, text: str, size: float, colour: str) -> None:
        font, place = self.font(size * self.scale), (x * self.scale, y * self.scale)
        self.draw.text(place, text, colour, font, "mm", stroke_width=self._line(0.8))

    def _scaled(self, points: list[tuple[float, float]]) -> list[tuple[float, float]]:
        return [(x * self.scale, y * self.scale) for x, y in points]

    def _line(self, width: float = 2.2) -> int:
        return max(round(width * self.scale), 1)


@lru_cache(maxsize=2048)
def drawn(sprite: Sprite, pixels: int) -> Picture:
    """The picture of one sprite. It is drawn large and then shrunk, for smooth edges."""
    pen = Pen(pixels * OVERSAMPLING)
    sprite[0](pen, *sprite[1:])
    return pen.image.reduce(OVERSAMPLING)


class Scene(NamedTuple):
    """What goes where in a picture. Still pictures, GIFs and the widgets all draw from this."""

    tiles: list[list[Sprite]]
    agents: list[tuple[Sprite, int, int]]  # By seat, each with its row and column.

    def picture(self, tile: int) -> Picture:
        """The scene at `tile` pixels a cell."""
        from PIL import Image

        image = Image.new("RGB", (len(self.tiles[0]) * tile, len(self.tiles) * tile))
        for row, column in np.ndindex(len(self.tiles), len(self.tiles[0])):
            image.paste(drawn(self.tiles[row][column], tile), (column * tile, row * tile))
        for sprite, row, column in self.agents:
            image.paste(drawn(sprite, tile), (column * tile, row * tile), drawn(sprite, tile))
        return image


class Tool(NamedTuple):
    """One thing that the level editor can paint."""

    name: str
    letters: str  # Several are the ways in which it can face.
    sprites: list[Sprite]  # One for each letter. The floor's two are laid like a chessboard.
    needed: bool = False
    single: bool = False  # There is at most one, so painting it moves it.
    stands: bool = False  # It is an agent on the floor.


class Palette(NamedTuple):
    """What the widgets know of one kind of level. A *draft* is rows of letters, finished or not."""

    tools: list[Tool]  # The first two are floor and wall.
    unused_wall: Sprite  # For a wall that no floor touches.
    example: str  # The level with which the editor starts.
    generators: Mapping[str, Callable[..., Any]]
    draft: Callable[[Any], list[str]]  # The draft of a text, or of a level without its padding.
    judge: Callable[[Any], tuple[Any, str, np.ndarray]]  # Solvable or not, why, each agent's reach.
    outcome: Callable[[np.ndarray], str]  # Words for an episode's rewards, to follow "The chef".
    max_side: int | None = None  # If a level can be resized. Its border is then always closed.
    in_play: Sequence[Sprite] = ()  # Every sprite that a game of `Play` can show.


def gallery(things: Any, picture: Callable, captions: Any, columns: Any, tile: int) -> Picture:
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


def _sheet(pictures: list[Picture], captions: Any, columns: int | None, tile: int) -> Picture:
    """Pictures in rows, each under its caption. A column is as wide as its widest picture."""
    from matplotlib.font_manager import FontProperties, findfont
    from PIL import Image

    font = str(findfont(FontProperties()))  # That of the plots. Pillow's has no letters such as ü.
    columns = min(columns or math.ceil(len(pictures) / math.ceil(len(pictures) / 5)), len(pictures))
    gap, font_size = tile // 3, max(tile * 2 // 5, 12)
    texts = [unicodedata.normalize("NFC", str(text)) for text in captions or [""] * len(pictures)]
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
            sheet.paste(_lettering(line, font, font_size, widths[column]), (lefts[column], top))
    return sheet


@lru_cache(maxsize=512)
def _lettering(line: str, font_file: str, size: int, width: int) -> Picture:
    """One line of a caption, made smaller if it would be wider than `width`."""
    from PIL import Image, ImageDraw, ImageFont

    font = ImageFont.truetype(font_file, size)
    if (length := font.getlength(line)) > width:
        font = font.font_variant(size=max(size * width // int(length + 4), 8))
    image = Image.new("RGB", (width, round(1.25 * size)), WHITE)
    ImageDraw.Draw(image).text((0, size), line, INK, font, "ls")
    return image
