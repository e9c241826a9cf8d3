import textwrap

import jax
import numpy as np
import pytest
from helpers import KEY

import ocued_kit as ok
from ocued_kit.envs import maze
from ocued_kit.envs.maze import drawing
from ocued_kit.envs.paths import flood
from ocued_kit.envs.stacks import stack, unstack

ENV = maze.Maze()
KEYS = jax.random.split(KEY, 600)
CLEAN = "\n".join([">.G#" + "." * 9, *["." * 13] * 12])
SMALL = ">...\n###.\nG#..\n...#"


def test_all_recorded_episodes_replay_exactly(shared, optimised):
    traces = dict(np.load(shared / "maze_traces.npz"))

    def replay(level, actions):
        def step(state, action):
            state, outcome = ENV.step(KEY, state, action[None])
            return state, (outcome, ENV.observe(state)[0], state.facing)

        first = ENV.reset(KEY, level)
        return ENV.observe(first)[0], *jax.lax.scan(step, first, actions)[1]

    levels = stack([maze.Level.from_text(str(text)) for text in traces["level"]])
    first, outcome, image, facing = jax.jit(jax.vmap(replay))(levels, traces["actions"])
    played = np.arange(250) < traces["length"][:, None]
    assert len(played) == 30 and np.array_equal(first, traces["image"][:, 0])
    np.testing.assert_array_equal(outcome.done.argmax(1) + 1, traces["length"])
    np.testing.assert_array_equal(image[played], traces["image"][:, 1:][played])
    np.testing.assert_array_equal(facing[played], traces["facing"][:, 1:][played])
    np.testing.assert_array_equal(outcome.reward[played], traces["reward"][played])


def test_finding_the_goal_on_the_last_step_is_a_true_end():
    env = maze.Maze(time_limit=2)
    state, _ = env.step(KEY, env.reset(KEY, maze.Level.from_text(CLEAN)), [maze.FORWARD])
    found, late = (env.step(KEY, state, [action])[1] for action in (maze.FORWARD, maze.TURN_LEFT))
    assert found.done and not found.truncated and found.reward == pytest.approx(0.1)
    assert late.done and late.truncated and late.reward == 0


def test_the_test_mazes_are_the_published_ones(shared):
    published = {path.stem: maze.load_level(path) for path in (shared / "mazes").glob("*.txt")}
    assert len(published) == 8 and published == maze.test_levels()


def test_walls_are_drawn_with_replacement_and_can_be_left_out():
    walls = jax.vmap(maze.random_level)(KEYS).walls.sum((1, 2))
    assert walls.mean() == pytest.approx(169 * (1 - (168 / 169) ** 60), abs=0.4)
    assert not maze.Maze(walls=0).random_level(KEY).walls.any()


def test_an_edit_does_nothing_flips_a_wall_or_moves_the_goal_equally_often():
    level = maze.random_level(KEY)
    edited = jax.vmap(lambda key: maze.mutate(key, level, 1))(KEYS)
    flips, moves = (edited.walls != level.walls).sum((1, 2)), (edited.goal != level.goal).any(1)
    assert (flips + moves <= 1).all()
    assert [flips.mean(), moves.mean()] == pytest.approx([1 / 3, 1 / 3], abs=0.06)
    for level in unstack(
        jax.vmap(lambda key: maze.mutate(key, maze.random_level(key, 150), 300))(KEYS[:100])
    ):
        assert maze.Level.from_text(level.to_text()) == level


def test_perfect_mazes_are_trees_and_validation_mazes_can_be_solved():
    for name, group in ENV.level_sets().items():
        levels = stack(list(group.values()))
        count, start = len(group), np.zeros_like(levels.walls)
        start[np.arange(count), *levels.walker.T] = True
        reached = np.asarray(flood(start, ~levels.walls))
        assert reached[np.arange(count), *levels.goal.T].all()
        assert all(ENV.is_test_level(level) == (name != "validation") for level in group.values())
        if name == "perfect":  # 49 rooms, and the 48 doors of a tree.
            assert reached.sum((1, 2)).tolist() == (~levels.walls).sum((1, 2)).tolist() == [97] * 32


def bordered(text):
    rows = [f"#{row}#" for row in text.splitlines()]
    return "\n".join(["#" * len(rows[0]), *rows, "#" * len(rows[0])])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.lower().replace("\n", " \r\n\r\n"),
        "\ufeff## My maze...\n```\n" + textwrap.indent(CLEAN, "\u00a0 ") + "\n```",
        f'maze = """{CLEAN}"""',
        CLEAN.replace(".", " "),
        bordered(CLEAN),
        "# My maze\n#\n# by Bob\n" + CLEAN,
        "# v2\n" + CLEAN,
        "Level 2\n" + textwrap.indent(bordered(CLEAN).replace(".", " "), "  "),
    ],
)
def test_text_as_people_paste_it_reads_like_clean_text(text, capsys):
    assert maze.Level.from_text(text).to_text() == CLEAN
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        SMALL.replace(".", " "),
        SMALL + "\n####",
        "My maze\n# by Bob\n" + textwrap.indent(SMALL.lower(), "  ") + "\n\nThe end",
        bordered(SMALL),
        textwrap.indent(bordered(SMALL).replace(".", " "), "    "),
        bordered("\n".join(row.ljust(13, "#") for row in SMALL.splitlines())),
    ],
)
def test_a_small_maze_is_padded_with_wall_on_the_right_and_below(text, capsys):
    rows = [*SMALL.splitlines(), *[""] * 9]
    assert maze.Level.from_text(text).to_text() == "\n".join(row.ljust(13, "#") for row in rows)
    assert not capsys.readouterr().err


def test_a_small_maze_is_played_and_drawn_at_its_own_size():
    # The walker bumps into the right edge once, and then takes the only way to the goal.
    script = iter([2, 2, 2, 2, 1, 2, 2, 1, 2, 0, 2, 1, 2, 2, 1, 2])

    def walker(seen):
        return next(script, 3)

    walker.view = "ahead"
    assert ok.evaluate(walker, SMALL, episodes=1)["return"][0] == pytest.approx(1 - 0.9 * 16 / 450)
    assert maze.draw(SMALL, tile=20).size == tuple(
        np.array(maze.draw(CLEAN, tile=20).size) - 9 * 20
    )


@pytest.mark.parametrize("line", ["###", "...", "..#?"])
def test_a_doubtful_line_beside_a_whole_maze_is_skipped_and_named(line, capsys):
    for text in (f"{line}\n{CLEAN}", f"{bordered(CLEAN)}\n{line}"):
        assert maze.Level.from_text(text).to_text() == CLEAN
        assert f"{line!r} is read as a note" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of a maze"),
        (CLEAN[:-14], "13 rows .* has 12"),
        (CLEAN[:-1], "Row 13 has 12 cells"),
        (CLEAN.replace("#", "?"), r"Row 1, column 4: '\?' is not a symbol"),
        (CLEAN.replace("#", "V"), "Row 1, column 4: a second walker"),
        (CLEAN.replace("G", "."), "no goal"),
        (CLEAN[:-13] + "..#?", r"Row 13, column 4: '\?' is not a symbol"),
        (CLEAN[:-13] + "..#", "Row 13 has 3 cells"),
        (bordered(CLEAN).replace("#", ".", 1), "Row 1, column 1: the border needs a wall"),
        (bordered(CLEAN)[:-16], "15 rows .* has 14"),
        (
            bordered(bordered(CLEAN)),
            "is 17 by 17. The limit is 13 by 13, or 15 by 15 with a border",
        ),
        (textwrap.indent(CLEAN.replace(".", " "), "  "), "Write floor as dots"),
        (SMALL[:-1], "Row 4 has 3 cells where others have 4"),
        (SMALL[:-4] + "ab.#", "Row 4, column 1: 'a' is not a symbol"),
        (SMALL.replace("###.", "##?."), r"Row 2, column 3: '\?' is not a symbol"),
        (SMALL.replace(".", " ").replace(" \n", "\n"), "Write floor as dots"),
        ("WWPWW\nOA.AO\nW...W\nWBWXW", "This text is a kitchen, and a maze is needed"),
        ('{"grid": """XXPXX\nO1 2O\nXDXSX"""}', "This text is a kitchen"),
    ],
    ids=range(18),
)
def test_a_malformed_maze_gets_its_place_and_cause(text, message):
    with pytest.raises(ok.KitError, match=message):
        maze.Level.from_text(text)


@pytest.mark.parametrize("facing", range(4))
@pytest.mark.always
def test_move_and_picture_agree(facing):
    level = maze.Level.from_text(CLEAN).replace(walker=np.array([6, 6]), facing=np.array(facing))
    state = ENV.reset(KEY, level)
    move = ENV.step(KEY, state, [maze.FORWARD])[0].position - state.position
    picture = np.asarray(maze.draw(state, tile=40))

    def offsets(colour):
        return np.argwhere((picture == list(bytes.fromhex(colour[1:]))).all(-1)) - 269.5

    assert np.round(offsets(drawing.LIT_FLOOR).mean(0) / 80).tolist() == move.tolist()
    along, across = offsets(drawing.WALKER) @ move, abs(offsets(drawing.WALKER) @ move[::-1])
    assert across[along > 5].max() < across[along < -5].max()  # The arrow narrows ahead.


@pytest.mark.parametrize(
    ("preset", "arguments", "message"),
    [
        ("maze", {"partner": "random"}, "needs an environment of two agents"),
        ("maze", {"settings": {"view": "route"}}, "'route' is for the kitchen, not the maze"),
        ("quick", {"settings": {"view": "ahead"}}, "'ahead' is for the maze, not the kitchen"),
        ("maze", {"settings": {"env.walls": 200}}, "0 to 167 walls"),
        ("maze", {"levels": "Labirinth"}, "Did you mean 'Labyrinth'"),
    ],
)
def test_settings_that_cannot_work_together_are_refused(preset, arguments, message):
    with pytest.raises(ok.KitError, match=message):
        ok.train(preset, **arguments)


def test_a_walker_learns_and_is_evaluated_with_the_longer_time_limit(optimised, tmp_path):
    settings = {"env.walls": 0, "env.time_limit": 50, "envs": 64, "evaluate_every": 0}
    run = ok.train("maze", tmp_path, steps=250_000, settings=settings, progress=False)
    assert run.logs["train_solved"].iloc[0] < 0.2 and run.logs["train_solved"].iloc[-1] > 0.5
    walled_in = ">#G" + CLEAN[3:14] + "#" + CLEAN[15:]
    episodes = ok.watch(tmp_path, {"walled in": walled_in, "open": CLEAN}).episodes
    assert len(episodes["walled in"].rewards) == 450 and episodes["open"].rewards[-1] > 0.9
