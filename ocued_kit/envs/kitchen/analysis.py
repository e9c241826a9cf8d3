"""Whether a level can be solved, and what the chefs must pass to each other to solve it."""

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.kitchen.codes import COUNTER, FLOOR, POT, STATIONS
from ocued_kit.envs.kitchen.generators import inside
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.paths import FAR, beside, distances, flood, mark, neighbours

PASSABLE = ("onions", "plates", "soup")


class Facts(struct.PyTreeNode):
    """What `analyse` finds. `print` it for a sentence."""

    solvable: Array  # bool[]: a soup can be delivered, given time.
    needs_handoff: Array  # bool[]: it can, but by neither chef alone.
    must_pass: Array  # bool[3]: onions, plates and soup, in a way to cook that passes fewest.
    reach: Array  # bool[seat, height, width]: the floor that each chef can stand on.
    touches: Array  # bool[seat, 4]: each chef can use an onion pile, plate pile, pot, hatch.
    has_choice: Array | bool = False  # bool[]: another way passes something else instead.

    def __str__(self) -> str:
        if jnp.ndim(self.solvable):
            return repr(self)
        if not self.solvable:
            used = self.touches.any(0).tolist()
            lost = [name for name, ok in zip(STATIONS.values(), used, strict=True) if not ok]
            if lost:
                return f"Not solvable: neither chef can reach any {' or '.join(lost)}."
            return "Not solvable: the chefs need to pass items, but share no counter."
        if not self.needs_handoff:
            return "Solvable: one chef can do it all."
        items = [name for name, must in zip(PASSABLE, self.must_pass.tolist(), strict=True) if must]
        if not items:
            return "Solvable with a hand-off: one chef fills a pot that the other empties."
        unless = ", unless something else does" if self.has_choice else ""
        return f"Solvable with a hand-off: {' and '.join(items)} must cross a counter{unless}."


def reach(level: Level) -> Array:
    """bool[seat, height, width]: where each chef can stand, if the other makes way.

    Two chefs can pass each other wherever their floor has a fork or a loop. In a bare corridor
    they cannot, so each is kept out of the last cell behind the other.
    """
    floor = level.cells == FLOOR
    chefs = mark(level.size, level.chefs)
    room = flood(chefs, floor)
    own_side = flood(chefs, floor & ~chefs[::-1])
    exits = neighbours(floor).sum(0)
    no_fork = ~jnp.any(room & (exits > 2), axis=(1, 2), keepdims=True)
    return room & ~(no_fork & (exits == 1) & ~own_side)


@jax.jit
def analyse(level: Level) -> Facts:
    """Exact, chefs trapping each other included, except that it ignores the time limit."""
    stands = reach(level)
    hands = beside(stands)  # [seat, height, width]
    touches = jnp.stack([(hands & (level.cells == kind)).any((1, 2)) for kind in STATIONS], 1)
    onions, plates, _, hatch = touches.T[..., None, None]
    shares_counter = jnp.any(hands.all(0) & (level.cells == COUNTER))

    # A plan is a pot and the chef who empties it. Either chef may fill that pot.
    plans = hands & (level.cells == POT)
    lacks = jnp.stack(jnp.broadcast_arrays(~(plans & onions).any(0), ~plates, ~hatch), -1)
    passes = jnp.where(plans, lacks.sum(-1), len(PASSABLE) + 1)
    solvable = touches.any(0).all() & (shares_counter | (passes.min() == 0))
    must_pass = solvable & lacks.reshape(-1, len(PASSABLE))[passes.argmin()]
    return Facts(
        solvable=solvable,
        needs_handoff=solvable & ~touches.all(1).any(),
        must_pass=must_pass,
        reach=stands,
        touches=touches,
        has_choice=jnp.any(plans & (must_pass & ~lacks).any(-1)),
    )


def describe(level: Level) -> dict[str, Array]:
    """The facts as single numbers. An unsolvable level has no path length."""
    facts = analyse(level)
    return {
        "solvable": facts.solvable,
        "needs_handoff": facts.needs_handoff,
        **{f"pass_{item}": must for item, must in zip(PASSABLE, facts.must_pass, strict=True)},
        "counters": jnp.sum(inside(*level.size) & (level.cells == COUNTER)),
        "path_length": jnp.where(facts.solvable, _path_length(level, facts), jnp.nan),
    }


def _path_length(level: Level, facts: Facts) -> Array:
    """Cells that an onion and a plate travel to the best pot, and its soup to a hatch."""
    floor = facts.reach.any(0)
    bridges = beside(facts.reach).all(0) & (level.cells == COUNTER) & facts.needs_handoff
    stations = jnp.stack([level.cells == kind for kind in STATIONS if kind != POT])
    steps = distances(beside(stations) & floor, floor | bridges)
    to_pots = neighbours(jnp.where(floor, steps, FAR), FAR).min(0).sum(0)
    return jnp.where(level.cells == POT, to_pots, FAR).min()
