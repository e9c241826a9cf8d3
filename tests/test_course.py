"""The notebooks as files. `make test` also runs them, with their solutions and wrong answers."""

import ast
import importlib.metadata
import importlib.util
import inspect
import itertools
import re
import runpy
import subprocess
import sys
import types

import course
import grading
import hand_ins
import jax
import jax.numpy as jnp
import nbformat
import numpy as np
import pytest
from helpers import ROOT
from nbformat.v4 import new_code_cell, new_notebook

import ocued_course as kit
import ocued_kit as ok
from ocued_course import solutions
from ocued_course.checks import NotYet, sfl
from ocued_kit.experiment import training
from ocued_kit.runners import Buffer

BOOKS = {
    path.relative_to(course.COURSE).as_posix(): nbformat.read(path, 4) for path in course.NOTEBOOKS
}
FIRST = BOOKS["01_the_kitchen.ipynb"].cells[1].source.partition('end="")')[0] + 'end="")'
each_notebook = pytest.mark.parametrize("book", BOOKS.values(), ids=BOOKS)


@each_notebook
def test_it_starts_with_its_title_and_the_same_set_up_and_shows_its_results_unrun(book):
    title, set_up = (cell.source for cell in book.cells[:2])
    assert title.startswith("# ")
    assert set_up.startswith(FIRST.replace('".."', '"../.."' if "# Lab" in title else '".."'))
    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(out.output_type == "error" or out.get("name") == "stderr" for out in outputs)
    assert "widgets" not in book.metadata and book.metadata.accelerator == "GPU"
    assert not any("image/gif" in output.get("data", {}) for output in outputs)


def code_in(book):
    return [cell.source for cell in book.cells if cell.cell_type == "code"]


@each_notebook
def test_a_lesson_holds_no_check_and_no_test_budget_and_imports_public_names_only(book):
    text = "\n".join(code_in(book))
    assert "SMALL" not in text and "def check" not in text
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ocued_"):
            public = getattr(importlib.import_module(node.module), "__all__", [])
            for name in (alias.name for alias in node.names if alias.name not in public):
                module = importlib.import_module(f"{node.module}.{name}")
                assert hasattr(module, "__all__") or re.search("checks|solutions", module.__name__)


@pytest.mark.parametrize("path", course.NOTEBOOKS, ids=lambda path: path.stem)
def test_the_small_budget_replaces_text_that_the_notebook_has(path):
    text = "\n".join(code_in(course.solved(nbformat.read(path, 4))))
    assert [old for old, _ in course.BUDGETS[path.stem]["replace"] if old not in text] == []


@each_notebook
def test_a_skeleton_is_refused_and_its_line_for_the_stuck_gives_the_folded_solution(book, tmp_path):
    for skeleton, solution in itertools.pairwise(book.cells):
        if course.tagged(skeleton, "skeleton"):
            (tmp_path / f"{skeleton.id}.py").write_text(
                f"{book.cells[1].source}\n{skeleton.source}"
            )
            with pytest.raises(NotYet, match="in the place of each"):
                runpy.run_path(str(tmp_path / f"{skeleton.id}.py"))
            (name,) = re.findall(r"^# (\w+) = solutions\.\1 ", skeleton.source, re.MULTILINE)
            assert course.code_of(solution).startswith(inspect.getsource(getattr(solutions, name)))


@pytest.mark.parametrize("name", ["02", "03", "04", "05", "13", "14"])
def test_the_students_write_the_method_and_the_notebook_never_prints_the_kits(name):
    (book,) = (book for file, book in BOOKS.items() if file.startswith(name))
    assert sum(course.tagged(cell, "skeleton") for cell in book.cells) >= 2
    assert "getsource" not in "\n".join(code_in(book))


def test_the_projects_buffer_keeps_the_levels_and_gives_the_chances_of_the_kits():
    names = {"jax": jax, "jnp": jnp}
    (source,) = (text for text in code_in(BOOKS["14_project.ipynb"]) if "def new_buffer" in text)
    exec(source, names)
    own, theirs = names["new_buffer"](jnp.arange(1), 12), Buffer.empty(jnp.arange(1), 12)
    for turn, scores in enumerate(np.random.default_rng(0).random((8, 5), np.float32)):
        levels, zeros = 5 * turn + jnp.arange(5), jnp.zeros(5, int)
        chances = theirs.weights(0.7, 0.3)
        np.testing.assert_allclose(solutions.chances(own, 0.7, 0.3), chances, atol=1e-6)
        own = solutions.admit(own, chances, levels, jnp.array(scores))
        theirs = theirs.admit(levels, scores, scores, zeros, chances)
        np.testing.assert_array_equal(own["levels"], theirs.tasks)
        own, _ = solutions.draw(jax.random.key(turn), own, theirs.weights(0.7, 0.3), 1)
        theirs, _ = theirs.draw(jax.random.key(turn), theirs.weights(0.7, 0.3), 1)
    assert theirs.count == 12 and theirs.tasks.max() >= 15  # These met a full buffer.


def test_a_check_shows_one_message_with_the_students_line_and_none_of_its_own():
    def variation(returns, shaped):
        return returns.variance()

    with pytest.raises(NotYet) as refusal:
        sfl.variation(variation)
    (shown,) = refusal.value._render_traceback_()
    assert shown.startswith("Not yet. Your line `return returns.variance()` fails. AttributeError")


def test_training_again_takes_up_the_run_and_an_edit_starts_another(
    tmp_path, monkeypatch, own_names
):
    monkeypatch.setattr(kit, "RUNS", tmp_path)
    monkeypatch.setattr(training, "train", lambda preset, folder, **named: folder)

    def folder(power, **named):
        ok.register_score("mine")(lambda trial: trial.mean_return**power)
        return kit.train(curriculum="plr", settings={"plr.score": "mine"}, **named)

    assert folder(1) == folder(1) and folder(1).parent == tmp_path
    others = folder(2), folder(1, seed=1), folder(1, seeds=2), folder(1, levels="cramped_room")
    assert len({folder(1), *others}) == 5


@each_notebook
def test_every_exercise_has_a_check_and_a_folded_solution_that_calls_it(book):
    places = [n for n, cell in enumerate(book.cells) if re.match(r"\*\*\d\.\*\*", cell.source)]
    assert len(places) >= 2
    for answer, solution in (book.cells[n + 1 : n + 3] for n in places):
        (name,) = re.findall(r"check\.\w+", answer.source)
        assert course.tagged(solution, "solution") and solution.source.startswith("<details>")
        assert f"\n{name}(" in solution.source
        wrong = solution.metadata.wrong
        assert all(call.startswith(name) for call in [*wrong, *solution.metadata.get("right", [])])
        assert all(wrong.values()) and len({*wrong.values()}) >= 2, f"{name} names no two mistakes."


@each_notebook
def test_every_answer_changes_what_the_student_sees(book):
    """The lesson goes on with it, or its own cell puts it to work, or its check works it out."""
    names = {}
    exec(book.cells[1].source, names)
    for place, answer in enumerate(book.cells[:-1]):
        if course.tagged(book.cells[place + 1], "solution"):
            (name,) = re.findall(r"check\.(\w+)", answer.source)
            if course.tagged(answer, "skeleton"):
                later = "\n".join(code_in(new_notebook(cells=book.cells[place + 2 :])))
                assert re.search(rf"\b{name}\b", later), name
            elif not course.at_work(answer):
                assert 'return "Right."' not in inspect.getsource(getattr(names["check"], name))


@pytest.mark.parametrize("name", BOOKS)
def test_marking_knows_each_notebook_under_any_name_and_finds_its_checks(name):
    assert hand_ins.recognise(course.hand_out(BOOKS[name], "kit.whl"), "mine", BOOKS) == name
    asked = grading.exercises(BOOKS[name])
    assert len({exercise.check for exercise in asked}) == len(asked) >= 2
    assert all(exercise.check.partition(".")[0] in exercise.definitions for exercise in asked)
    unanswered = course.hand_out(BOOKS[name], "kit.whl")
    unanswered.cells = [cell for cell in unanswered.cells if not course.tagged(cell, "skeleton")]
    assert grading.grade(unanswered, asked, course.COURSE, 60).marks == [0] * len(asked)


def test_a_skeleton_earns_a_mark_when_filled_in_and_none_with_the_kits_solution():
    book = BOOKS["06_learnability.ipynb"]
    place = [course.tagged(cell, "skeleton") for cell in book.cells].index(True)
    untouched, asked = book.cells[place].source, grading.exercises(book)[:1]
    for source, comment in {
        untouched: "Put your own code in the place of each `...`.",
        course.STUCK.sub(r"\1", untouched): "This is the kit's solution, and not yours.",
        "def mine(*given): return solutions.variation(*given)\ncheck.variation(mine)": (
            "This is the kit's solution, and not yours."
        ),
        course.code_of(book.cells[place + 1]): "Right.",
    }.items():
        handed_in = new_notebook(cells=[book.cells[1], new_code_cell(source)])
        result = grading.grade(handed_in, asked, course.COURSE, 120)
        assert result.comments == [comment] and result.marks == [comment == "Right."]


def test_the_index_lists_every_notebook():
    assert re.findall(r"\(([\w/]+\.ipynb)\)", (ROOT / "notebooks/README.md").read_text()) == [
        *BOOKS
    ]


@pytest.fixture
def pip(monkeypatch, tmp_path):
    """What the first cell asks pip for."""
    asked = []
    done = subprocess.CompletedProcess([], 1, stderr="Not found.")
    monkeypatch.setattr(subprocess, "run", lambda command, **_: asked.append(command[5:]) or done)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return asked


def test_the_first_cell_installs_nothing_where_the_kit_is_installed(pip):
    exec(FIRST, {})
    assert not pip


def test_the_first_cell_holds_jax_at_its_version_and_shows_what_pip_says(pip, monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    exec(FIRST, {})
    assert pip == [["..", f"jax=={jax.__version__}"]] and capsys.readouterr().out == "Not found."


def test_the_first_cell_holds_no_jax_where_there_is_none(pip, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: [])
    exec(FIRST.replace('".."', '"kit.whl"'), {})
    assert pip == [["kit.whl"]]


def test_runs_can_be_kept_on_the_mounted_drive(monkeypatch):
    mounted = []
    drive = types.SimpleNamespace(mount=mounted.append)
    monkeypatch.setitem(sys.modules, "google.colab.drive", drive)
    monkeypatch.setattr(kit, "RUNS", kit.RUNS)
    kit.use_drive()
    assert kit.RUNS.is_relative_to(*mounted)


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
        line = re.search("^SOURCE = (.*)", book.cells[1].source, re.MULTILINE)
        assert ast.literal_eval(line[1]) == filled
        kept = [cell for cell in original.cells[2:] if "<details>" not in cell.source]
        assert book.cells[2:] == kept and len(kept) < len(original.cells) - 2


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
    assert 'SOURCE = "kit.whl"' in nbformat.read(folder / next(iter(BOOKS)), 4).cells[1].source
    with pytest.raises(SystemExit, match="not empty"):
        course.write_hand_out(tmp_path / "out", "git+file:///kit")
    with pytest.raises(SystemExit, match="Name a git URL"):
        course.write_hand_out(tmp_path / "new", " ")
