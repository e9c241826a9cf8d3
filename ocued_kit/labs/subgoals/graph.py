"""Paths of sub-goals: read from text as people and models write it, and merged into a graph."""

import difflib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from ocued_kit.envs.level_value import MAX_TEXT, plain
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.labs.subgoals.predicates import GOAL, PREDICATES, START
from ocued_kit.storage.files import read_text

MAX_PATHS = 100
LISTS = (list, tuple)
NAMES = {name.lower(): name for name in (START, *PREDICATES)}
ARROW = re.compile(r"[-=\u2013\u2014]{0,3}>|[→⇒⟶]")
COMMENT = re.compile(r"(?<!\S)#(?![#\d]).*")  # But not a heading, `##`, or a number, `#2`.
BREAK = re.compile(r"[\n;]|\]\s*,\s*\[")  # Between paths, which may be lists in a list.
BULLET = re.compile(r"^\W*(?:(?:path\W*)?\d+\b|[a-z][.)])?\W*", re.IGNORECASE)
CALL = re.compile(r"\w\(\w\w+\)")


@dataclass(frozen=True)
class Graph:
    """Paths of predicates that end in `Delivered`. Each predicate is one node, in all paths."""

    paths: Sequence[Sequence[str]]

    def __post_init__(self) -> None:
        paths = self.paths
        if not (isinstance(paths, LISTS) and all(isinstance(path, LISTS) for path in paths)):
            raise KitError("Give a list of lists of predicates, or use Graph.from_text.")
        if not 1 <= len(paths) <= MAX_PATHS:
            raise KitError(f"From 1 to {MAX_PATHS} paths are needed, not {len(paths)}.")
        checked = []
        for number, path in enumerate(paths, 1):
            with about(f"Path {number}"):
                checked.append(_checked(path))
        object.__setattr__(self, "paths", tuple(dict.fromkeys(checked)))
        self.nodes  # noqa: B018  Sorting the nodes refuses a cycle.

    @classmethod
    def from_text(cls, text: str) -> "Graph":
        """Read a path from each line, with arrows or commas. Titles and bullets are skipped."""
        if not isinstance(text, str):
            raise KitError(f"Text is needed, not a {type(text).__name__}. For lists, use Graph.")
        if not (paths := _paths_in(text)):
            raise KitError(f"The text holds no path, such as: Holding(onion) -> PotFull -> {GOAL}")
        return cls(paths)

    @classmethod
    def from_file(cls, path: str | Path) -> "Graph":
        """The graph of a text file."""
        with about(path):
            return cls.from_text(read_text(Path(path).expanduser(), MAX_TEXT))

    def to_text(self) -> str:
        """Text that `from_text` turns back into this graph."""
        return "\n".join(" -> ".join(path) for path in self.paths)

    @cached_property
    def edges(self) -> list[tuple[str, str]]:
        """Pairs of nodes. Each is a task: having reached the first, reach the second."""
        return list(dict.fromkeys(e for path in self.paths for e in pairwise((START, *path))))

    @cached_property
    def nodes(self) -> list[str]:
        """The predicates from `Start` to `Delivered`, in an order in which edges point forwards."""
        order: TopologicalSorter[str] = TopologicalSorter()
        for before, after in self.edges:
            order.add(after, before)
        try:
            return list(order.static_order())
        except CycleError as error:
            raise KitError(
                f"The paths make a cycle: {' -> '.join(error.args[1])}. Name a predicate only once "
                "in a path, and keep to one order in all paths."
            ) from None

    def __repr__(self) -> str:
        return self.to_text()


def _checked(path: Sequence[str]) -> tuple[str, ...]:
    for name in path:
        if _bare(name) not in NAMES:
            raise unknown("predicate", str(name).strip()[:60], PREDICATES)
    names = tuple(NAMES[_bare(name)] for name in path)
    if names[-1:] != (GOAL,):
        raise KitError(f"It must end in {GOAL}. Write each path whole, on one line.")
    return names[1:] if names[0] == START else names


def _paths_in(text: str) -> list[list[str]]:
    """The names on each line that is meant as a path, whether or not it is a good one."""
    lines = [COMMENT.sub("", line) for line in _json_as_lines(plain(text)).splitlines()]
    paths = []
    for line in BREAK.split("\n".join(lines)):
        label, colon, rest = line.partition(":")
        is_label = colon and not (_is_path(label) and _bare(rest))
        if _is_path(path := rest if is_label else line):
            paths.append(_names(path))
    return paths


def _bare(name: object) -> str:
    """A name in lower case, without spaces, quotes or the marks of Markdown."""
    return re.sub(r"[\s\"'`*_.\[\]{}\u2018-\u201d]", "", str(name)).lower()


def _json_as_lines(text: str) -> str:
    """The text, with any JSON list of paths in it rewritten as a line for each path."""
    begin, end = text.find("["), text.rfind("]") + 1
    try:
        items = json.loads(text[begin:end])
    except (ValueError, RecursionError):
        return text
    if not any(isinstance(item, list) or ARROW.search(str(item)) for item in items):
        items = [items]
    lines = [" -> ".join(map(str, item)) if isinstance(item, list) else str(item) for item in items]
    return "\n".join([text[:begin], *lines, text[end:]])


def _names(line: str) -> list[str]:
    names = re.split("[,\t]", ARROW.sub(",", BULLET.sub("", line)))
    return [name for name in names if _bare(name)]


def _is_path(line: str) -> bool:
    """Whether a line has an arrow or something like a predicate. If not, it is a remark."""
    names, known = _names(line), list(map(_bare, PREDICATES))
    close = any(difflib.get_close_matches(_bare(name), known, 1, 0.85) for name in names)
    return bool(names and (close or ARROW.search(line) or CALL.search(line)))
