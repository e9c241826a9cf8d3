"""Random levels, random edits, and a teacher's designs. Whatever they make is well formed.

To choose cells, every cell draws a random number, and the highest among those allowed are taken.
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ocued_kit.envs.designer import Designer, Draft
from ocued_kit.envs.kitchen.codes import COUNTER, FLOOR, MAX_SIDE, ONION_PILE, STATIONS
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.named import unless_test_kitchen
from ocued_kit.envs.paths import beside, flood, mark
from ocued_kit.errors import KitError

MIN_SIDE = 4  # The smallest grid whose border holds two of each station.
PAPER_COUNTERS = 15  # The paper draws fewer extra counters than this.


def check_size(height: int, width: int) -> None:
    """Refuse a size that the generators cannot fill."""
    if not MIN_SIDE <= min(height, width) <= max(height, width) <= MAX_SIDE:
        sides = f"{MIN_SIDE} to {MAX_SIDE}"
        raise KitError(f"Generated levels have sides of {sides}, not {height} by {width}.")


@partial(jax.jit, static_argnames=("height", "width"))
def random_level(key: Array, height: int = 6, width: int = 9) -> Level:
    """The paper's generator: scattered counters, and stations anywhere, in reach or not."""
    return _scattered(key, height, width, most_counters=PAPER_COUNTERS)


@partial(jax.jit, static_argnames=("height", "width"))
def empty_room(key: Array, height: int = 6, width: int = 9) -> Level:
    """One bare room, with its stations along the walls."""
    return _scattered(key, height, width, most_counters=0)


def _scattered(key: Array, height: int, width: int, most_counters: int) -> Level:
    check_size(height, width)
    counter_draws, station_draws, chef_draws, numbers = jax.random.uniform(key, (4, height, width))
    count, seconds = numbers[0, 0], numbers[1, :4] < 0.5
    inner = inside(height, width)

    rank = _ranks(counter_draws, jnp.ones((height, width), bool))
    spared = _ranks(-counter_draws, inner) < 2  # On a small grid, two cells stay for the chefs.
    counters = jnp.maximum(jnp.floor(count * most_counters), min(most_counters, 1))
    floor = inner & (spared | (rank >= counters))
    cells = _furnish(station_draws, seconds, floor, ~floor & ~corners(height, width))
    first = _highest(chef_draws, floor)
    return _level(cells, first, _highest(chef_draws, floor & ~first))


@partial(jax.jit, static_argnames=("height", "width"))
def random_rooms(key: Array, height: int = 6, width: int = 9, divides: float = 0.4) -> Level:
    """A room of any size, perhaps with an island or a dividing counter, all stations in reach."""
    check_size(height, width)
    number_key, draw_key = jax.random.split(key)
    clutter, door_draws, station_draws, chef_draws = jax.random.uniform(
        draw_key, (4, height, width)
    )
    numbers = iter(jax.random.uniform(number_key, (20,)))
    row, column = np.indices((height, width))

    def between(low: Array | int, high: Array | int) -> Array:
        return low + jnp.floor(next(numbers) * (high - low + 1)).astype(int)

    def chance(p: float) -> Array:
        return next(numbers) < p

    def box(top: Array, left: Array, rows: Array, columns: Array) -> Array:
        return (top <= row) & (top + rows > row) & (left <= column) & (left + columns > column)

    rows, columns = between(2, height - 2), between(min(3, width - 2), width - 2)
    top, left = between(1, height - 1 - rows), between(1, width - 1 - columns)
    room = box(top, left, rows, columns)

    # An island keeps a walkway all round it, so a room two cells across has none.
    island_rows, island_columns = between(1, rows - 2), between(1, columns - 2)
    island_top = top + between(1, rows - 1 - island_rows)
    island_left = left + between(1, columns - 1 - island_columns)
    island = box(island_top, island_left, island_rows, island_columns)

    across = (rows > 2) & chance(0.3)  # Which way the dividing counter runs.
    wall_row, wall_column = top + between(1, rows - 2), left + between(1, columns - 2)
    side = jnp.where(across, row - wall_row, column - wall_column)
    divided = (across | (columns > 2)) & chance(divides)
    door = _highest(door_draws, room & (side == 0)) & chance(0.25)
    has_island = (rows > 2) & (columns > 2) & chance(0.6)
    floor = room & ~jnp.where(divided, (side == 0) & ~door, island & has_island)

    side = jnp.where(chance(0.5), side, -side)
    first = _highest(chef_draws, floor & (~divided | (side < 0)))
    second = _highest(chef_draws, floor & ~first & (~divided | (side > 0)))
    floor = flood(first | second, floor & (clutter > 0.05))
    seconds = jnp.array([chance(0.4) for _ in STATIONS])
    return _level(_furnish(station_draws, seconds, floor, beside(floor) & ~floor), first, second)


@jax.jit
def mutate(key: Array, level: Level, edits: int = 20) -> Level:
    """ACCEL's edits. Each does nothing, flips an inner cell, or places one kind of station anew."""
    inner, corner = inside(*level.size), corners(*level.size)
    under_chef = mark(level.size, level.chefs).any(0)

    def edit(number: Array, cells: Array) -> Array:
        choice_key, count_key, draw_key = jax.random.split(jax.random.fold_in(key, number), 3)
        draws = jax.random.uniform(draw_key, level.size)
        # The choices are numbered like the cells: FLOOR does nothing, and COUNTER flips.
        choice = jax.random.randint(choice_key, (), 0, 6, jnp.int8)

        flips = _highest(draws, inner & ~under_chef & (cells <= COUNTER))
        flipped = jnp.where(flips, COUNTER - cells, cells)

        cleared = jnp.where(cells == choice, COUNTER, cells)
        free = (cleared == COUNTER) & (~corner | (cells == choice))
        placed = jnp.where(_ranks(draws, free) <= jax.random.bernoulli(count_key), choice, cleared)
        return jnp.select([choice == FLOOR, choice == COUNTER], [cells, flipped], placed)

    return level.replace(cells=jax.lax.fori_loop(0, edits, edit, level.cells))


def inside(height: int, width: int) -> Array:
    """A mask of all but the border."""
    return jnp.asarray(np.pad(np.ones((height - 2, width - 2), bool), 1))


def corners(height: int, width: int) -> Array:
    """A mask of the four corners."""
    row, column = np.indices((height, width))
    return jnp.asarray((row % (height - 1) == 0) & (column % (width - 1) == 0))


def _ranks(draws: Array, allowed: Array) -> Array:
    """Number the `allowed` cells 0, 1, 2... from the highest draw down. The rest never come up."""
    flat, index = draws.ravel(), jnp.arange(draws.size)
    beats = (flat > flat[:, None]) | ((flat == flat[:, None]) & (index < index[:, None]))
    return jnp.where(allowed, (beats & allowed.ravel()).sum(1).reshape(draws.shape), draws.size)


def _highest(draws: Array, allowed: Array) -> Array:
    """A mask of the one `allowed` cell with the highest draw; empty if none is allowed."""
    best = jnp.where(allowed, draws, -1).argmax()
    return allowed & (jnp.arange(draws.size).reshape(draws.shape) == best)


def _furnish(draws: Array, seconds: Array, floor: Array, free: Array) -> Array:
    """Cells with one of each station on `free` counters, then a second where `seconds` says."""
    rank = _ranks(draws, free)
    cells = jnp.where(floor, FLOOR, COUNTER)
    for index, station in enumerate(STATIONS):
        second = seconds[index] & (rank == len(STATIONS) + index)
        cells = jnp.where((rank == index) | second, station, cells)
    return cells.astype(jnp.int8)


def _level(cells: Array, first: Array, second: Array) -> Level:
    places = jnp.stack([first.argmax(), second.argmax()])
    return Level(cells, jnp.stack(jnp.divmod(places, cells.shape[1]), 1).astype(jnp.int32))


divided_rooms = partial(random_rooms, divides=0.65)  # More of them need a hand-off.
GENERATORS = {"paper": random_level, "rooms": random_rooms, "divided": divided_rooms}

# A teacher first chooses how many inner counters there are. Every later step chooses a cell.
MAX_COUNTERS = 15
FIRST_STATION = 1 + MAX_COUNTERS  # Two steps a kind. Choosing the same cell again makes only one.
FIRST_CHEF = FIRST_STATION + 2 * len(STATIONS)


class Work(struct.PyTreeNode):
    """A kitchen that a teacher is building. Cells go by flat index here."""

    cells: Array  # int8[cell]
    chefs: Array  # int[seat]: -1 until placed.
    counters: Array  # int[]: how many the teacher asked for.


@dataclass(frozen=True)
class KitchenDesigner(Designer):
    """How many inner counters, where they go, one or two of each station, and then the chefs."""

    time_limit: int = FIRST_CHEF + 2
    height: int = 6
    width: int = 9

    @property
    def actions(self) -> int:  # type: ignore[override]
        return self.height * self.width

    def blank(self, key: Array) -> Work:
        cells = jnp.where(inside(self.height, self.width), FLOOR, COUNTER).astype(jnp.int8)
        return Work(cells.ravel(), jnp.full(2, -1), jnp.int32(0))

    def legal(self, work: Work, time: Array) -> Array:
        index, floor = np.arange(self.actions), work.cells == FLOOR
        free = (work.cells == COUNTER) & ~corners(self.height, self.width).ravel()
        counts = index <= jnp.minimum(MAX_COUNTERS, floor.sum() - 2)
        waiting = index == 0  # All the counters asked for are down.
        stations = free | (work.cells == _station(time))
        return jnp.select(
            [time == 0, time <= work.counters, time < FIRST_STATION, time < FIRST_CHEF],
            [counts, floor, waiting, stations],
            default=floor & (index != work.chefs[0]),
        )

    def place(self, work: Work, time: Array, action: Array) -> Work:
        is_counter = (time > 0) & (time <= work.counters)
        is_station = (time >= FIRST_STATION) & (time < FIRST_CHEF)
        builds = (is_counter | is_station) & (np.arange(self.actions) == action)
        kind = jnp.where(is_counter, COUNTER, _station(time)).astype(jnp.int8)
        return Work(
            cells=jnp.where(builds, kind, work.cells),
            chefs=jnp.where(time == FIRST_CHEF + np.arange(2), action, work.chefs),
            counters=jnp.where(time == 0, action, work.counters),
        )

    def picture(self, work: Work) -> tuple[Array, Array]:
        planes = [work.cells == kind for kind in (COUNTER, *STATIONS)]
        planes.append(np.arange(self.actions) == work.chefs[0])
        grid = jnp.stack(planes, -1).reshape(self.height, self.width, -1)
        return grid, work.counters[None] / MAX_COUNTERS

    def level(self, draft: Draft) -> Level:
        """A test kitchen may not be trained on, so an empty room stands in for one."""
        work, size = draft.work, (self.height, self.width)
        level = Level(work.cells.reshape(size), jnp.stack(jnp.divmod(work.chefs, self.width), 1))
        return unless_test_kitchen(level, empty_room(jax.random.key(0), *size))


def _station(time: Array) -> Array:
    return ONION_PILE + (time - FIRST_STATION) // 2
