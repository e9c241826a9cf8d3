import json
import textwrap

import jax.numpy as jnp
import numpy as np
import pytest
from flax.core import FrozenDict
from helpers import same
from hypothesis import given, settings
from hypothesis import strategies as st

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen import Level
from ocued_kit.evaluation.levels import named_levels

CLEAN = "WWPWW\nOA AO\nW   W\nWBWXW"
LAYOUT = '{"grid": """XXPXX\n   O1 2O\n   X   X\n   XDXSX""", %s}'
ORDERS = '"start_all_orders": [\n  {"ingredients": ["onion", "onion", "onion"]}\n]'
COGRID = "CCUCC\nO+ +O\nC   C\nC=C@C"
INDICES = {"height": 4, "width": 5, "wall_idx": [0, 1, 2, 3, 4, 5, 9, 10, 14, 15, 16, 17, 18, 19]}
INDICES |= {"agent_idx": [6, 8], "goal_idx": [18], "plate_pile_idx": [16]}
INDICES |= {"onion_pile_idx": [5, 9], "pot_idx": [2]}
ARRAYS = FrozenDict({key: jnp.array(x) if "idx" in key else x for key, x in INDICES.items()})


@pytest.mark.parametrize(
    "text",
    [
        "XXPXX\nO1 2O\nX   X\nXDXSX",
        CLEAN.replace("\n", "\r\n") + "\r\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "   \n\n"),
        CLEAN.lower(),
        CLEAN.replace(" ", "."),
        CLEAN.replace(" ", "\u00a0"),
        "\ufeff" + CLEAN.replace("\n", "\u200b\n"),
        textwrap.indent(CLEAN, "    "),
        textwrap.indent(CLEAN, "\t"),
        textwrap.indent(CLEAN, "    ").lstrip(),
        f"My first kitchen\n\n{CLEAN}\n\nDrawn on Monday.",
        f"# A box\n{CLEAN}",
        f"Box 2\n{CLEAN}\nWow",
        f"Two wax works\n=====\n{CLEAN}",
        f"```text\n{CLEAN}\n```",
        f'level = """\n{CLEAN}\n"""',
        LAYOUT % '"rew_shaping_params": None, "cook_time": 20',
        LAYOUT % '"old_dynamics": True',
        (LAYOUT % "").strip("{}"),
        (LAYOUT % '"cook_time": 20,').rstrip("}"),
        "My kitchen\n```\n" + (LAYOUT % ORDERS)[1:-1] + "\n```\nThanks!",
        "layout = " + LAYOUT % ORDERS,
        f'level = """{CLEAN}"""',
        f"Level.from_text('''\\\n{CLEAN}''')",
        CLEAN.replace("WWPWW", "WWPWW  # top"),
        CLEAN.replace("\n", "\t// a row\n") + " # the last",
        f"# WWWWWWWWW\n{CLEAN}\n# WB?",
        f"pass the soup\nMY KITCHEN, 2024-01-02\n{CLEAN}\nSee www.example.org",
        '# "name": my room\n' + LAYOUT % "",
        'Layout "cramped":\n' + LAYOUT % ORDERS,
        LAYOUT % "" + "\n# see {docs",
        f'# "cook_time": 20\n{CLEAN}',
        '# "name": my room\n' + (LAYOUT % "").strip("{}"),
        COGRID,
        COGRID.replace("CCUCC", "CCUCC  # The top").replace("\n", "\r\n\r\n"),
        f"My kitchen\n=====\n{textwrap.indent(COGRID.lower(), '  ')}\nCUT",
        "\n".join(["#" * 7, *(f"#{row}#" for row in COGRID.splitlines()), "#" * 7]),
        'register_layout(\n  "mine_v0",\n  ' + json.dumps(COGRID.splitlines(), indent=4) + ",\n)",
        f'room = """\n{CLEAN.replace("O", "0")}\n"""',
        json.dumps(INDICES),
        json.dumps(INDICES, indent=2).upper(),
        repr(ARRAYS),
        repr(dict(ARRAYS)),
        "room = " + str(INDICES).replace("[", "jnp.array([").replace("]", "])"),
    ],
)
def test_text_as_people_paste_it_reads_like_clean_text(text, capsys):
    assert Level.from_text(text).to_text() == CLEAN
    assert not capsys.readouterr().err


TITLES = ["ROOM 2", "EASY", "HARD", "DEMO", "TWO POTS", "TODO", "WOW", "p01", "4x5", "5 x 4"]


@pytest.mark.parametrize(
    ("grid", "line"),
    [*((CLEAN, line) for line in [*TITLES, "DR 120", "PPO: 120"]), (CLEAN.lower(), "map 1")],
)
def test_a_doubtful_line_beside_a_closed_kitchen_is_skipped_and_named(grid, line, capsys):
    for text in (f"{line}\n{grid}", f"{grid}\n{line}"):
        assert Level.from_text(text).to_text() == CLEAN
        assert f"{line!r} is read as a note" in capsys.readouterr().err


def test_numbers_name_seats_and_survive_writing():
    swapped = Level.from_text("WWPWW\nO2 1O\nW   W\nWBWXW")
    assert swapped.chefs.tolist() == [[1, 3], [1, 1]]
    assert Level.from_text(swapped.to_text()) == swapped != Level.from_text(CLEAN)
    assert len({swapped, Level.from_text(CLEAN), Level.from_text(CLEAN.lower())}) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "The level is empty"),
        (CLEAN.replace("W   W", "W Q W"), "Row 3, column 3: 'Q' is not a symbol"),
        (CLEAN.replace("WWPWW", "WWPQW"), "Row 1, column 4: 'Q' is not a symbol"),
        (CLEAN.replace("WBWXW", "W###W"), "Row 4, column 2: '#' is not a symbol"),
        (CLEAN.replace("WBWXW", "....."), "Row 4, column 1: the border is open"),
        ("My kitchen\n" + CLEAN.replace("WWPWW", "W PWW"), "Row 1, column 2: the border is open"),
        (CLEAN + "\nWWWW", "Row 5, column 5: this row has 4 cells"),
        (CLEAN.replace("W   W", "W S W"), "Row 3, column 3: 'S' belongs to the other alphabet"),
        (CLEAN.replace("W   W", "W T W"), "Row 3, column 3: tomatoes"),
        (CLEAN.replace("W   W", "W W"), "Row 3, column 4: this row has 3 cells .* dots"),
        (CLEAN.replace("W   W", "W    "), "Row 3, column 5: the border is open"),
        (CLEAN.replace("WWPWW", "W PWW"), "Row 1, column 2: the border is open"),
        (CLEAN.replace("W   W", "W A W"), "Row 3, column 3: a third chef"),
        (CLEAN.replace("A A", "1 1"), "Row 2, column 4: chef 1 appears twice"),
        (CLEAN.replace("A A", "A  "), "one chef"),
        (CLEAN.replace("P", "W"), r"no pot \(P\)"),
        ("\n".join(["W" * 33] * 3), "3 by 33; the limit is 32 by 32"),
        ("W" * 200_000, "longer than the limit"),
        (LAYOUT % '"cook_time": 5', r"other cooking times \(cook_time\)"),
        (LAYOUT % '"start_all_orders": [{"ingredients": ["onion"]}]', "other recipes"),
        (LAYOUT % '"cook_time" 5', "Line 4 of the layout"),
        ((LAYOUT % '"cook_time": 5').strip("{}"), "other cooking times"),
        (LAYOUT % '"old_dynamics": False', r"pots that a chef must light \(old_dynamics\)"),
        ("WWPWW\nOA AO\nWBWXW\nWB?", r"Row 4 may be 'WB\?'.* begin it with #"),
        ("wwpww\noa ao\nwbwxw\n\nwb?", r"Row 4 may be 'wb\?'"),
        ("EASY\n" + CLEAN.replace("W   W", "W T W"), "may be 'EASY'.* column 3: tomatoes"),
        (f"WP\n{CLEAN}", "Row 1 may be 'WP'"),
        (CLEAN.replace("WWPWW", "WWPWW top row"), "Row 1 may be 'WWPWW top row'"),
        (CLEAN.replace("WWPWW", 'grid = "WWPWW'), "Row 1 may be 'grid"),
        (CLEAN.replace("W   W", "W   W the middle"), "Row 3, column 7: text follows the 5 cells"),
        (CLEAN.replace("W   W", "W # W"), "Row 3, column 3: '#' is not a symbol"),
        (CLEAN.replace("W   W", "#   #"), "Row 3, column 1: '#' is not a symbol"),
        (CLEAN + '""", "cook_time": 5', 'needs a "grid"'),
        ('{"name": "x"}', 'needs a "grid"'),
        (LAYOUT % f'"cook_time": {"9" * 5000}', "Line 4 .* number that is far too long"),
        (LAYOUT % f"0x{'f' * 5000}: 1", "number that is far too long"),
        (LAYOUT % f'"cook_time": {"[" * 5000}{"]" * 5000}', "Line 4 .* too many nested"),
        (LAYOUT % f'"cook_time": {"-" * 50_000}1', "nested too deeply"),
        (">..\n.#.\n..G", "This text is a maze, and a kitchen is needed"),
        ("#####\n#> G#\n#####", "This text is a maze"),
        (COGRID.replace("+", " "), r"no chef.* CoGrid's letters with \+"),
        (COGRID.replace("U", "C"), r"no pot \(U\)"),
        (COGRID.replace("+O", "+T"), r"CoGrid's letters.* more than one ingredient \(T\)"),
        (COGRID.replace("C   C", "C # C"), r"walls on which nothing can be put \(#\)"),
        (COGRID.replace("C   C", "C o C"), r"things that lie about at the start \(o\)"),
        (COGRID.replace("C=C", "C=W"), "Row 4, column 3: 'W' is not one of CoGrid's"),
        (CLEAN.replace("AO", "A1"), r"OvercookedV2's letters.* one ingredient \(1\)"),
        ("WWPWW\n01 2O\nW   W\nWBWXW", "Row 2, column 1: '0' is not a symbol"),
        (str(INDICES | {"agent_idx": [6, 7, 8]}), "two chefs, and it lists 3"),
        (str(INDICES | {"agent_idx": [6, 10]}), "Row 3, column 1: two things"),
        (str(INDICES | {"pot_idx": [18]}), "Row 4, column 4: two things"),
        (str(INDICES | {"pot_idx": [-1]}), "A cell of pot_idx must be from 0 to 19"),
        (str(INDICES | {"width": 10**9}), "width must be from 3 to 32"),
        (str(INDICES | {"wall_idx": []}), "Row 1, column 1: the border is open"),
        (str(INDICES | {"tomato_idx": [1]}), r"unknown keys \(tomato_idx\)"),
        (str(INDICES).replace("pot_", "pots_"), "has no pot_idx"),
        (str(INDICES).replace("[2]", "jnp.arange(3)"), "never run"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_level_gets_its_place_and_cause(text, message):
    with pytest.raises(ok.KitError, match=message):
        Level.from_text(text)


def test_the_users_files_of_cogrid_and_overcooked_v2(shared):
    level = kitchen.load_level(shared / "user_files/cogrid.txt")
    assert level.to_text() == "WWWPWWW\nOA   AX\nW     W\nWWBWWWW"
    with pytest.raises(ok.KitError, match=r"OvercookedV2.* one ingredient \(1\); a recipe sign"):
        kitchen.load_level(shared / "user_files/v2_recipes.txt")


def test_a_jaxmarl_dict_is_one_level_and_a_dict_of_them_names_each():
    env, level = kitchen.Kitchen(), Level.from_text(CLEAN)
    numbers = INDICES | {"width": np.int64(5), "pot_idx": [np.int32(2)]}
    for layout in (INDICES, ARRAYS, numbers, json.dumps(INDICES)):
        assert kitchen.load_level(layout) == level
        assert named_levels(env, layout) == named_levels(env, [layout]) == {"level-0": level}
        assert named_levels(env, {"mine": layout}) == {"mine": level}


def test_jaxmarls_own_layouts_are_our_test_kitchens_with_the_chefs_in_their_seats():
    theirs = pytest.importorskip("jaxmarl.environments.overcooked").overcooked_layouts
    for name, level in named_levels(kitchen.Kitchen(), theirs).items():
        assert same(level.padded(6, 9).cells, kitchen.load_level(name).cells)
        assert same(level.chefs @ np.array([theirs[name]["width"], 1]), theirs[name]["agent_idx"])


def test_code_in_a_layout_is_never_run(tmp_path):
    with pytest.raises(ok.KitError, match="never run"):
        Level.from_text(LAYOUT % f'"cook_time": open({str(tmp_path / "x")!r}, "w")')
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.integers(0, len(CLEAN)), st.integers(0, 3), st.text("WXOBPA12 .\n\t{}é", max_size=4))
def test_any_slip_gives_a_level_or_a_message(place, dropped, typed):
    try:
        level = Level.from_text(CLEAN[:place] + typed + CLEAN[place + dropped :])
    except ok.KitError as error:
        assert str(error).endswith(".")
    else:
        assert Level.from_text(level.to_text()) == level


def test_every_real_layout_loads_or_is_refused_with_the_missing_feature(shared):
    refused = {}
    for path in (shared / "layouts").glob("*.layout"):
        try:
            assert kitchen.analyse(kitchen.load_level(path)).solvable
        except ok.KitError as error:
            refused[path.stem] = str(error)
    expected = {
        "cramped_room_single": "one chef",
        "cramped_room_tomato": "tomatoes",
        "long_cook_time": "other cooking times",
        "multiplayer_schelling": "two chefs",
    }
    assert refused.keys() == expected.keys()
    assert all(feature in refused[name] for name, feature in expected.items())
    ring = kitchen.load_level(shared / "layouts" / "coordination_ring.layout")
    assert (ring.padded(6, 9).cells == kitchen.load_level("coord_ring").cells).all()


def test_the_originals_names_work_and_a_slip_gets_the_nearest():
    assert kitchen.load_level("Overcooked-CrampedRoom6_9") == kitchen.test_levels()["cramped_room"]
    assert kitchen.load_level("overcooked-forcedcoord5_5").size == (5, 5)
    with pytest.raises(ok.KitError, match="Did you mean 'coord_ring'"):
        kitchen.load_level("coord-ring")


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(ok.KitError, match=r"gone\.txt: No such file"):
        kitchen.load_level(tmp_path / "gone.txt")
    (tmp_path / "wide.txt").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(ok.KitError, match=r"wide\.txt: .* Save it as UTF-8"):
        kitchen.load_level(tmp_path / "wide.txt")
