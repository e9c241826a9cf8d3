"""Random mazes, edits and a teacher's designs. All are well formed, but some cannot be solved."""

import random
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs import paths
from ocued_kit.envs.designer import Designer, Draft
from ocued_kit.envs.maze.level import SIDE, Level
from ocued_kit.envs.maze.rules import STEPS
from ocued_kit.errors import KitError

CELLS = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
MAX_WALLS = CELLS.size - 2
mark = partial(paths.mark, CELLS.shape)


def check_walls(walls: int) -> None:
    """Refuse a number of walls that might leave no room for the walker and the goal."""
    if not 0 <= walls <= MAX_WALLS:
        raise KitError(f"A random maze has 0 to {MAX_WALLS} walls, not {walls}.")


@partial(jax.jit, static_argnames="walls")
def random_level(key: Array, walls: int = 60) -> Level:
    """`walls` cells drawn with replacement, and the walker and the goal on free ones."""
    check_walls(walls)
    wall_key, walker_key, goal_key, facing_key = jax.random.split(key, 4)
    is_wall = jnp.any(jax.random.randint(wall_key, (walls, 1, 1), 0, CELLS.size) == CELLS, axis=0)
    walker = _pick(walker_key, ~is_wall)
    goal = _pick(goal_key, ~is_wall & ~mark(walker))
    return Level(is_wall, goal, walker, jax.random.randint(facing_key, (), 0, 4))


@jax.jit
def mutate(key: Array, level: Level, edits: int = 20) -> Level:
    """ACCEL's edits. Each does nothing, flips a cell between wall and floor, or moves the goal."""

    def edit(number: Array, level: Level) -> Level:
        choice_key, cell_key = jax.random.split(jax.random.fold_in(key, number))
        _, flips, moves = jax.random.randint(choice_key, (), 0, 3) == jnp.arange(3)
        allowed = ~mark(level.walker) & jnp.where(flips, ~mark(level.goal), ~level.walls)
        cell = _pick(cell_key, allowed)
        walls = level.walls ^ (flips & mark(cell))
        return level.replace(walls=walls, goal=jnp.where(moves, cell, level.goal))

    return jax.lax.fori_loop(0, edits, edit, level)


def carved_maze(seed: int, gaps: int = 0) -> Level:
    """A perfect maze, with one way between any two cells, and then `gaps` more walls removed.

    It draws on `random.random` alone, whose numbers Python keeps the same in every version.
    """
    rng = random.Random(seed)

    def shuffled(cells: np.ndarray) -> list[np.ndarray]:
        return sorted(cells, key=lambda _: rng.random())

    def carve(cell: np.ndarray) -> None:
        walls[tuple(cell)] = False
        for step in shuffled(STEPS):
            beyond = cell + 2 * step
            if beyond.min() >= 0 and beyond.max() < SIDE and walls[tuple(beyond)]:
                walls[tuple(cell + step)] = False
                carve(beyond)

    walls = np.ones((SIDE, SIDE), bool)
    carve(shuffled(2 * np.argwhere(walls[::2, ::2]))[0])
    for cell in shuffled(np.argwhere(walls))[:gaps]:
        walls[tuple(cell)] = False
    goal, walker = shuffled(2 * np.argwhere(~walls[::2, ::2]).astype(np.int32))[:2]
    return Level(*jax.device_put((walls, goal, walker, np.int32(4 * rng.random()))))


def _pick(key: Array, allowed: Array) -> Array:
    """The row and column of one of the `allowed` cells."""
    turn = jax.random.randint(key, (), 0, allowed.sum())
    return jnp.stack(jnp.divmod(jnp.sum(jnp.cumsum(allowed) <= turn), SIDE))


@dataclass(frozen=True)
class MazeDesigner(Designer):
    """A teacher chooses walls, which may repeat, and on its last two steps goal and walker."""

    actions = CELLS.size

    def blank(self, key: Array) -> Level:
        nowhere = jnp.full(2, -1)
        return Level(jnp.zeros(CELLS.shape, bool), nowhere, nowhere, jax.random.choice(key, 4))

    def legal(self, work: Level, time: Array) -> Array:
        return ~mark(work.goal).ravel()

    def place(self, work: Level, time: Array, action: Array) -> Level:
        cell, left = jnp.stack(jnp.divmod(action, SIDE)), self.time_limit - time
        return work.replace(
            walls=jnp.where(mark(cell), left > 2, work.walls),
            goal=jnp.where(left == 2, cell, work.goal),
            walker=jnp.where(left == 1, cell, work.walker),
        )

    def picture(self, work: Level) -> Array:
        return jnp.stack([work.walls, mark(work.goal)], -1)

    def level(self, draft: Draft) -> Level:
        return draft.work
