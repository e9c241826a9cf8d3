"""Things known by name (environments, views, curricula), the user's own among them."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar

from ocued_kit.errors import KitError, unknown

T = TypeVar("T")
PLAIN_VALUES = (bool, int, float, str, tuple, list, dict)


class Registry(Generic[T]):
    """The things of one kind, by name."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, T] = {}

    def register(self, name: str) -> Callable[[T], T]:
        """A decorator that names a class. Running its notebook cell again replaces it."""

        def add(entry: T) -> T:
            if name in self._entries and _is_built_in(self._entries[name]):
                raise KitError(f"The {self.kind} {name!r} is built in. Give yours another name.")
            self._entries[name] = entry
            return entry

        return add

    def __getitem__(self, name: str) -> T:
        if name not in self._entries:
            advice = "If it is your own, run the code that registers it first."
            raise unknown(self.kind, name, self._entries, advice)
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def source_hash(self, name: str) -> str | None:
        """A hash that changes when a user edits their own entry; None for a built-in one."""
        entry = self[name]
        if _is_built_in(entry):
            return None
        source = "\n".join(_source(entry, entry.__module__, seen=set()))
        return hashlib.sha256(source.encode()).hexdigest()[:16]


def _is_built_in(thing: Any) -> bool:
    return thing.__module__.partition(".")[0] == "ocued_kit"


def _source(thing: Any, module: str, seen: set[int]) -> Iterator[str]:
    """The source of `thing`, and of the helpers and constants in `module` that it names.

    A class is read method by method, because `inspect` cannot find one defined in a notebook.
    """
    if isinstance(thing, staticmethod | classmethod | property):
        thing = thing.fget if isinstance(thing, property) else thing.__func__
    if callable(thing):
        thing = inspect.unwrap(thing)
    if isinstance(thing, PLAIN_VALUES) or hasattr(thing, "__array__"):
        yield repr(thing)
    elif id(thing) not in seen and getattr(thing, "__module__", None) == module:
        seen.add(id(thing))
        parts: list[Any] = []
        if inspect.isclass(thing):
            members = [value for name, value in vars(thing).items() if not _is_private(name)]
            parts = [*(base.__name__ for base in thing.__bases__), *thing.__bases__, *members]
        elif isinstance(thing, FunctionType):
            codes = list(_nested_code(thing.__code__))
            yield _text_of(thing, codes)
            parts = [thing.__globals__.get(name) for code in codes for name in code.co_names]
            parts += [cell.cell_contents for cell in thing.__closure__ or ()]
        for part in parts:
            yield from _source(part, module, seen)


def _is_private(name: str) -> bool:
    """Whether Python itself keeps this class member, such as `__module__`."""
    return name.startswith("__") and name not in ("__init__", "__call__")


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _text_of(function: FunctionType, codes: list[CodeType]) -> str:
    try:
        return inspect.getsource(function)
    except OSError:  # Typed at a prompt that keeps no source: its bytecode stands in.
        constants = [c for code in codes for c in code.co_consts if isinstance(c, PLAIN_VALUES)]
        return repr([(code.co_code, code.co_names) for code in codes] + constants)
