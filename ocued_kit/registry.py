"""Things known by name (environments, views, curricula and so on), a user's own among them."""

import inspect
from collections.abc import Callable, Iterator
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Generic, TypeVar

from ocued_kit.errors import KitError, unknown
from ocued_kit.importing import files_of
from ocued_kit.settings import is_built_in, module_of
from ocued_kit.source_hash import remember_source, source_hash

T = TypeVar("T")


class Registry(Generic[T]):
    """The things of one kind, by name."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, T] = {}
        self.files: dict[str, dict[Path, bytes]] = {}  # Behind a user's entries, as they were run.

    def register(self, name: str) -> Callable[[T], T]:
        """A decorator that names a class or function. Running its cell again replaces it."""
        if not isinstance(name, str):
            raise KitError(f'The decorator needs a name for your {self.kind}, such as ("mine").')

        def add(entry: T) -> T:
            if name in self._entries and is_built_in(self._entries[name]):
                raise KitError(f"The {self.kind} {name!r} is built in. Give yours another name.")
            if not is_built_in(entry):
                if isinstance(entry, type):
                    _refuse_collisions(entry)
                remember_source(entry)
                self.files[name] = files_of(module_of(entry))
            if name not in self._entries or not is_built_in(entry):
                self._entries[name] = entry  # A module loaded late never displaces a user's own.
            return entry

        return add

    def spelling(self, name: str) -> str:
        """`name` as it was registered, if only its letter case, or space around it, differs."""
        if name in self._entries:
            return name
        known = [*self._entries, *self._offered().names]
        return next((other for other in known if other.lower() == name.strip().lower()), name)

    def _offered(self) -> EntryPoints:
        """An installed package may say which of its modules registers a name."""
        return entry_points(group=f"ocued_kit.{self.kind}")

    def __getitem__(self, name: str) -> T:
        name = self.spelling(str(name))
        if name not in self._entries:
            offered = self._offered()
            for point in offered.select(name=name):
                point.load()
            if name not in self._entries:
                advice = "If it is your own, run the code that registers it first, or --import it."
                raise unknown(self.kind, name, [*self._entries, *sorted(offered.names)], advice)
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def source_hash(self, name: str) -> str | None:
        """A hash that changes when a user edits their own entry; None for a built-in one."""
        return None if is_built_in(entry := self[name]) else source_hash(entry)


def _refuse_collisions(kind: type) -> None:
    """A subclass may override what the kit's class has, but not mean something else by its name."""
    base = next(filter(is_built_in, kind.__mro__), object)
    for own in kind.__mro__[: kind.__mro__.index(base)]:
        for name in {*vars(own), *inspect.get_annotations(own)}:
            ours = getattr(base, name, None)
            theirs = getattr(own, name, None) if name in vars(own) else None  # A field has none.
            if name in getattr(base, "set_by_the_run", ()):
                use = "the run sets it, so your value would be lost"
            elif inspect.isfunction(ours) and not callable(theirs) and not name.startswith("__"):
                use = "it is a method"
            elif isinstance(ours, bool) and not isinstance(theirs, bool | property):
                use = "it is True or False"
            else:
                continue
            raise KitError(f"{kind.__name__}.{name} needs another name. In {base.__name__}, {use}.")
