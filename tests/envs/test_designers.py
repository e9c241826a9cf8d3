import jax
import numpy as np
import pytest
from helpers import KEY, level

from ocued_kit.envs import kitchen, maze
from ocued_kit.envs.kitchen import codes, generators


def build(env, choices):
    designer = env.designer()
    draft, step = designer.reset(KEY, designer.random_level(KEY)), jax.jit(designer.step)
    legal = jax.jit(designer.legal)
    for choice in choices:
        assert legal(draft.work, draft.time)[choice], int(draft.time)
        draft, outcome = step(KEY, draft, np.array([choice]))
    assert outcome.done
    return designer.level(draft)


def choices_for(wanted):
    cells, width = np.asarray(wanted.cells), wanted.size[1]
    counters = np.flatnonzero((cells != codes.FLOOR) & generators.inside(*wanted.size)).tolist()
    stations = [np.flatnonzero(cells == kind)[end] for kind in codes.STATIONS for end in (0, -1)]
    chefs = [row * width + column for row, column in wanted.chefs.tolist()]
    return [len(counters), *counters, *[0] * (15 - len(counters)), *stations, *chefs]


def test_a_teacher_can_build_a_kitchen_with_one_or_two_of_each_station():
    wanted = level("WOWOWW", "W2W  P", "W  B1W", "WWXXWW")
    assert build(kitchen.Kitchen(height=4, width=6), choices_for(wanted)) == wanted


def test_a_test_kitchen_is_neither_designed_nor_reached_by_edits(monkeypatch):
    env, test = kitchen.Kitchen(), kitchen.load_level("counter_circuit")
    assert not env.is_test_level(build(env, choices_for(test)))
    monkeypatch.setattr(generators, "mutate", lambda *_: test)
    parent = kitchen.load_level("rooms-0")
    assert env.mutate(KEY, parent, 1) == parent


def test_a_mazes_walls_may_repeat_and_give_way_to_the_goal_and_the_walker():
    built = build(maze.Maze(walls=5), [1, 1, 14, 2, 30, 2, 30])
    assert np.flatnonzero(built.walls).tolist() == [1, 14]
    assert (built.goal.tolist(), built.walker.tolist()) == ([0, 2], [2, 4])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # Two cells from the onions to the pot, three from the plates, and one on to the hatch.
        (("WWWPWW", "OA   X", "W WWAW", "WBWWWW"), (1, 0, 2, 2 + 3 + 1)),
        (("WWWPW", "OAWAB", "WWWXW"), (1, 1, 1, 2 + 0 + 0)),
        (("WWWWPW", "OAWWAB", "WWWWXW"), (0, 0, 2, np.nan)),
    ],
)
def test_a_kitchens_facts_match_hand_worked_ones(rows, expected):
    facts = jax.jit(kitchen.Kitchen().describe)(level(*rows))
    names = ("solvable", "needs_handoff", "counters", "path_length")
    np.testing.assert_equal([float(facts[name]) for name in names], expected)


@pytest.mark.parametrize(("walls", "length"), [(0, 2), (3, 8), (13, np.nan)])
def test_a_mazes_path_goes_round_its_walls(walls, length):
    rows = [f".{'#' if row < walls else '.'}" + "." * 11 for row in range(13)]
    rows[0] = f">{rows[0][1]}G{rows[0][3:]}"
    facts = maze.Maze().describe(maze.Level.from_text("\n".join(rows)))
    np.testing.assert_equal(
        [float(facts[name]) for name in ("solvable", "walls", "path_length")],
        [walls < 13, walls, length],
    )
