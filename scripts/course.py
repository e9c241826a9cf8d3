"""Copies of the course: one with the solutions run on a small budget, and a hand-out with none.

docs/development.md describes the cells of an exercise, and the small budget of the tests.
"""

import argparse
import json
import re
import shutil
import sys
import tomllib
from copy import deepcopy
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

ROOT = Path(__file__).parents[1]
COURSE = ROOT / "notebooks"
NOTEBOOKS = [*sorted(COURSE.glob("[0-9]*.ipynb")), *sorted(COURSE.glob("labs/[0-9]*.ipynb"))]
SOURCE = re.compile(r'^SOURCE = "[^"]*"', re.MULTILINE)
CODE_LINK = re.compile(r"\[([^\]]+)\]\(\.\./(?:ocued_|tests|experiments)[^)]*\)")
ADDED = "added"  # Tags the cells that only the solved copy has.
STUCK = re.compile(r"^# (\w+ = solutions\.)", re.MULTILINE)
BUDGETS = tomllib.loads((ROOT / "scripts/budget.toml").read_text("utf-8"))

SHRINK = """
import functools, pathlib, tempfile
import ocued_course

def _train(train, *given, settings=None, steps=None, **named):
    return train(*given, settings=(settings or dict()) | SMALL, **named)

SMALL = {settings!r}
ocued_course.RUNS = pathlib.Path(tempfile.mkdtemp())
ocued_course.train = functools.partial(_train, ocued_course.train)
"""
TOOLS = """
import inspect, jax, jax.numpy as jnp, numpy as np, pytest

def variant(function, old, new):
    source, names = inspect.getsource(function), dict(globals())
    assert old in source
    exec(source.replace(old, new), names)
    return names[function.__name__]
"""


def tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def code_of(solution: NotebookNode) -> str:
    (code,) = re.findall(r"```python\n(.*?)```", solution.source, re.DOTALL)
    return code


def solved(notebook: NotebookNode) -> NotebookNode:
    """A skeleton takes the kit's solution. After a solution come its code and its other answers.

    Then come the lines that follow the check in the answer's cell, which show the answer at work.
    """
    copy = deepcopy(notebook)
    for place, cell in reversed(list(enumerate(copy.cells, 1))):
        if tagged(cell, "skeleton"):
            cell.source = STUCK.sub(r"\1", cell.source)
        if tagged(cell, "solution"):
            texts = code_of(cell), other_answers(cell), at_work(copy.cells[place - 2])
            copy.cells[place:place] = [new_code_cell(t, metadata={"tags": [ADDED]}) for t in texts]
    return copy


def at_work(answer: NotebookNode) -> str:
    """The comments after the call of the check, as code."""
    after = re.split(r"check\.\w+\(.*", answer.source)[-1]
    return "\n".join(line.removeprefix("# ") for line in after.splitlines()).strip()


def other_answers(solution: NotebookNode) -> str:
    """Code that fails unless the check judges each of them as it should."""
    refusals = (
        f"with pytest.raises(AssertionError, match={re.escape(words)!r}):\n    {call}"
        for call, words in solution.metadata.wrong.items()
    )
    return "\n".join([TOOLS, *solution.metadata.get("right", []), *refusals])


def small(notebook: NotebookNode, name: str) -> NotebookNode:
    """A copy on the small budget of the course's notebook `name`."""
    copy, budget = deepcopy(notebook), BUDGETS.get(name, {})
    for cell in copy.cells:
        for old, new in budget.get("replace", []):
            cell.source = cell.source.replace(old, new)
    copy.cells.insert(0, new_code_cell(SHRINK.format(settings=budget.get("settings", {}))))
    return copy


def hand_out(notebook: NotebookNode, source: str) -> NotebookNode:
    """It installs the kit from `source`, and has no solutions."""
    copy = deepcopy(notebook)
    copy.cells = [cell for cell in copy.cells if not tagged(cell, "solution")]
    line = f"SOURCE = {json.dumps(source, ensure_ascii=False)}"
    copy.cells[1].source = SOURCE.sub(lambda _: line, copy.cells[1].source)
    return copy


def for_pip(source: str) -> str:
    """A git URL as people copy it, in the form that pip takes."""
    source = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source.strip())
    is_bare = "://" in source and not source.startswith("git+") and not source.endswith(".whl")
    return "git+" * is_bare + source


def write_hand_out(out: Path, source: str) -> None:
    """The notebooks, and the pages that they link to. A wheel at hand is copied in."""
    if not source.strip():
        sys.exit("Name a git URL, a wheel or a clone, with SOURCE= or --source.")
    if out.exists() and any(out.iterdir()):
        sys.exit(f"{out} is not empty. Delete it, or name another folder with OUT= or --out.")
    source, folder = for_pip(source), out / "notebooks"
    shutil.copytree(ROOT / "docs", out / "docs")
    for page in (out / "docs").glob("*.md"):  # A hand-out has no source code to link to.
        page.write_text(CODE_LINK.sub(r"\1", page.read_text("utf-8")), "utf-8")
    shutil.copy(ROOT / "LICENSE", out)
    shutil.copytree(ROOT / "figures", out / "figures", ignore=shutil.ignore_patterns("*.py", "__*"))
    (folder / "labs").mkdir(parents=True)
    shutil.copy(COURSE / "README.md", folder)
    here = Path(source).expanduser()
    if source.endswith(".whl") and here.is_file():
        shutil.copy(here, folder / "labs")  # A notebook looks for it in its own folder.
        source = Path(shutil.copy(here, folder)).name
    elif (here / "ocued_kit").is_dir():
        source = str(here.resolve())
    elif "://" not in source:
        print(f"Warning: {source} is no wheel or clone here. Students need it to be one.")
    for path in NOTEBOOKS:
        nbformat.write(hand_out(nbformat.read(path, 4), source), folder / path.relative_to(COURSE))
    print(f"{folder} holds {len(NOTEBOOKS)} notebooks that install the kit from {source}")


def write_solved(out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    for path in NOTEBOOKS:
        nbformat.write(small(solved(nbformat.read(path, 4)), path.stem), out / path.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copy", choices=["hand-out", "solved"])
    parser.add_argument("--source", default="", help="Where a hand-out installs the kit from.")
    parser.add_argument("--out", type=Path, default=ROOT / "build/course", help="A hand-out's.")
    arguments = parser.parse_args()
    if arguments.copy == "solved":
        write_solved(ROOT / "build/solved")
    else:
        write_hand_out(arguments.out, arguments.source)
