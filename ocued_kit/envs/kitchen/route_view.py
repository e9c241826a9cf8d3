"""The route view: how far each kind of target is, and which way. Path-finding comes for free."""

import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.contract import VIEWS
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.own_frame import OwnFrameView, hands_and_partner_facing, own_directions
from ocued_kit.envs.kitchen.rules import State, flat_index
from ocued_kit.envs.paths import until_settled
from ocued_kit.envs.tables import look_up

TARGETS = (
    "onion pile",
    "plate pile",
    "hatch",
    "empty pot",
    "filling pot",
    "cooking pot",
    "ready pot",
    "loose onion",
    "loose plate",
    "loose soup",
    "shared counter",
)
COLUMNS = (
    "reachable",
    "distance",
    "facing it",
    "ahead",
    "back",
    "right",
    "left",
    "partner reaches",
    "partner's distance",
    "I am nearer",
)
FAR = 255  # Out of reach. Bytes make the search for the nearest target five times faster.
HORIZON = 12  # Longer distances all look alike, so that large levels look like familiar ones.


@VIEWS.register("route")
class RouteView(OwnFrameView):
    """A float vector: `routes`, then the chef's surroundings. Cells go by flat index here."""

    def prepare(self, level: Level) -> Array:
        """uint8[cell, target]: the fewest moves, one or more, after which a chef faces target.

        The other chef is no obstacle in this table: getting past it is left to the policy.
        """
        cells = jnp.arange(level.cells.size)
        lands, faces = _moves(level, cells[:, None], jnp.arange(4))
        arrives = faces[..., None] == cells
        floor = level.cells.ravel() == codes.FLOOR

        def relax(table: Array) -> Array:
            after_move = jnp.where(arrives, 0, table[lands]).min(1)
            found = floor[:, None] & ~floor & (after_move < FAR)
            return jnp.where(found, jnp.minimum(after_move + 1, FAR - 1), FAR)

        return until_settled(relax, jnp.full((cells.size, cells.size), FAR, jnp.uint8))

    def routes(self, table: Array, state: State, seat: Array) -> Array:
        """float[target, column]: see TARGETS and COLUMNS."""
        me, partner = flat_index(state.level, state.position[jnp.array([seat, 1 - seat])])
        lands, faces = _moves(state.level, me, own_directions(state, seat))
        strides = flat_index(state.level, jnp.asarray(codes.STEPS))
        # Six poses: mine, my partner's, and mine after each of the four moves.
        stands = jnp.concatenate([jnp.array([me, partner]), lands])
        looks = strides[state.facing[jnp.array([seat, 1 - seat])]]
        faces = jnp.concatenate([stands[:2] + looks, faces])
        to_cell = jnp.where(faces[:, None] == jnp.arange(len(table)), 0, look_up(table, stands))

        # [pose, target]. Another cell than a target counts as FAR, which has all its bits set.
        to_target = (to_cell[:, None] | FAR * (~targets(table, state)).astype(jnp.uint8)).min(-1)
        mine, theirs, after_move = to_target[0], to_target[1], to_target[2:]
        return jnp.stack(
            [
                mine < FAR,
                scaled(mine),
                mine == 0,
                *(after_move < mine),
                theirs < FAR,
                scaled(theirs),
                mine < theirs,
            ],
            axis=1,
        )

    def observe(self, context: Array, state: State, seat: Array) -> Array:
        directions = jnp.asarray(codes.STEPS)[own_directions(state, seat)]
        row, column = (state.position[seat] + directions).T  # The first is the cell faced.
        neighbours = state.level.cells[row, column][:, None] == jnp.arange(6)
        faced_item = state.items[row[0], column[0]] == jnp.arange(1, 4)

        # How far my partner is ahead, behind, to the right and to the left.
        offset = (directions * (state.position[1 - seat] - state.position[seat])).sum(1)
        apart = jnp.abs(offset).sum() // 2
        partner = [
            jnp.clip(offset, 0, 4) / 4,
            (offset > 0) & (apart == 1),
            (offset > 0) & (apart == 2),
        ]

        distance = context[flat_index(state.level, state.position[seat])].reshape(state.level.size)
        onions = jnp.where(distance < FAR, state.onions, 0)
        wait = jnp.where(onions == codes.FULL, state.timers, codes.COOKING_TIME).min()
        fullest = jnp.where(onions < codes.FULL, onions, 0).max()
        pots = [wait / codes.COOKING_TIME, fullest == 1, fullest == 2]
        pots.append(state.onions[row[0], column[0]] / codes.FULL)

        parts = [self.routes(context, state, seat), neighbours, faced_item, *partner, *pots]
        parts.append(hands_and_partner_facing(state, seat))
        return jnp.concatenate([jnp.ravel(part).astype(jnp.float32) for part in parts])


def _moves(level: Level, cell: Array, direction: Array) -> tuple[Array, Array]:
    """The cell that a move ends on, and the cell that the chef then faces."""
    stride = flat_index(level, jnp.asarray(codes.STEPS))[direction]
    ahead = jnp.clip(cell + stride, 0, level.cells.size - 1)
    lands = jnp.where(level.cells.ravel()[ahead] == codes.FLOOR, ahead, cell)
    return lands, lands + stride


def targets(table: Array, state: State) -> Array:
    """bool[target, cell], in the order of TARGETS."""
    cells, items, onions, timers = state.flat_grids()
    shared = (table[flat_index(state.level, state.position)] < FAR).all(0)
    return jnp.stack(
        [
            cells == codes.ONION_PILE,
            cells == codes.PLATE_PILE,
            cells == codes.HATCH,
            (cells == codes.POT) & (onions == 0),
            (onions > 0) & (onions < codes.FULL),
            timers > 0,
            (onions == codes.FULL) & (timers == 0),
            items == codes.ONION,
            items == codes.PLATE,
            items == codes.SOUP,
            (cells == codes.COUNTER) & (items == codes.NOTHING) & shared,
        ]
    )


def scaled(distance: Array) -> Array:
    """From 0 to 1, and 0 for what is out of reach."""
    return jnp.where(distance < FAR, jnp.minimum(distance, HORIZON) / HORIZON, 0.0)
