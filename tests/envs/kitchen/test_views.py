from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ENV, KEY, act, begin, level, same, turned

from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen import local_view, own_frame, route_view, sprites
from ocued_kit.envs.kitchen.codes import FLOOR, HATCH, ONION_PILE, PLATE_PILE, STEPS

OPEN = level("WWWPWWW", "O    AW", "W  A  X", "W     W", "WWBWWWW")
OPEN = OPEN.replace(chefs=OPEN.chefs[::-1])  # Chef 0 is the one in the middle.
OWN_FRAME = [kitchen.LocalView(), kitchen.RouteView(), kitchen.DetourView(), kitchen.TeamView()]
PREPARE, ROUTES = jax.jit(kitchen.RouteView().prepare), jax.jit(kitchen.RouteView().routes)
TURN = np.array([kitchen.LEFT, kitchen.RIGHT, kitchen.UP, kitchen.DOWN])


@partial(jax.jit, static_argnums=0)
def observed(view, state, seat):
    return view.observe(view.prepare(state.level), state, seat)


def see(view, state, seat=0):
    return observed(view, state, seat)


def busy_state():
    return act(begin(OPEN), "^<<!>>^!<<!vvv!", "v<")[0]


@pytest.mark.parametrize(
    ("letter", "action", "move"),
    [
        ("^", kitchen.UP, (-1, 0)),
        ("v", kitchen.DOWN, (1, 0)),
        (">", kitchen.RIGHT, (0, 1)),
        ("<", kitchen.LEFT, (0, -1)),
    ],
)
@pytest.mark.always
def test_name_move_view_and_sprite_agree(letter, action, move):
    state = act(begin(OPEN), letter)[0]
    row, column = np.add((2, 3), move)
    assert state.position[0].tolist() == [row, column] and state.facing[0] == action
    assert np.flatnonzero(ENV.observe(state)[0, row, column]).tolist() == [0, 2 + action]
    assert np.flatnonzero(ENV.observe(state)[1, row, column]).tolist() == [1, 6 + action]

    picture = np.asarray(kitchen.draw(state.replace(holding=jnp.array([1, 0])), tile=100))
    tile = picture[100 * row : 100 * row + 100, 100 * column : 100 * column + 100]
    onion = np.argwhere((tile == list(bytes.fromhex(sprites.ONION_SKIN[1:]))).all(-1))
    assert np.round((onion.mean(0) - 50) / 29).tolist() == list(move)


@pytest.mark.parametrize("view", OWN_FRAME)
def test_own_frame_views_do_not_change_when_the_kitchen_turns(view):
    state = busy_state()
    assert state.onions.any() and state.items.any()
    spun = state.replace(
        level=turned(state.level),
        position=turned(state.level.replace(chefs=state.position)).chefs,
        facing=jnp.asarray(TURN)[state.facing],
        **{name: jnp.rot90(getattr(state, name)) for name in ("items", "onions", "timers")},
    )
    assert same(see(view, state), see(view, spun))
    for action in range(4):
        assert view.to_env_action(spun, 0, action) == TURN[view.to_env_action(state, 0, action)]


@pytest.mark.parametrize("view", OWN_FRAME)
def test_own_frame_views_ignore_padding_and_seat_numbers(view):
    state = busy_state()
    padded = act(begin(OPEN.padded(10, 14)), "^<<!>>^!<<!vvv!", "v<")[0]
    swapped = state.replace(
        **{name: getattr(state, name)[::-1] for name in ("position", "facing", "holding")}
    )
    assert same(see(view, state), see(view, padded))
    assert same(see(view, state), see(view, swapped, seat=1))
    assert not same(see(view, state), see(view, state, seat=1))


def test_the_local_window_puts_what_is_ahead_above_the_middle():
    window = np.asarray(see(kitchen.LocalView(), begin(OPEN, (kitchen.RIGHT, 0)))["window"])
    where = {
        name: (np.argwhere(window[..., index]) - local_view.RADIUS).tolist()
        for index, name in enumerate(local_view.PLANES)
    }
    assert where["hatch"] == [[-3, 0]] and where["pot"] == [[0, -2]]
    assert where["onion"] == [[3, -1]] and where["plate"] == [[1, 2]]
    assert where["partner"] == [[-2, -1]] and where["soup"] == []


def test_route_distances_match_a_search_over_poses():
    for name in ("paper-0", "rooms-3", "pass_soup-1"):
        room = kitchen.load_level(name)
        cells, table = np.asarray(room.cells), np.asarray(PREPARE(room))
        for start in np.argwhere(cells == FLOOR):
            expected = np.full(cells.shape, route_view.NO_WAY)
            frontier, visited = [(tuple(start), 0)], {tuple(start)}
            for cell, moves in frontier:
                for step in STEPS:
                    lands = tuple(cell + step) if cells[tuple(cell + step)] == FLOOR else cell
                    if cells[faced := tuple(lands + step)] != FLOOR:
                        expected[faced] = min(expected[faced], moves + 1)
                    if lands not in visited:
                        visited.add(lands)
                        frontier.append((lands, moves + 1))
            np.testing.assert_array_equal(table[start[0] * 9 + start[1]], expected.ravel())


@pytest.mark.parametrize("cells", [9, 32, 54, 64, 140])
def test_the_nearest_target_is_found_in_any_cell(cells):
    distances = 200 - np.diag(1 + np.arange(cells)).astype(np.uint8)
    np.testing.assert_array_equal(route_view._least(distances), 199 - np.arange(cells))


@pytest.mark.parametrize(("target", "cell"), [("onion pile", [1, 0]), ("plate pile", [4, 2])])
def test_following_the_route_view_arrives_in_the_stated_number_of_moves(target, cell):
    view, state = kitchen.RouteView(), begin(OPEN, (kitchen.RIGHT, 0))
    table = PREPARE(OPEN)

    def row(state):
        values = ROUTES(table, state, 0)[route_view.TARGETS.index(target)].tolist()
        return dict(zip(route_view.COLUMNS, values, strict=True))

    for _ in range(round(row(state)["distance"] * route_view.HORIZON)):
        assert not row(state)["facing it"]
        own = np.argmax([row(state)[move] for move in ("ahead", "back", "right", "left")])
        state = ENV.step(KEY, state, [view.to_env_action(state, 0, own), kitchen.STAY])[0]
    assert row(state)["facing it"]
    assert (state.position[0] + STEPS[state.facing[0]]).tolist() == cell


def moves_to_face(cells, blocked, start, goals):
    """The fewest moves, one or more, after which a chef faces a goal. None if there is no way."""
    frontier, visited = [(start, 0)], {start}
    for cell, moves in frontier:
        for step in STEPS:
            ahead = tuple(cell + step)
            lands = ahead if cells[ahead] == FLOOR and ahead != blocked else cell
            if goals[tuple(lands + step)]:
                return moves + 1
            if lands not in visited:
                visited.add(lands)
                frontier.append((lands, moves + 1))
    return None


def test_detours_are_the_same_with_the_fixed_count_of_passes_that_a_gpu_makes(monkeypatch):
    winding = kitchen.Level.from_text(
        "WWWWWWWWW\nWA......W\nWWWWWWW.W\nW.......W\nW.WWWWWWW\nW.......O\nPAWWWWWWW\nWBXWWWWWW"
    )
    view, state = kitchen.DetourView(), begin(winding)
    table = PREPARE(winding)
    on_cpu = jax.jit(lambda: view.detours(table, state, 0))()
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda cpu, default: default())
    assert same(jax.jit(lambda: view.detours(table, state, 0))(), on_cpu)
    assert on_cpu[0].tolist() == [1, 1, 0, 0, 1, 0]  # The onions are far, and to the right.


def test_detours_match_a_search_that_goes_round_the_partner():
    view, rng, differ = kitchen.DetourView(), np.random.default_rng(0), 0
    detours = jax.jit(view.detours)
    for room in list(kitchen.validation_levels().values())[::3]:
        cells, table = np.asarray(room.cells), PREPARE(room)
        me, partner = map(tuple, rng.permutation(np.argwhere(cells == FLOOR))[:2])
        state = begin(room, (rng.integers(4), 0), position=np.array([me, partner]))
        found, own = np.asarray(detours(table, state, 0)), own_frame.TO_KITCHEN[state.facing[0]]
        for row, cell in enumerate([ONION_PILE, PLATE_PILE, HATCH]):
            goals = cells == cell

            def distance(at, step, goals=goals, cells=cells, partner=partner):
                return 0 if goals[tuple(at + step)] else moves_to_face(cells, partner, at, goals)

            now, expected = distance(me, STEPS[own[0]]), np.zeros(6)
            if now is not None:
                expected[:2] = 1, min(now / route_view.HORIZON, 1)
                for column, step in enumerate(STEPS[own[:4]], 2):
                    walks = cells[ahead := tuple(me + step)] == FLOOR and ahead != partner
                    expected[column] = distance(ahead if walks else me, step) < now
            np.testing.assert_allclose(found[row], expected, atol=1e-6, err_msg=room.to_text())
        differ += not np.allclose(found[:3, :2], ROUTES(table, state, 0)[:3, :2])
    assert differ > 5  # The partner was in the way often enough for this to mean something.
