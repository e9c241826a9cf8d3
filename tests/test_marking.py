"""`make mark` on a tiny course. `check_for_lecturers.py` marks a real notebook."""

import json
import os
import sys

import course
import grading
import hand_ins
import mark
import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

LESSON = "# Sums\nTwo and two.\nAnd again.\nAnd once more."
CHECK = """
def twice(x):
    return 2 * x

def check_double(double):
    assert double(3) == twice(3), "That is not twice as much."

# check_double(double)
"""
# The second check is imported from a module that only the lecturer has.
MODULE = "def colour(name):\n    assert name == 'red', f'It is not {name}.'"
RIGHT = "def double(x):\n    return x + x\ncheck_double(double)"
RED = "checks.colour(name='red')"


def solution(code):
    return new_markdown_cell(f"```python\n{code}\n```", metadata={"tags": ["solution"]})


SUMS = new_notebook(
    cells=[
        new_markdown_cell(LESSON),
        new_code_cell("%env A=1\nimport checks"),
        new_code_cell(CHECK),
        solution(RIGHT),
        solution(RED),
    ]
)


def answers(*codes):
    return new_notebook(cells=[new_markdown_cell(LESSON), *map(new_code_cell, codes)])


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else nbformat.writes(content)
        (folder / name).write_text(text, "utf-8")
    return folder


@pytest.fixture(autouse=True)
def tiny_course(tmp_path, monkeypatch):
    folder = save(tmp_path / "course", {"01_sums.ipynb": SUMS, "checks.py": MODULE})
    monkeypatch.setattr(course, "COURSE", folder)
    monkeypatch.setattr(course, "NOTEBOOKS", [folder / "01_sums.ipynb"])
    monkeypatch.delenv("PYTHONPATH")  # It would make each kernel import JAX.


def grade(*codes, seconds=60):
    return grading.grade(answers(*codes), grading.exercises(SUMS), course.COURSE, seconds)


def test_an_edited_check_or_helper_gains_nothing_and_the_last_answer_counts():
    edited = CHECK.replace("2 * x", "9").replace("assert ", "return ")
    wrong = "check_double(lambda x: x * x)"
    result = grade(edited, wrong, RED, "checks = None\nchecks.colour('blue')")
    assert result.marks == [0, 0]
    assert result.comments == ["That is not twice as much.", "It is not blue."]


def test_a_right_answer_needs_no_check_and_outlasts_errors_warnings_and_a_hang():
    noisy = "import sys\ndef double(x):\n    print('!', file=sys.stderr)\n    return 2 * x"
    result = grade("1 / 0", "input()", "while True: print('x')", noisy, RED, seconds=3)
    assert result.marks == [1, 1] and result.trouble == "A cell was stopped after 3 seconds."
    assert result.errors[0].startswith("In the cell that begins `1 / 0`: ZeroDivisionError")


@pytest.mark.parametrize(
    ("answer", "trouble"),
    [
        ("os._exit(1)", "Python crashed."),
        ("[signal.signal(signal.SIGINT, signal.SIG_IGN), time.sleep(600)]", "stopped after 3"),
    ],
)
def test_an_answer_that_ends_the_run_earns_nothing_and_earlier_marks_stay(answer, trouble):
    result = grade("import os, signal, time", RED, f"check_double(lambda x: {answer})", seconds=3)
    assert result.marks == [0, 1] and result.comments == [grading.NOT_REACHED, "Right."]
    assert trouble in result.trouble


def test_a_class_gives_one_table_and_feedback_and_its_text_stays_text(tmp_path):
    saved = answers(CHECK)
    saved.cells[1].outputs = [nbformat.v4.new_output("stream", text="Right.")]
    files = {
        "Zoë Li_17_assignsubmission_file/my work.ipynb": answers(CHECK),
        "Zoë Li_17_assignsubmission_file/my work (1).ipynb": answers(
            RIGHT, "checks.colour('\\33')"
        ),
        "Zoë Li_17_assignsubmission_file/old/my work.ipynb": answers(CHECK),
        "=1+1/@cut.ipynb": nbformat.writes(answers(RIGHT))[:200],
        "=1+1/other.ipynb": new_notebook(cells=[new_code_cell("import checks")]),
        "unanswered.ipynb": saved,
        "zipped/work.zip": "PK",
    }
    mark.mark(save(tmp_path / "in", files), tmp_path / "out", seconds=60, workers=2)
    table = pd.read_csv(tmp_path / "out/marks.csv", dtype=str, keep_default_na=False)
    assert table.drop(columns="notes").to_dict("list") == {
        "student": ["'=1+1", "Zoë Li_17_assignsubmission_file", "unanswered.ipynb", "zipped"],
        "total": ["0", "1", "0", "0"],
        "out_of": ["2"] * 4,
        "01_sums ex 1": ["", "1", "0", ""],
        "01_sums ex 2": ["", "0", "0", ""],
    }
    broken, versions, none, zipped = table["notes"]
    assert broken.startswith("'@cut.ipynb was not marked. The file is damaged")
    assert "other.ipynb was not marked. This is none of the course's" in broken
    assert "The best one counts" in versions and not none and "must be unpacked" in zipped
    feedback = (tmp_path / "out/feedback/Zoë Li_17_assignsubmission_file.txt").read_text("utf-8")
    assert "1 of 2\n  Exercise 1: Right.\n  Exercise 2: It is not \\x1b.\n" in feedback


def test_an_export_is_read_as_platforms_write_it(tmp_path):
    book = answers()
    files = {
        "Lab 1/Ada/Submission attachment(s)/a.IPYNB": book,
        "Lab 1/Ada/.ipynb_checkpoints/a-checkpoint.ipynb": book,
        "Lab 1/Ada/runs/config.json": '{"seed": 0}',
        "Lab 1/Bo/Copy of sums": "\ufeff" + nbformat.writes(book),
        "Lab 1/Bo/._sums.ipynb": "",
        "Lab 1/sums.ipynb": book,
        "Lab 1/sums (1).ipynb.txt": book,
        "Lab 1/index.html": "<p>",
        "__MACOSX/Lab 1/sums.ipynb": "",
        ".DS_Store": "",
    }
    found = hand_ins.by_student(save(tmp_path / "in", files))
    assert {student.name: [path.name for path in paths] for student, paths in found.items()} == {
        "Ada": ["a.IPYNB"],
        "Bo": ["Copy of sums"],
        "sums (1).ipynb.txt": ["sums (1).ipynb.txt"],
        "sums.ipynb": ["sums.ipynb"],
    }
    assert all(hand_ins.read(path).cells[0].source == LESSON for (path,) in found.values())


@pytest.mark.parametrize("record", [[], {}, {"cells": [1]}, {"cells": [{"source": None}]}])
def test_json_that_is_no_notebook_gives_a_message(record, tmp_path):
    save(tmp_path, {"a.ipynb": json.dumps(record)})
    report = mark.mark_student([tmp_path / "a.ipynb"], {"01_sums": SUMS}, {}, 60)
    assert report.notes == ["a.ipynb was not marked. The file is damaged, or is no notebook."]


def test_a_name_that_is_not_utf_8_is_spelled_out():
    assert mark.printable(os.fsdecode(b"Zo\x89")) == "Zo\\udc89"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "Name the folder"),
        (["typo"], "Name the folder"),
        (["empty"], "holds no notebook"),
        (["course", "--out", "course"], "is not empty"),
        (["course", "--out", "course/checks.py"], "Not a directory"),
        (["course", "--limit", "0"], "at least 1"),
    ],
)
def test_a_lecturers_mistake_gives_one_message(arguments, message, tmp_path, monkeypatch):
    save(tmp_path, {"empty/all.zip": "PK"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["mark.py", *arguments])
    with pytest.raises(SystemExit, match=message):
        mark.main()
