"""Pictures of mazes, and the palette with which the editor paints one."""

from functools import partial
from typing import Any

import jax
import numpy as np

from ocued_kit.arguments import whole
from ocued_kit.envs.artwork import INK, WHITE, Palette, Pen, Picture, Scene, Tool, gallery
from ocued_kit.envs.maze.ahead_view import DEPTH
from ocued_kit.envs.maze.generators import mark, random_level
from ocued_kit.envs.maze.level import SIDE, WALKERS, Level, sketch
from ocued_kit.envs.maze.named import load_level
from ocued_kit.envs.maze.rules import STEPS, State
from ocued_kit.envs.paths import FAR, distances

FLOOR, WALL, LIT_FLOOR, LIT_WALL = "#f6eedf", "#4d4657", "#ffe08a", "#837550"
GOAL, WALKER, SHADED_FLOOR = "#1f9d6b", "#1f77c4", "#efe4cf"


def draw(mazes: Any, captions: Any = None, columns: Any = None, tile: int = 20) -> Picture:
    """A Pillow image of a level, its name or a state, or of a list, a stack or a dict of them."""
    tile = whole("tile", tile, 1)
    return gallery(mazes, partial(_picture, tile=tile), captions, columns, 2 * tile)


def _picture(maze: Level | State | str, tile: int) -> Picture:
    from PIL import ImageOps

    maze = maze if isinstance(maze, State) else load_level(maze)
    # The wall that pads a small maze, on the right and below, is left out of its picture.
    level = maze.level if isinstance(maze, State) else maze
    rows, columns = (np.argwhere(~np.asarray(level.walls)).max(0) + 1).tolist()
    picture = scene(maze).picture(tile).crop((0, 0, columns * tile, rows * tile))
    return ImageOps.expand(picture, max(tile // 4, 1), WALL)


def scene(maze: Level | State) -> Scene:
    """The sprites of one level or state. In a state, the cells that the walker can see are lit."""
    is_state = isinstance(maze, State)
    level, place = (maze.level, maze.position) if isinstance(maze, State) else (maze, maze.walker)
    facing, offsets = int(maze.facing), np.indices((SIDE, SIDE)).transpose(1, 2, 0) - place
    ahead, aside = offsets @ STEPS[facing], offsets @ STEPS[(facing + 1) % 4]
    lit = is_state & (ahead >= 0) & (ahead < DEPTH) & (abs(aside) <= DEPTH // 2)
    colours = np.array([FLOOR, WALL, LIT_FLOOR, LIT_WALL])[2 * lit + np.asarray(level.walls)]
    tiles: Any = [[(Pen.fill, colour) for colour in row] for row in colours.tolist()]
    row, column = level.goal.tolist()
    tiles[row][column] = (goal, str(colours[row, column]))
    row, column = place.tolist()
    return Scene(tiles, [((walker, facing), row, column)])


def goal(pen: Pen, ground: str) -> None:
    """The sprite of a target."""
    pen.fill(ground)
    for radius, colour in ((46, GOAL), (29, WHITE), (15, GOAL)):
        pen.oval(50, 50, radius, radius, colour)


def walker(pen: Pen, facing: int) -> None:
    """The sprite of an arrowhead."""
    pen.shape([(98, 50), (6, 6), (26, 50), (6, 94)], WALKER, INK)
    pen.image = pen.image.rotate(-90 * facing)


def _draft(source: Level | str) -> list[str]:
    rows = sketch(source.to_text() if isinstance(source, Level) else source)
    return [row.replace("g", "G") for row in rows]


def _judge(level: Level) -> tuple[bool, str, np.ndarray]:
    steps = np.asarray(jax.jit(distances)(mark(level.walker), ~level.walls))
    if (length := steps[*level.goal.tolist()]) == FAR:
        return False, "Not solvable: walls cut the walker off from the goal.", steps[None] < FAR
    return True, f"Solvable: the goal is {length} cells away.", steps[None] < FAR


def _outcome(rewards: np.ndarray) -> str:
    if not rewards.any():
        return f"did not reach the goal in {len(rewards)} steps."
    return f"reached the goal in {len(rewards)} steps, and earned {rewards.sum():.3g}."


PALETTE = Palette(
    tools=[
        Tool("Floor", ".", [(Pen.fill, FLOOR), (Pen.fill, SHADED_FLOOR)]),
        Tool("Wall", "#", [(Pen.fill, WALL)]),
        Tool("Goal", "G", [(goal, FLOOR)], needed=True, single=True),
        Tool("Walker", WALKERS, [(walker, facing) for facing in range(4)], True, True, True),
    ],
    unused_wall=(Pen.fill, WALL),
    example="carved-40",
    generators={"random": random_level, "empty maze": partial(random_level, walls=0)},
    draft=_draft,
    judge=_judge,
    outcome=_outcome,
)
