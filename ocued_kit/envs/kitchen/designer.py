"""How a teacher builds a kitchen. Whatever it chooses, the kitchen is well formed."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ocued_kit.envs.designer import Designer, Draft
from ocued_kit.envs.kitchen.codes import COUNTER, FLOOR, ONION_PILE, STATIONS
from ocued_kit.envs.kitchen.generators import corners, empty_room, inside
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.named import unless_test_kitchen

# Step 0 chooses how many inner counters there are. Every later step chooses a cell.
MAX_COUNTERS = 15
FIRST_STATION = 1 + MAX_COUNTERS  # Two steps a kind. Choosing the same cell again makes only one.
FIRST_CHEF = FIRST_STATION + 2 * len(STATIONS)
STEPS = FIRST_CHEF + 2


class Work(struct.PyTreeNode):
    """Cells go by flat index here."""

    cells: Array  # int8[cell]
    chefs: Array  # int[seat]: -1 until placed.
    counters: Array  # int[]: how many the teacher asked for.


@dataclass(frozen=True)
class KitchenDesigner(Designer):
    """How many inner counters, where they go, one or two of each station, and then the chefs."""

    time_limit: int = STEPS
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
