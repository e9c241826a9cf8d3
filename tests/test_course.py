"""The notebooks as files. `make test` also runs them, with their solutions and wrong answers."""

import ast
import importlib.metadata
import importlib.util
import re
import subprocess
import sys
import types

import course
import grading
import hand_ins
import jax
import nbformat
import pytest
from helpers import ROOT

BOOKS = {
    path.relative_to(course.COURSE).as_posix(): nbformat.read(path, 4) for path in course.NOTEBOOKS
}
FIRST = BOOKS["01_the_kitchen.ipynb"].cells[0].source
each_notebook = pytest.mark.parametrize("book", BOOKS.values(), ids=BOOKS)


@each_notebook
def test_it_starts_with_the_same_cell_and_shows_its_results_unrun(book):
    is_lab = book.cells[1].source.startswith("# Lab")
    assert book.cells[0].source == FIRST.replace('".."', '"../.."' if is_lab else '".."')
    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(out.output_type == "error" or out.get("name") == "stderr" for out in outputs)
    assert "widgets" not in book.metadata and book.metadata.accelerator == "GPU"
    assert not any("image/gif" in output.get("data", {}) for output in outputs)


@each_notebook
def test_every_exercise_has_a_check_and_a_folded_solution_that_calls_it(book):
    places = [n for n, cell in enumerate(book.cells) if re.match(r"\*\*\d\.\*\*", cell.source)]
    assert len(places) >= 2
    for check, solution in (book.cells[n + 1 : n + 3] for n in places):
        (name,) = re.findall(r"def (check_\w+)", check.source)
        assert course.tagged(solution, "solution") and solution.source.startswith("<details>")
        assert f"\n{name}(" in solution.source
        wrong = solution.metadata.wrong
        assert all(call.startswith(name) for call in [*wrong, *solution.metadata.get("right", [])])
        assert all(wrong.values()) and len({*wrong.values()}) >= 2, f"{name} names no two mistakes."


@pytest.mark.parametrize("name", BOOKS)
def test_marking_knows_each_notebook_under_any_name_and_finds_its_checks(name):
    assert hand_ins.recognise(course.hand_out(BOOKS[name], "kit.whl"), "mine", BOOKS) == name
    asked = grading.exercises(BOOKS[name])
    assert len({exercise.check for exercise in asked}) == len(asked) >= 2
    assert all(exercise.check.partition(".")[0] in exercise.definitions for exercise in asked)
    unanswered = grading.grade(course.hand_out(BOOKS[name], "kit.whl"), asked, course.COURSE, 60)
    assert unanswered.marks == [0] * len(asked)


def test_the_index_lists_every_notebook():
    assert re.findall(r"\(([\w/]+\.ipynb)\)", (ROOT / "notebooks/README.md").read_text()) == [
        *BOOKS
    ]


@pytest.fixture
def pip(monkeypatch, tmp_path):
    """What the first cell asks pip for."""
    asked = []
    done = subprocess.CompletedProcess([], 0)
    monkeypatch.setattr(subprocess, "run", lambda command, **_: asked.append(command[5:]) or done)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return asked


def test_the_first_cell_only_names_the_device_where_the_kit_is_installed(pip, capsys):
    exec(FIRST, {})
    assert not pip and capsys.readouterr().out.startswith("JAX runs on: ")


def test_the_first_cell_installs_from_a_clone_and_says_when_there_is_none(
    pip, monkeypatch, tmp_path
):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match="Set SOURCE"):
        exec(FIRST, {})
    (tmp_path / "ocued_kit").mkdir()
    exec(FIRST, {})
    assert pip == [[f"jax=={jax.__version__}", ".."]]


def test_the_first_cell_holds_no_jax_where_there_is_none(pip, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: [])
    exec(FIRST.replace('".."', '"kit.whl"'), {})
    assert pip == [["kit.whl"]]


def test_the_first_cell_keeps_runs_on_the_mounted_drive(pip, monkeypatch):
    mounted, names = [], {}
    drive = types.SimpleNamespace(mount=mounted.append)
    monkeypatch.setitem(sys.modules, "google.colab.drive", drive)
    exec(FIRST.replace("DRIVE = False", "DRIVE = True"), names)
    assert names["RUNS"].is_relative_to(*mounted)


@pytest.mark.parametrize(
    ("typed", "filled"),
    [
        (" https://localhost/kit.git", "git+https://localhost/kit.git"),
        ("git@localhost:me/kit.git", "git+ssh://git@localhost/me/kit.git"),
        ("git+file:///kit@v1", "git+file:///kit@v1"),
        ('C:\\my "kit"\\1', 'C:\\my "kit"\\1'),
    ],
)
def test_a_hand_out_has_the_source_as_text_its_checks_and_no_solution(typed, filled, tmp_path):
    course.write_hand_out(tmp_path, typed)
    for name, original in BOOKS.items():
        book = nbformat.read(tmp_path / "notebooks" / name, 4)
        line = re.search("^SOURCE = (.*)", book.cells[0].source, re.MULTILINE)
        assert ast.literal_eval(line[1]) == filled
        kept = [cell for cell in original.cells[1:] if "<details>" not in cell.source]
        assert book.cells[1:] == kept and len(kept) < len(original.cells) - 1


def test_a_hand_out_finds_a_clone_warns_of_a_typo_and_has_no_dead_link(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(ROOT)
    course.write_hand_out(tmp_path / "clone", ".")
    said = capsys.readouterr().out
    assert said.endswith(f"from {ROOT.resolve()}\n") and "Warning" not in said
    course.write_hand_out(tmp_path / "typo", "dist/typo.whl")
    assert "Warning: dist/typo.whl" in capsys.readouterr().out
    for page in (tmp_path / "clone").rglob("*.md"):
        for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_a_hand_out_takes_its_wheel_along_and_overwrites_nothing(tmp_path):
    (tmp_path / "kit.whl").write_text("wheel")
    course.write_hand_out(tmp_path / "out", str(tmp_path / "kit.whl"))
    folder = tmp_path / "out/notebooks"
    assert (folder / "kit.whl").read_text() == (folder / "labs/kit.whl").read_text() == "wheel"
    assert 'SOURCE = "kit.whl"' in nbformat.read(folder / next(iter(BOOKS)), 4).cells[0].source
    with pytest.raises(SystemExit, match="not empty"):
        course.write_hand_out(tmp_path / "out", "git+file:///kit")
    with pytest.raises(SystemExit, match="Name a git URL"):
        course.write_hand_out(tmp_path / "new", " ")
