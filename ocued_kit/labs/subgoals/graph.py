"""Paths of sub-goals, checked and merged into one graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from ocued_kit.envs.level_value import MAX_TEXT
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.labs.subgoals.predicates import GOAL, PREDICATES, START
from ocued_kit.labs.subgoals.reading import paths_in, squeezed
from ocued_kit.storage.files import read_text

MAX_PATHS = 100
NAMES = {name.lower(): name for name in (START, *PREDICATES)}


@dataclass(frozen=True)
class Graph:
    """Lists of predicates that each end in `Delivered`. A predicate is one node, in all of them."""

    paths: Sequence[Sequence[str]]

    def __post_init__(self) -> None:
        paths = self.paths
        if not isinstance(paths, list | tuple) or not all(
            isinstance(p, list | tuple) for p in paths
        ):
            raise KitError("Give a list of lists of predicates, or use Graph.from_text.")
        if not 1 <= len(paths) <= MAX_PATHS:
            raise KitError(f"From 1 to {MAX_PATHS} paths are needed, not {len(paths)}.")
        checked = []
        for number, path in enumerate(paths, 1):
            with about(f"Path {number}"):
                checked.append(_checked(path))
        object.__setattr__(self, "paths", tuple(dict.fromkeys(checked)))
        self.nodes  # noqa: B018  A cycle shows now.

    @classmethod
    def from_text(cls, text: str) -> "Graph":
        """A path on each line, with arrows or commas. Titles and bullets are passed over."""
        if not isinstance(text, str):
            raise KitError(
                f"Text is needed, not a {type(text).__name__}. For lists, use Graph(paths)."
            )
        if not (paths := paths_in(text)):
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
        """Each is a task: having reached the first, reach the second."""
        return list(dict.fromkeys(e for path in self.paths for e in pairwise((START, *path))))

    @cached_property
    def nodes(self) -> list[str]:
        """From `Start` to `Delivered`, so that every edge points forwards."""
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
        if squeezed(name) not in NAMES:
            raise unknown("predicate", str(name).strip()[:60], PREDICATES)
    names = tuple(NAMES[squeezed(name)] for name in path)
    if names[-1:] != (GOAL,):
        raise KitError(f"It must end in {GOAL}. Write each path whole, on one line.")
    return names[1:] if names[0] == START else names
