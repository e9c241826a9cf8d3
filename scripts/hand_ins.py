"""What a class handed in: whose each file is, and which notebook of the course it holds."""

import re
from collections import Counter
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from ocued_kit import KitError
from ocued_kit.storage.files import read_text

MAX_BYTES = 200_000_000
FEWEST_LINES = 3  # Any notebook may share a line or two with the course by chance.


def by_student(folder: Path) -> dict[Path, list[Path]]:
    """Each student's notebooks. A student is a folder, or a notebook that lies loose."""
    entries = _visible(folder)
    while len(entries) == 1 and len(_notebooks(entries[0])) > 1:
        entries = _visible(entries[0])  # An unpacked archive often has one folder around all.
    return {entry: _notebooks(entry) for entry in entries if entry.is_dir() or _notebooks(entry)}


def _visible(folder: Path) -> list[Path]:
    """What is in a folder, less the copies that Jupyter and macOS leave, and less any link."""
    entries = (entry for entry in sorted(folder.iterdir()) if not entry.is_symlink())
    return [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]


def _notebooks(path: Path) -> list[Path]:
    """The notebooks at or below a path. Browsers and Drive may change or drop the suffix."""
    if path.is_dir():
        return [notebook for entry in _visible(path) for notebook in _notebooks(entry)]
    if path.suffix.lower() == ".ipynb":
        return [path]
    with path.open("rb") as file:
        return [path] if re.match(rb'\W*"(cells|nbformat)"', file.read(100)) else []


def read(path: Path) -> NotebookNode:
    """The text of a notebook's cells, without its outputs or metadata, which are never trusted."""
    text = read_text(path, MAX_BYTES)
    try:
        cells = nbformat.v4.reads(text).cells
        kept = [{"cell_type": cell.cell_type, "source": cell.source.strip()} for cell in cells]
    except Exception:  # nbformat fails in many ways on what is no notebook.
        raise KitError("The file is damaged, or is no notebook.") from None
    return nbformat.from_dict({"cells": kept})


def recognise(notebook: NotebookNode, file_name: str, course: dict[str, NotebookNode]) -> str:
    """The name of the course's notebook that shares most lines with it, or else has its name."""
    lines = {name: _lines(original) for name, original in course.items()}
    counts = Counter(line for each in lines.values() for line in each)
    telling = {line for line in _lines(notebook) if counts[line] == 1}
    closest = max(course, key=lambda name: len(lines[name] & telling))
    if len(lines[closest] & telling) >= FEWEST_LINES:
        return closest
    for name in course:
        if name in file_name:
            return name
    raise KitError("This is none of the course's notebooks.")


def _lines(notebook: NotebookNode) -> set[str]:
    return {line.strip() for cell in notebook.cells for line in cell.source.splitlines()}
