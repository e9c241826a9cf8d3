"""Run a student's notebook under nbgrader, and judge its answers by the lecturer's checks.

An answer is what the student gives to a check. Their call only records it, and a test cell that
follows hands it to the lecturer's own check. So their copy of the check is never called.
"""

import ast
import logging
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from course import code_of, tagged
from IPython.core.inputtransformer2 import TransformerManager
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader.preprocessors import Execute
from nbgrader.utils import determine_grade

DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
NO_ANSWER = "No answer was found. End its cell with a call of the check."
NOT_REACHED = "The notebook stopped before this answer was checked."

# The records are built-in names, so that `%reset` leaves them. No traceback is ever shown.
SET_UP = """
%xmode Minimal
import builtins, sys, unittest.mock
builtins._answers = [unittest.mock.Mock(return_value="") for _ in range({count})]
sys.path.insert(0, {modules!r})
"""
# The check gets a copy of the student's names, since it may need the table or the trained chef.
TEST = """
assert _answers[{index}].called, "The cell ended before it called the check."
_names = dict(globals())
exec({definitions!r}, _names)
_args, _kwargs = _answers[{index}].call_args
if _checks := __import__("sys").modules.get("ocued_course.checks"):
    _borrowed = _checks.is_borrowed(*_args, *_kwargs.values())
    assert not _borrowed, "This is the kit's solution, and not yours."
_ = eval({check!r}, _names)(*_args, **_kwargs)
"""


@dataclass
class Exercise:
    check: str  # The name by which the notebook calls it.
    definitions: str  # The code that defines or imports the check, and the functions that it uses.
    function: str | None  # The name of the answer, if that is one new function or class.


@dataclass
class Result:
    marks: list[int]  # One for each exercise, and so are the comments.
    comments: list[str]
    errors: list[str]  # Of the student's own cells.
    trouble: str  # A hang or a crash, which the lecturer should know of.


def exercises(original: NotebookNode) -> list[Exercise]:
    """One for each solution in the lecturer's notebook. Its last statement calls the check."""
    found, lesson = [], []
    for cell in original.cells:
        if cell.cell_type == "code":
            lesson += ast.parse(TransformerManager().transform_cell(cell.source)).body
        elif tagged(cell, "solution"):
            *steps, last = ast.parse(code_of(cell)).body
            check = last.value.func
            given = ", ".join(map(ast.unparse, last.value.args))
            # What the lesson itself defines is no answer, until the student gives it to the check.
            is_new = not _definition(given).search("\n".join(map(ast.unparse, lesson)))
            is_function = any(getattr(step, "name", None) == given for step in steps)
            function = given if is_function and is_new else None
            found.append(Exercise(ast.unparse(check), _needed_by(check, lesson), function))
    return found


def _definition(name: str) -> re.Pattern:
    name = re.escape(name)
    return re.compile(rf"^(def|class) {name}\b|^{name} *=", re.MULTILINE)


def _needed_by(check: ast.expr, lesson: list[ast.stmt]) -> str:
    """The lesson's definitions and imports of the check and of what it uses, in their order."""
    defined = [statement for statement in lesson if isinstance(statement, DEFINITIONS)]
    needed: list[ast.AST] = [check]
    for user in needed:  # The list grows until nothing more is needed.
        parts = list(ast.walk(user))
        used = {part.id for part in parts if isinstance(part, ast.Name)}
        used -= {part.arg for part in parts if isinstance(part, ast.arg)}
        needed += [each for each in defined if _names(each) & used and each not in needed]
    return "\n".join(ast.unparse(each) for each in defined if each in needed)


def _names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}


def grade(notebook: NotebookNode, asked: list[Exercise], modules: Path, seconds: int) -> Result:
    """Run the notebook as far as its last answer. The lecturer's `modules` can be imported."""
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code" and cell.source]
    own = [new_code_cell(source) for source in sources]
    cells, tests = list(own), {}
    for index, exercise in enumerate(asked):
        if answer := _record_answer(own, index, exercise):
            metadata = {"nbgrader": {"grade": True, "points": 1}}
            test = new_code_cell(TEST.format(index=index, **vars(exercise)), metadata=metadata)
            cells.insert(cells.index(answer) + 1, test)
            tests[index] = test

    marks, comments = [0] * len(asked), [NO_ANSWER] * len(asked)
    if not tests:
        return Result(marks, comments, [], "")
    end = max(cells.index(test) for test in tests.values())
    set_up = new_code_cell(SET_UP.format(count=len(asked), modules=str(modules.resolve())))
    finished, trouble = _run([set_up, *cells[: end + 1]], seconds)
    for index, test in tests.items():
        # nbgrader would give full marks to a test that never ran, since it shows no error.
        marks[index] = int(determine_grade(test)[0]) if test in finished else 0
        comments[index] = (_error(test) or "Right.") if test in finished else NOT_REACHED
    errors = [
        f"In the cell that begins `{source.splitlines()[0][:60]}`: {_error(cell)}"
        for source, cell in zip(sources, own, strict=True)
        if cell.outputs
    ]
    return Result(marks, comments, errors, trouble)


def _record_answer(
    cells: list[NotebookNode], index: int, exercise: Exercise
) -> NotebookNode | None:
    """Make the calls of a check record their arguments, and return the last cell that has one."""
    call = re.compile(rf"^([^#\n]*?)(?<!def )\b{re.escape(exercise.check)} *\(", re.MULTILINE)
    calling = [cell for cell in cells if call.search(cell.source)]
    for cell in calling:
        cell.source = call.sub(rf"\1_answers[{index}](", cell.source)
    if calling:
        return calling[-1]
    if exercise.function:  # The student may have written it, and not called the check.
        for cell in reversed(cells):
            if _definition(exercise.function).search(cell.source):
                cell.source += f"\n_answers[{index}]({exercise.function})"
                return cell
    return None


class Kernel(Execute):
    """It keeps only errors. So a loop that prints fills no memory, and a warning costs no mark."""

    def process_message(self, msg: dict[str, Any], cell: NotebookNode, cell_index: int) -> None:
        if msg["msg_type"] in ("status", "error"):
            super().process_message(msg, cell, cell_index)


def _run(cells: list[NotebookNode], seconds: int) -> tuple[list[NotebookNode], str]:
    """Run cells in an empty folder. Return those that ended, and words for a hang or a crash."""
    too_slow = f"A cell was stopped after {seconds} seconds."
    kernel = Kernel(
        kernel_name="python3",
        timeout=seconds,
        iopub_timeout=min(seconds, 60),  # The time that an interrupted cell has to end.
        error_on_timeout={"ename": "Timeout", "evalue": too_slow, "traceback": []},
        shutdown_kernel="immediate",
        log=logging.Logger("quiet", logging.CRITICAL),
    )
    kernel.nb = new_notebook(cells=cells)
    # A student's `!pip install` must not change the packages that the others are marked with.
    env = os.environ | {"PIP_DRY_RUN": "1"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            kernel.execute(
                cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        except (CellTimeoutError, DeadKernelError) as error:
            trouble = "Python crashed." if isinstance(error, DeadKernelError) else too_slow
            return cells[: max(kernel.code_cells_executed - 1, 0)], f"{trouble} No later cell ran."
    was_stopped = any(error.evalue == too_slow for cell in cells for error in cell.outputs)
    return cells, too_slow if was_stopped else ""


def _error(cell: NotebookNode) -> str:
    """The cell's last error in words, or nothing. A check's refusal speaks for itself."""
    if not cell.outputs:
        return ""
    error = cell.outputs[-1]
    is_refusal = error.ename in ("AssertionError", "NotYet") and error.evalue
    return (error.evalue if is_refusal else f"{error.ename}: {error.evalue}")[:1000]
