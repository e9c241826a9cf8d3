"""Mark a folder of handed-in notebooks: one table of marks, and feedback for each student.

This runs the students' code with your rights. docs/lecturers.md says how to confine it.
"""

import argparse
import os
import re
import sys
import textwrap
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

import course
import grading
import hand_ins
import nbformat
import pandas as pd
from nbformat import NotebookNode

from ocued_kit import KitError
from ocued_kit.storage.files import write_atomically, write_csv

# Control characters, and the bytes of a file's name that are no text.
UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass
class Report:
    """What became of one student's files."""

    marks: dict[str, list[int]] = field(default_factory=dict)  # By the name of the notebook.
    notes: list[str] = field(default_factory=list)  # For the lecturer.
    feedback: list[str] = field(default_factory=list)  # In paragraphs, for the student.

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.feedback.append(text)


def mark_student(
    files: list[Path],
    originals: dict[str, NotebookNode],
    asked: dict[str, list[grading.Exercise]],
    seconds: int,
) -> Report:
    report = Report()
    if not files:
        report.note("No notebook was found. An archive must be unpacked first.")
    for path in files:
        try:
            notebook = hand_ins.read(path)
            name = hand_ins.recognise(notebook, path.name, originals)
            if os.environ.get("OCUED_SMALL"):
                notebook = course.small(notebook, name)
            result = grading.grade(notebook, asked[name], course.COURSE, seconds)
        except Exception as error:  # Whatever one file does, the others are marked.
            reason = error if isinstance(error, KitError) else repr(error)
            report.note(f"{path.name} was not marked. {reason}")
            continue
        report.feedback.append(feedback(f"{path.name}, marked as {name}", result))
        if result.trouble:
            report.note(f"{path.name}: {result.trouble}")
        if name in report.marks:
            report.note(f"{path.name} is another version of {name}. The best one counts.")
        report.marks[name] = max(result.marks, report.marks.get(name, []), key=sum)
    return report


def feedback(title: str, result: grading.Result) -> str:
    lines = [f"Exercise {n}: {comment}" for n, comment in enumerate(result.comments, 1)]
    details = textwrap.indent("\n".join([*lines, *result.errors]), "  ")
    return f"{title}: {sum(result.marks)} of {len(result.marks)}\n{details}"


def table(reports: dict[str, Report]) -> pd.DataFrame:
    """A row for each student, and a column for each exercise of a notebook that any handed in."""
    rows = [
        {
            f"{name} ex {number}": mark
            for name, marks in report.marks.items()
            for number, mark in enumerate(marks, 1)
        }
        for report in reports.values()
    ]
    marks = pd.DataFrame(rows, dtype="Int64").sort_index(axis="columns")
    totals = {"student": [*reports], "total": marks.sum(axis="columns"), "out_of": marks.shape[1]}
    notes = [printable(" ".join(report.notes)) for report in reports.values()]
    return pd.DataFrame(totals).astype({"total": int}).join(marks).assign(notes=notes)


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda found: ascii(found[0]).strip("'"), text)


def mark(folder: Path, out: Path, seconds: int, workers: int) -> None:
    """Write `marks.csv` and `feedback/` in `out`. Both are kept up to date as students are done."""
    students = hand_ins.by_student(folder)
    if not any(students.values()):
        sys.exit(f"{folder} holds no notebook. An archive must be unpacked first.")
    if out.exists() and any(out.iterdir()):
        sys.exit(f"{out} is not empty. Delete it, or name another folder with OUT= or --out.")
    out.mkdir(parents=True, exist_ok=True)
    originals = {path.stem: nbformat.read(path, 4) for path in course.NOTEBOOKS}
    # This is done before the threads start, since two cannot parse code at once in Python 3.11.
    asked = {name: grading.exercises(original) for name, original in originals.items()}
    reports: dict[str, Report] = {}
    with ThreadPool(workers) as pool:
        work = partial(mark_student, originals=originals, asked=asked, seconds=seconds)
        for path, report in zip(students, pool.imap(work, students.values()), strict=True):
            student = printable(path.relative_to(folder).as_posix())
            reports[student] = report
            text = printable("\n\n".join(report.feedback)) + "\n"
            write_atomically(out / "feedback" / f"{student}.txt", text.encode())
            write_csv(out / "marks.csv", table(reports))
            print(f"{len(reports)} of {len(students)}: {student}", file=sys.stderr)
    noted = sum(bool(report.notes) for report in reports.values())
    print(f"{out / 'marks.csv'} has {len(reports)} students. Read its notes on {noted} of them.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="What the students handed in.")
    parser.add_argument("--out", type=Path, default=course.ROOT / "build/mark")
    parser.add_argument("--limit", type=int, default=900, help="The seconds that a cell may take.")
    parser.add_argument("--workers", type=int, default=2, help="Students to mark at once.")
    arguments = parser.parse_args()
    folder = Path(arguments.folder).expanduser()
    if not arguments.folder or not folder.is_dir():
        sys.exit("Name the folder of handed-in notebooks, as in: make mark FROM=FOLDER")
    if min(arguments.limit, arguments.workers) < 1:
        sys.exit("The limit and the workers must each be at least 1.")
    try:
        mark(folder, arguments.out.expanduser(), arguments.limit, arguments.workers)
    except (KitError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(f"Stopped. {arguments.out} has the students who were done.")


if __name__ == "__main__":
    main()
