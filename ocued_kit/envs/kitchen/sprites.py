"""The artwork: one square picture for each thing that a cell can show, drawn on a 100 by 100 grid.

Nothing is told by colour alone: chefs carry their number, 1 or 2, and every item has its own shape.
"""

from ocued_kit.envs.artwork import INK, WHITE, Pen
from ocued_kit.envs.kitchen import codes

FLOOR_TILES = ("#f6eedf", "#efe4cf")
WALL, WORKTOP, WORKTOP_EDGE = "#4d4657", "#c99a68", "#a87a4c"
ONION_SKIN, ONION_LINE, SPROUT, BROTH = "#f7c948", "#b9770e", "#3f9b4f", "#ee7b22"
STEEL, STOVE, FLAME, READY = "#aeb8c2", "#3a3f4b", "#e8502e", "#1f9d6b"
APRONS = ("#1f77c4", "#d6457f")


def _item(pen: Pen, item: int, x: float, y: float, r: float) -> None:
    if item == codes.ONION:
        sprout = [(x - 0.45 * r, y - 1.3 * r), (x, y - 0.6 * r), (x + 0.45 * r, y - 1.3 * r)]
        pen.stroke(sprout, SPROUT, 0.28 * r)
        pen.oval(x, y, 0.95 * r, 0.85 * r, ONION_SKIN, INK)
        pen.oval(x, y, 0.42 * r, 0.74 * r, None, ONION_LINE)
    elif item == codes.PLATE:
        pen.oval(x, y, r, r, WHITE, INK)
        pen.oval(x, y, 0.62 * r, 0.62 * r, None, STEEL)
    elif item == codes.SOUP:
        pen.oval(x, y, r, r, WHITE, INK)
        pen.oval(x, y, 0.72 * r, 0.72 * r, BROTH)
        for dx, dy in ((-0.3, -0.15), (0.25, -0.25), (0.05, 0.3)):
            pen.oval(x + dx * r, y + dy * r, 0.13 * r, 0.13 * r, "#245c2e")


def _pot(pen: Pen, onions: int, timer: int) -> None:
    pen.box(50, 50, 46, 46, STOVE)
    if onions == codes.FULL:
        pen.oval(50, 50, 43, 43, FLAME if timer else READY)
    pen.box(50, 50, 46, 7, STEEL, INK, radius=5)
    pen.oval(50, 50, 36, 36, STEEL, INK)
    pen.oval(50, 50, 29, 29, BROTH if onions == codes.FULL else "#69737f", INK)
    if onions < codes.FULL:
        for slot, (x, y) in enumerate(((37, 59), (63, 59), (50, 39))):
            if slot < onions:
                _item(pen, codes.ONION, x, y, 14)
            else:
                pen.oval(x, y, 7, 7, None, STEEL)
    elif timer:
        pen.text(50, 50, str(timer), 38, INK)
    else:
        pen.stroke([(34, 51), (46, 63), (67, 37)], WHITE, 9)


def furniture(pen: Pen, cell: int, item: int, onions: int, timer: int) -> None:
    """A counter or a station, with what is on it or in it."""
    pen.fill(WORKTOP_EDGE)
    pen.box(50, 50, 48, 48, WORKTOP)
    if cell == codes.ONION_PILE:
        pen.box(50, 50, 42, 42, "#7a4e2a", INK)
        for x, y in ((50, 38), (31, 68), (69, 68)):
            _item(pen, codes.ONION, x, y, 19)
    elif cell == codes.PLATE_PILE:
        pen.box(50, 50, 42, 42, "#7fa6bf", INK)
        for y in (66, 56, 46, 36):
            pen.oval(50, y, 33, 19, WHITE, INK)
        pen.oval(50, 36, 19, 10, None, STEEL)
    elif cell == codes.POT:
        _pot(pen, onions, timer)
    elif cell == codes.HATCH:
        pen.box(50, 50, 42, 42, "#1c7c70", INK)
        pen.oval(50, 29, 6, 6, WHITE, INK)
        pen.oval(50, 60, 28, 28, WHITE, INK)
        pen.box(50, 77, 33, 12.5, "#1c7c70", radius=0)
        pen.box(50, 68, 35, 5, WHITE, INK, radius=4)
    _item(pen, item, 50, 52, 27)


def chef(pen: Pen, seat: int, facing: int, item: int) -> None:
    """A chef from above, with its eyes, its hands and what they hold on the side that it faces."""
    down, right = codes.STEPS[facing].tolist()

    def at(ahead: float, aside: float = 0) -> tuple[float, float]:
        return 50 + ahead * right + aside * down, 50 + ahead * down + aside * right

    if item == codes.NOTHING:
        pen.shape([at(48), at(18, -19), at(18, 19)], APRONS[seat], INK)
    for side in (-1, 1):
        pen.oval(*at(20, 24 * side), 8, 8, "#f3c9a0", INK)
    pen.oval(*at(-10), 36, 36, APRONS[seat], INK)
    for side in (-1, 1):
        pen.oval(*at(11, 13 * side), 7, 7, WHITE)
        pen.oval(*at(13.5, 13 * side), 4, 4, INK)
    puffs = [at(-20 + a, b) for a, b in ((11, 0), (3, 12), (3, -12), (-10, 8), (-10, -8))]
    for radius, colour in ((14, INK), (12, WHITE)):
        for x, y in puffs:
            pen.oval(x, y, radius, radius, colour)
    pen.oval(*at(-20), 12, 12, WHITE)
    pen.text(*at(-20), str(seat + 1), 32, APRONS[seat])
    _item(pen, item, *at(29), 20)
