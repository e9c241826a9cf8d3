"""What the editor knows of each kind of level. A *draft* is rows of letters, finished or not."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from ocued_kit.arguments import as_path
from ocued_kit.envs import kitchen, maze
from ocued_kit.envs.artwork import Sprite, blank
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.kitchen import codes, sprites, text
from ocued_kit.envs.kitchen.drawing import FLOORS, WALL
from ocued_kit.envs.kitchen.level import needed_size
from ocued_kit.envs.kitchen.rows import SYMBOLS
from ocued_kit.envs.level_value import find
from ocued_kit.envs.maze import drawing as maze_drawing
from ocued_kit.envs.maze.generators import mark
from ocued_kit.envs.maze.level import WALKERS
from ocued_kit.envs.maze.level import sketch as maze_sketch
from ocued_kit.envs.paths import flood
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import one_level


class Tool(NamedTuple):
    """One entry of the palette."""

    name: str
    letters: str  # Several are the ways in which it can face.
    sprites: list[Sprite]  # One for each letter. The floor's two are laid like a chessboard.
    needed: bool = False
    single: bool = False  # There is at most one, so painting it moves it.
    stands: bool = False  # It is an agent on the floor.


class Drafts(ABC):
    """The editor's tools and texts for one kind of level. A palette begins with floor and wall."""

    name: ClassVar[str]  # `LevelEditor(name)` opens `example`.
    symbols: ClassVar[set[str]]  # The letters of its texts, in capitals.
    env: ClassVar[Environment]
    level_type: ClassVar[Any]
    palette: ClassVar[list[Tool]]
    generators: ClassVar[Mapping[str, Callable[..., Any]]]
    example: ClassVar[str]
    unused_wall: ClassVar[Sprite]  # For a wall that no floor touches.
    max_side: ClassVar[int | None] = None  # If it can be resized. Its border is then always closed.

    @abstractmethod
    def read(self, source: str) -> list[str]:
        """The draft in a text."""

    @abstractmethod
    def judge(self, level: Any) -> tuple[bool, str, np.ndarray]:
        """Whether it is solvable, why, and each agent's reach. It compiles once for all levels."""

    @abstractmethod
    def outcome(self, rewards: np.ndarray) -> str:
        """Say how an episode went, as the end of a sentence about its players."""

    def open(self, source: Any) -> list[str]:
        """The draft of a level, name, file or text. A file or text is taken as it was drawn."""
        if isinstance(source, str | Path):
            with suppress(OSError):  # A name that is too long for a file is refused below.
                if "\n" in str(source) or as_path("level", source).is_file():
                    return find(source, {}, self.read)
        if isinstance(source, str) and source.lower() == self.name:
            return self.open(self.example)
        return self.read(self.bare(one_level(self.env, source)).to_text())

    def likeness(self, source: str) -> int:
        """Count the letters of a text that are in words made only of this kind's symbols."""
        return sum(len(word) for word in source.upper().split() if set(word) <= self.symbols)

    def bare(self, level: Any) -> Any:
        """`level` without its padding."""
        return level

    def missing(self, draft: list[str]) -> list[str]:
        """The names of what the draft still lacks."""
        used = set("".join(draft))
        return [t.name.lower() for t in self.palette if t.needed and used.isdisjoint(t.letters)]


class KitchenDrafts(Drafts):
    name, symbols = "kitchen", SYMBOLS
    env = kitchen.Kitchen()
    level_type = kitchen.Level
    palette: ClassVar = [
        Tool("Floor", ".", FLOORS),
        Tool("Counter", text.OGC[codes.COUNTER], [(sprites.furniture, codes.COUNTER, 0, 0, 0)]),
        *(
            Tool(name.capitalize(), text.OGC[cell], [(sprites.furniture, cell, 0, 0, 0)], True)
            for cell, name in codes.STATIONS.items()
        ),
        *(
            Tool(f"Chef {letter}", letter, [(sprites.chef, seat, codes.DOWN, 0)], True, True, True)
            for seat, letter in enumerate("12")
        ),
    ]
    generators: ClassVar = {
        "random: rooms": kitchen.random_rooms,
        "random: paper": kitchen.random_level,
        "empty room": kitchen.empty_room,
    }
    example = "WWWPWWWWW\nO.......W\nW.A...A.X\nW.......W\nW.......W\nWWWWWBWWW"
    unused_wall = WALL
    max_side = codes.MAX_SIDE

    def read(self, source: str) -> list[str]:
        cells, chefs, _ = text.sketch(source)
        if min(cells.shape) < 3:
            raise KitError("A kitchen needs at least 3 rows and 3 columns.")
        letters = np.array(list(text.OGC.replace(" ", ".")))[cells]
        for seat, place in chefs.items():
            letters[place] = "12"[seat]
        return ["".join(row) for row in letters]

    def bare(self, level: kitchen.Level) -> kitchen.Level:
        return level.padded(*needed_size(level))

    def judge(self, level: kitchen.Level) -> tuple[bool, str, np.ndarray]:
        facts = jax.device_get(kitchen.analyse(level.padded(codes.MAX_SIDE, codes.MAX_SIDE)))
        return bool(facts.solvable), str(facts), facts.reach

    def outcome(self, rewards: np.ndarray) -> str:
        return f"earned {rewards.sum():g} in {len(rewards)} steps."


class MazeDrafts(Drafts):
    name, symbols = "maze", set("#.G" + WALKERS.upper())
    env = maze.Maze().for_evaluation()
    level_type = maze.Level
    unused_wall = (blank, maze_drawing.WALL)
    palette: ClassVar = [
        Tool("Floor", ".", [(blank, maze_drawing.FLOOR), (blank, sprites.FLOOR_TILES[1])]),
        Tool("Wall", "#", [unused_wall]),
        Tool("Goal", "G", [(maze_drawing.goal, maze_drawing.FLOOR)], needed=True, single=True),
        Tool("Walker", WALKERS, [(maze_drawing.walker, f) for f in range(4)], True, True, True),
    ]
    generators: ClassVar = {
        "random": maze.random_level,
        "empty maze": lambda key: maze.random_level(key, walls=0),
    }
    example = "carved-40"

    def read(self, source: str) -> list[str]:
        return ["".join(row).replace("g", "G") for row in maze_sketch(source)]

    def judge(self, level: maze.Level) -> tuple[bool, str, np.ndarray]:
        facts, reach = jax.device_get(_maze_facts(level))
        if not facts["solvable"]:
            return False, "Not solvable: walls cut the walker off from the goal.", reach[None]
        return True, f"Solvable: the goal is {facts['path_length']:.0f} cells away.", reach[None]

    def outcome(self, rewards: np.ndarray) -> str:
        if not rewards.any():
            return f"did not reach the goal in {len(rewards)} steps."
        return f"reached the goal in {len(rewards)} steps, and earned {rewards.sum():.3g}."


KITCHENS, MAZES = KINDS = KitchenDrafts(), MazeDrafts()


def kind_of(source: Any, otherwise: Drafts) -> Drafts:
    """Find the kind of level that `source` opens as or, if its text has a mistake, looks like."""
    kinds = sorted(KINDS, key=lambda kind: kind is not otherwise)  # A tie goes to the first.
    for kind in kinds:
        with suppress(KitError):
            kind.open(source)
            return kind
    with suppress(KitError):
        return find(source, {}, lambda drawn: max(kinds, key=lambda kind: kind.likeness(drawn)))
    return otherwise


@jax.jit
def _maze_facts(level: maze.Level) -> Any:
    return MazeDrafts.env.describe(level), flood(mark(level.walker), ~level.walls)
