import re
from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest
from helpers import STORED
from scipy import ndimage

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen.codes import FLOOR, STATIONS
from ocued_kit.study.design import EXAMPLE, Practice, balanced_order, read_study

LEAST = 'instructions = "Cook."\nkitchens = ["cramped_room"]\npartners = ["stay"]\n'


@pytest.mark.parametrize("count", range(1, 9))
def test_each_round_comes_equally_often_in_each_place_and_after_each_other(count):
    copies = 1 + count % 2
    rows = [balanced_order(count, row) for row in range(copies * count)]
    assert all(sorted(row) == list(range(count)) for row in rows)
    assert all(
        sorted(place) == sorted([*range(count)] * copies) for place in zip(*rows, strict=True)
    )
    followed = Counter(pair for row in rows for pair in pairwise(row))
    assert followed == dict.fromkeys(permutations(range(count), 2), copies)
    assert balanced_order(count, len(rows) + 1) == rows[1]


def test_the_example_is_read_alike_as_windows_and_an_indenting_editor_save_it(tmp_path):
    study, _ = read_study(EXAMPLE)
    text = "\ufeff" + "".join(f"\t{line}  \r\n" for line in EXAMPLE.read_text().splitlines())
    (tmp_path / "copy.toml").write_bytes(text.encode())
    assert read_study(tmp_path / "copy.toml")[0] == study
    assert [(round.kitchen, round.partner) for round in study.rounds(arrival=2)] == [
        ("asymm_advantages", "stay"),
        ("cramped_room", "scripted"),
        ("coord_ring", "chef"),
        ("cramped_room", "chef"),
        ("coord_ring", "scripted"),
    ]


def test_the_usual_pace_is_the_recorded_games_and_a_begun_study_goes_on_as_it_began(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(LEAST)
    assert read_study(path)[0].design.pace == read_study(EXAMPLE)[0].design.pace == 6.7
    path.write_text(LEAST + "pace = 5")
    begun, _ = read_study(path)
    path.write_text(LEAST)
    assert read_study(path, begun)[0] == begun
    assert read_study(EXAMPLE, begun)[0] == begun  # The host cannot undo a change to that file.
    path.write_text(LEAST.replace('room"', 'room", "test"') + "pace = 6.7")
    stated, _ = read_study(path, begun)
    assert stated.design.pace == 6.7 and len(stated.kitchens) == 6


@pytest.mark.parametrize("seat", [0, 1])
def test_in_the_usual_practice_the_partner_who_stands_still_blocks_no_station(seat):
    assert read_study(EXAMPLE)[0].design.practice == Practice()
    level = kitchen.load_level(Practice().kitchen)
    cells, chefs = np.asarray(level.cells), [*map(tuple, level.chefs.tolist())]
    is_free = cells == FLOOR
    is_free[chefs[1 - seat]] = False
    rooms, _ = ndimage.label(is_free)
    assert {*cells[ndimage.binary_dilation(rooms == rooms[chefs[seat]])]} >= {*STATIONS}


def test_paths_start_from_the_file_and_a_set_of_kitchens_is_spelled_out(tmp_path):
    (tmp_path / "mine.txt").write_text("WWPWW\nO1.2X\nWWBWW")
    policy = ok.load_policy(STORED / "format-1/run")
    policy.save(tmp_path / "mine")
    text = LEAST.replace('"cramped_room"', '"mine.txt", "test"').replace("stay", "mine")
    (tmp_path / "study.toml").write_text(text + "practice.steps = 0")
    study, partners = read_study(tmp_path / "study.toml")
    assert list(study.kitchens) == ["mine", *kitchen.test_levels()]
    assert partners["mine"].fingerprint() == study.weights["mine"] == policy.fingerprint()
    assert [round.number for round in study.rounds(arrival=1)] == [1, 2, 3, 4, 5, 6]
    assert study.level(study.rounds(arrival=1)[0]) == kitchen.load_level(tmp_path / "mine.txt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "instructions is missing"),
        (LEAST + "steps = ", "not valid TOML"),
        (LEAST + "Steps = 5", "Did you mean 'steps'?"),
        (LEAST + "steps = 10001", "less than or equal to 10000"),
        (LEAST + "pace = true", "should be a number"),
        (LEAST + "scale = ['Yes']", "at least 2 items"),
        (LEAST + "[practice]\npace = 3", "practice.pace"),
        (LEAST + "[questions]\ncomment = 'More?'", "Move it above the line [questions]"),
        (LEAST + "questions.partner = 'Good?'", "The results have a column partner"),
        (LEAST + "questions.'=1+1' = 'Good?'", "name is one word"),
        (LEAST + "questions = ['Good?']", "valid dictionary"),
        (LEAST.replace("Cook.", " "), "at least 1"),
        (LEAST.replace('"stay"', '"stay", "Stay"'), "listed twice"),
        (LEAST.replace("stay", "person"), "Unknown partner 'person'"),
        (LEAST.replace("stay", "held-out"), "is a population"),
        (LEAST.replace("stay", f"{STORED}/format-1/maze.safetensors"), "A policy for the maze"),
        (LEAST.replace("cramped_room", "cramped_rom"), "Did you mean 'cramped_room'?"),
        (LEAST.replace("cramped_room", "suite_solo"), "100 rounds, and the limit is 50"),
        (LEAST.replace('"cramped_room"', '"shut.txt"'), "shut: Not solvable: neither chef can"),
        (LEAST + "practice.kitchen = 'shut.txt'", "shut.txt: Not solvable"),
        (LEAST.replace('room"', 'room", "test"'), "cramped_room and cramped_room-"),
        (LEAST.replace('room"', 'room", "copy.txt"'), "cramped_room and copy are the same kitchen"),
        (LEAST.replace("stay", "C:\\Users\\me\\run"), "single quotes"),
        pytest.param(LEAST + "steps = " + "9" * 5000, "digits", id="long"),
        pytest.param(LEAST + "scale = [1, 0x" + "f" * 5000 + "]", "digits", id="hexadecimal"),
        pytest.param("questions" + ".a" * 5000 + " = 1", "nested too deeply", id="dotted"),
        pytest.param(LEAST + "#" * 100_000, "larger than the limit", id="large"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_mistake_is_named_with_its_file(text, cause, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    (tmp_path / "shut.txt").write_text("WWPWWW\nO1.2WX\nWWBWWW")
    (tmp_path / "copy.txt").write_text(kitchen.load_level("cramped_room").padded(4, 5).to_text())
    with pytest.raises(ok.KitError, match=f"study.toml: .*{re.escape(cause)}"):
        read_study(tmp_path / "study.toml")
