"""What the levels of every environment share: being a value, and being found by name or file."""

import inspect
import os
import re
import sys
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from importlib.resources import files
from typing import Any, TypeVar

import jax
import numpy as np

from ocued_kit.arguments import as_path
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.storage.files import read_text

T = TypeVar("T")
MAX_TEXT = 100_000
# What opens a Python string, such as `level = """`, and what closes it, such as `""",`.
QUOTES = re.compile(r"""^(.*[=:(])?[ \t]*r?("{3}|'{3})\\?|("{3}|'{3})([,;.) ].*)?$""", re.MULTILINE)
# Lines by which each kind of level is recognised: its rows, and the keys of a kitchen's dict.
KINDS = {
    "kitchen": re.compile(r"""^(?=.*[WXC])[WOBPXDSACU=@+\d .]{3,}$|["']grid["']|_idx\b""", re.I),
    "maze": re.compile(r"^(?=.*[#.])[#. G>V<^]{3,}$", re.I),
}


class LevelValue:
    """Lets a dataclass of arrays, with its grid first, be compared, hashed and printed."""

    def _text(self) -> str:
        raise NotImplementedError

    def to_text(self) -> str:
        """Text that `from_text` turns back into this level."""
        if not self._is_one_level():
            raise KitError("This is a stack of levels. Pick one with jax.tree.map first.")
        return self._text()

    def replace(self: Any, **changes: Any) -> Any:
        """A copy with some arrays changed."""
        return replace(self, **changes)

    def _is_one_level(self) -> bool:
        grid = jax.tree.leaves(self)[0]
        return not isinstance(grid, jax.core.Tracer) and np.ndim(grid) == 2

    def _identity(self) -> tuple[Any, ...]:
        arrays = [np.asarray(leaf, np.int32) for leaf in jax.tree.leaves(self)]
        return type(self), *((array.shape, array.tobytes()) for array in arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LevelValue) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        if self._is_one_level():
            return self._text()
        return f"Level(grid of shape {np.shape(jax.tree.leaves(self)[0])})"


def stored(package: str, name: str, from_text: Callable[[str], Any]) -> dict[str, Any]:
    """The levels in one of the package's TOML files."""
    texts = tomllib.loads((files(package) / f"{name}.toml").read_text(encoding="utf-8"))
    with jax.ensure_compile_time_eval():  # The first call may come from inside `jit`.
        return {name: from_text(text) for name, text in texts.items()}


def plain(source: str) -> str:
    """Level text without the no-break spaces and invisible marks that web pages add."""
    if not isinstance(source, str):
        raise KitError(f"A level's text must be a string, not {type(source).__name__}.")
    if len(source) > MAX_TEXT:
        raise KitError(f"The text is longer than the limit of {MAX_TEXT:,} characters.")
    letters = unicodedata.normalize("NFKC", source)
    return "".join(letter for letter in letters if unicodedata.category(letter) != "Cf")


def unquoted(source: str) -> str:
    """Level text without the triple quotes of the code that it was copied from."""
    return QUOTES.sub("", "\n".join(source.splitlines()))


def likely_kind(source: str, expected: str) -> str:
    """The kind of level that a text plainly is, even with a mistake in it, or else `expected`."""
    lines = [line.strip() for line in source.splitlines()]
    counts = Counter(kind for kind, sign in KINDS.items() for line in lines if sign.search(line))
    return next((kind for kind in counts if counts[kind] > 2 * counts[expected]), expected)


def refuse_other_kind(source: str, expected: str) -> None:
    """If a text that could not be read is plainly another kind of level, give that as the cause."""
    if (kind := likely_kind(source, expected)) != expected:
        raise KitError(f"This text is a {kind}, and a {expected} is needed here.") from None


def mistake(row: int, column: int, cause: str) -> KitError:
    """The error for one cell of a level's text. Its message counts rows and columns from 1."""
    return KitError(f"Row {row + 1}, column {column + 1}: {cause}")


def cells_with(rows: list[str], letters: Iterable[str]) -> list[tuple[int, int]]:
    """The row and column of each cell that holds one of `letters`, in reading order."""
    return [(r, c) for r, row in enumerate(rows) for c, x in enumerate(row) if x in letters]


def border_gaps(rows: list[str], floor: Iterable[str]) -> list[tuple[int, int]]:
    """Those of the outermost cells that hold one of the letters in `floor`."""
    ends = (0, len(rows) - 1)
    return [(r, c) for r, c in cells_with(rows, floor) if r in ends or c in (0, len(rows[r]) - 1)]


def say_skipped(line: str) -> None:
    """Name a line beside a whole grid that might have been meant as a row."""
    print(f"{line.strip()[:40]!r} is read as a note, and not as a row.", file=sys.stderr)


def is_text(source: Any) -> bool:
    """Whether a string is a level's own text, and not a name or a path. JSON may be one line."""
    return isinstance(source, str) and (
        len(source.splitlines()) != 1 or ("_idx" in source and "{" in source)
    )


def is_index_layout(value: Any) -> bool:
    """Whether `value` is one of JaxMARL's layout dicts, and not a dict from names to levels."""
    return isinstance(value, Mapping) and ("wall_idx" in value or "agent_idx" in value)


def find(source: Any, named: Iterable[tuple[str, Any]], from_text: Callable[[str], Any]) -> Any:
    """The level that has this name, is in this file, or is drawn by this text or layout dict.

    `named` is read only as far as the name, so a generator need not make all of its levels.
    """
    if is_index_layout(source):
        lists = {key: x.tolist() if hasattr(x, "tolist") else x for key, x in source.items()}
        return from_text(repr(lists))
    if is_text(source):
        return from_text(source)
    path = as_path("A level", source)
    is_file = os.path.isfile(path)  # noqa: PTH113  (`is_file` raises for a very long name.)
    if isinstance(source, str) and not is_file and not re.search(r"[./\\]", source):
        first_of_each = []
        for name, level in named:
            if name.lower() == source.strip().lower():
                return level
            first_of_each += [] if re.search(r"-[1-9]\d*$", name) else [name]
        raise unknown("level", source, first_of_each, "It is not a file either.")
    with about(source):
        return from_text(read_text(path, MAX_TEXT))


def by_name(load: Callable[[Any], Any], jitted: Callable[..., T]) -> Callable[..., T]:
    """`jitted`, whose argument `level` first goes through `load`. It keeps `lower` and the rest."""
    signature = inspect.signature(jitted)

    @wraps(jitted)
    def call(*arguments: Any, **keywords: Any) -> T:
        bound = signature.bind(*arguments, **keywords)
        bound.arguments["level"] = load(bound.arguments["level"])
        return jitted(*bound.args, **bound.kwargs)

    vars(call).update({name: getattr(jitted, name) for name in dir(jitted) if name[:2] != "__"})
    return call
