"""Pictures of levels and states, and the palette with which the editor paints a kitchen."""

from typing import Any

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ocued_kit.arguments import whole
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.artwork import Palette, Pen, Picture, Scene, Sprite, Tool, gallery
from ocued_kit.envs.kitchen import analysis, generators, sprites, text
from ocued_kit.envs.kitchen.codes import COUNTER, DOWN, FLOOR, MAX_SIDE, NOTHING, OGC, STATIONS
from ocued_kit.envs.kitchen.level import Level, needed_size
from ocued_kit.envs.kitchen.looks import LOOKS, Look
from ocued_kit.envs.kitchen.named import load_level
from ocued_kit.envs.kitchen.rules import State
from ocued_kit.errors import KitError

FLOORS: list[Sprite] = [(Pen.fill, colour) for colour in sprites.FLOOR_TILES]
WALL: Sprite = (Pen.fill, sprites.WALL)  # For a counter that no floor touches.


def draw(kitchens: Any, captions: Any = None, columns: Any = None, tile: int = 48) -> Picture:
    """A Pillow image of a level, its name or a state, or of a list, a stack or a dict of them.

    A dict's keys are its captions. `tile` is pixels a cell. Padding is left out.
    """
    tile = whole("tile", tile, 1)
    return gallery(kitchens, lambda kitchen: scene(kitchen).picture(tile), captions, columns, tile)


def scene(kitchen: Level | State | str) -> Scene:
    """The sprites of one level or state."""
    if not isinstance(kitchen, State):
        level = load_level(kitchen)
        chefs = [[*place, DOWN, NOTHING] for place in level.chefs.tolist()]
        contents = np.zeros((*level.size, 3), int)
    else:
        level = kitchen.level
        chefs = np.column_stack([kitchen.position, kitchen.facing, kitchen.holding]).tolist()
        contents = np.stack([kitchen.items, kitchen.onions, kitchen.timers], axis=-1)
    cells = np.asarray(level.cells)
    in_use = sliding_window_view(np.pad(cells == FLOOR, 1), (3, 3)).any((2, 3)) | (cells != COUNTER)

    def sprite(row: int, column: int) -> Sprite:
        cell = int(cells[row, column])
        if cell == FLOOR:
            return FLOORS[(row + column) % 2]
        furniture = (sprites.furniture, cell, *contents[row, column].tolist())
        return furniture if in_use[row, column] else WALL

    height, width = needed_size(level)
    return Scene(
        [[sprite(row, column) for column in range(width)] for row in range(height)],
        [((sprites.chef, seat, *pose), r, c) for seat, (r, c, *pose) in enumerate(chefs)],
    )


def _sprite(look: Look) -> Sprite:
    if look.chef is None:
        return sprites.furniture, look.cell, look.item, look.onions, look.timer
    return sprites.chef, look.chef, look.facing, look.item


def _draft(source: Level | str) -> list[str]:
    if isinstance(source, Level):
        source = source.padded(*needed_size(source)).to_text()
    cells, chefs, _ = text.sketch(source)
    if min(cells.shape) < 3:
        raise KitError("A kitchen needs at least 3 rows and 3 columns.")
    letters = np.array(list(OGC.replace(" ", ".")))[cells]
    for seat, place in chefs.items():
        letters[place] = "12"[seat]
    return ["".join(row) for row in letters]


_analyse = quick_jit(analysis.analyse)


def _judge(level: Level) -> tuple[Any, str, np.ndarray]:
    """All levels are padded to one size, so that painting never compiles."""
    facts = jax.device_get(_analyse(level.padded(MAX_SIDE, MAX_SIDE)))
    return facts.solvable, str(facts), facts.reach


PALETTE = Palette(
    tools=[
        Tool("Floor", ".", FLOORS),
        Tool("Counter", OGC[COUNTER], [_sprite(Look(COUNTER))]),
        *(Tool(STATIONS[n].capitalize(), OGC[n], [_sprite(Look(n))], True) for n in STATIONS),
        Tool("Chef 1", "1", [(sprites.chef, 0, DOWN, NOTHING)], True, True, True),
        Tool("Chef 2", "2", [(sprites.chef, 1, DOWN, NOTHING)], True, True, True),
    ],
    unused_wall=WALL,
    example="WWWPWWWWW\nO.......W\nW.A...A.X\nW.......W\nW.......W\nWWWWWBWWW",
    generators={
        "random: rooms": generators.random_rooms,
        "random: paper": generators.random_level,
        "empty room": generators.empty_room,
    },
    draft=_draft,
    judge=_judge,
    outcome=lambda rewards: f"earned {rewards.sum():g} in {len(rewards)} steps.",
    max_side=MAX_SIDE,
    in_play=[*FLOORS, WALL, *map(_sprite, LOOKS[1:])],  # The first look is the floor.
)
