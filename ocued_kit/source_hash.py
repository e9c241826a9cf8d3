"""A hash of a user's own code, which changes with what the code does.

It rests on the syntax tree, so comments, docstrings, layout and Python's version change nothing.
"""

import argparse
import ast
import dataclasses
import dis
import enum
import hashlib
import importlib
import inspect
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import jax
import numpy as np
from flax.core import FrozenDict
from pydantic import BaseModel

from ocued_kit.settings import declared_by, is_built_in, module_of

PLAIN = (bool, int, float, complex, str, bytes, type(None), range, slice, np.dtype, enum.Enum)
RECORDS = (BaseModel, SimpleNamespace, argparse.Namespace)
NOT_CODE = ("_abc_impl", "model_config")  # Libraries put these into every class.
# Where a decorator, a method, a property or a custom derivative keeps the user's function.
INSIDE = ("__wrapped__", "__func__", "fget", "func", "fwd", "bwd", "jvp")
_LINES: dict[str, list[str]] = {}  # By file: its text when it last registered a name.
_COMPILED: dict[type, str] = {}  # The hash of each class when it was last about to play.


def source_hash(entry: Any) -> str:
    """Covers `entry`, and the settings, helpers and values of the user's own that it names."""
    package = module_of(entry).partition(".")[0]
    return "ast-" + _describe([entry, *declared_by(entry).values()], package, {})


def drop_stale_programs(*kinds: type) -> None:
    """Compiled programs hold the old value of any variable that these classes of a user's read."""
    for kind in (kind for kind in kinds if not is_built_in(kind)):
        if _COMPILED.setdefault(kind, now := source_hash(kind)) != now:
            jax.clear_caches()
            _COMPILED[kind] = now


def remember_source(entry: Any) -> None:
    """Read the source of a new entry now. By the time that it trains, its files may be edited."""
    if file := getattr(sys.modules.get(module_of(entry)), "__file__", None):
        linecache.checkcache(file)
        _LINES[file] = linecache.getlines(file)
    with suppress(Exception):  # Its module has not run to the end, so some parts may be missing.
        source_hash(entry)


def is_users(module: str | None) -> bool:
    """Whether a module is a user's notebook or file, and not Python's or an installed library's."""
    package = str(module).partition(".")[0]
    if package in ("None", "ocued_kit", *sys.stdlib_module_names):
        return False
    found = sys.modules.get(str(module)) or sys.modules.get(package)
    file = Path(getattr(found, "__file__", None) or "")
    return package == "__main__" or not {"site-packages", "dist-packages"} & {*file.parts}


def _describe(thing: Any, home: str, seen: dict[int, Any], depth: int = 0) -> str:
    """A plain value as text, and anything else as a hash of its parts."""
    if isinstance(thing, PLAIN):
        return repr(thing)
    if isinstance(thing, np.ndarray | np.generic | jax.Array):
        is_key = jax.dtypes.issubdtype(thing.dtype, jax.dtypes.prng_key)
        return repr((jax.random.key_data(jax.numpy.asarray(thing)) if is_key else thing).tolist())
    if id(thing) not in seen:  # Holding it there keeps its id from being used again.
        seen[id(thing)] = thing, f"back to depth {depth}"  # For any part that names it in turn.
        parts = [_describe(part, home, seen, depth + 1) for part in _parts(thing, home)]
        seen[id(thing)] = thing, hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    return seen[id(thing)][1]


def _parts(thing: Any, home: str) -> list[Any]:
    """What `thing` is made of. A library's code counts by its name alone, unless it is `home`."""
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if isinstance(thing, dict | FrozenDict | MappingProxyType):
        return list(thing.items())
    if isinstance(thing, PurePath):
        return [thing.name]  # Its folder is another on a colleague's machine.
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, ModuleType):
        return []  # `_function_parts` takes from a module what the code uses.
    if isinstance(thing, FunctionType) and _is_own(thing.__globals__.get("__name__"), home):
        return _function_parts(thing, home)
    if inspect.isclass(thing) and _is_own(thing.__module__, home):
        return _class_parts(thing, home)
    if inspect.isclass(thing):  # A library may have made it from the user's, as `nn.vmap` does.
        return [thing.__name__, [base for base in thing.__mro__ if _is_own(base.__module__, home)]]
    is_record = isinstance(thing, RECORDS) or dataclasses.is_dataclass(thing)
    if is_record or _is_own(type(thing).__module__, home):
        return [type(thing), getattr(thing, "__dict__", None)]
    if inside := [each for name in INSIDE if callable(each := getattr(thing, name, None))]:
        return inside
    return [getattr(thing, "__name__", None), _numbers_in(thing)]


def _numbers_in(thing: Any, levels: int = 4) -> list[float]:
    """The numbers that the user gave to a library's closure, such as a schedule made of others."""
    if isinstance(thing, int | float):
        return [thing]
    inside = thing if isinstance(thing, list | tuple) else _enclosed(thing)
    return [x for each in inside if levels for x in _numbers_in(each, levels - 1)]


def _is_own(module: str | None, home: str) -> bool:
    return str(module).partition(".")[0] == home or is_users(module)


def _class_parts(kind: type, home: str) -> list[Any]:
    """Member by member, because `inspect` cannot find the source of a notebook's class."""
    members = {}
    for name, member in vars(kind).items():
        is_inherited = any(vars(base).get(name, kind) is member for base in kind.__mro__[1:])
        is_special = name.startswith("__") and not _is_written(name, member, home)
        if not (is_inherited or is_special or name in NOT_CODE):
            members[name] = member
    fields = vars(kind).get("__dataclass_fields__", {})
    own = [fields[name].default_factory for name in inspect.get_annotations(kind) if name in fields]
    return [kind.__bases__, members, list(filter(callable, own))]


def _is_written(name: str, member: Any, home: str) -> bool:
    """Whether the user wrote a member such as `__post_init__`, and no library made it for them."""
    function = inspect.unwrap(member) if callable(member) else None
    if not isinstance(function, FunctionType) or name.startswith("__annotate"):
        return False
    is_generated = function.__code__.co_qualname.startswith("__create_fn")  # By `@dataclass`.
    return not is_generated and _is_own(function.__globals__.get("__name__"), home)


def _function_parts(function: FunctionType, home: str) -> list[Any]:
    def named_by(*kinds: str) -> list[str]:
        return sorted({s.argval for s in _instructions(function.__code__) if s.opname in kinds})

    text, memos = _source(function)
    used = [function.__globals__.get(name) for name in named_by("LOAD_GLOBAL") if name not in memos]
    used += _enclosed(function)
    for name in filter(None, named_by("IMPORT_NAME")):
        with suppress(ImportError):
            used.append(importlib.import_module(name))
    attributes = named_by("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    for each in used:  # It grows, so that `package.module.helper` is followed too.
        if isinstance(each, ModuleType) and _is_own(each.__name__, home):
            members = [vars(each)[name] for name in attributes if name in vars(each)]
            used += [member for member in members if not any(member is old for old in used)]
    return [text, used, function.__defaults__, function.__kwdefaults__]


def _enclosed(function: Any) -> list[Any]:
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # The variable has no value yet.
            values.append(cell.cell_contents)
    return values


@lru_cache(4096)
def _source(function: FunctionType) -> tuple[str, set[str]]:
    """Its syntax tree as text, and the names of the tables that it fills for itself as it runs."""
    code = function.__code__
    try:
        lines = _LINES.get(code.co_filename) or inspect.findsource(code)[0]
        source = "".join(inspect.getblock(lines[code.co_firstlineno - 1 :]))
        # A method's source is indented, so it is parsed inside an `if`.
        tree = ast.parse(f"if 1:\n{source}" if source[0].isspace() else source)
    except (OSError, SyntaxError, IndexError):  # It has no source, or none that can stand alone.
        return repr([(step.opname, step.argval) for step in _instructions(code)]), set()
    filled = {ast.unparse(node.value) for node in ast.walk(tree) if _fills(node)}  # type: ignore[attr-defined]
    tables = {name: function.__globals__.get(name) for name in filled}
    return repr(_tree(tree)), {n for n, x in tables.items() if isinstance(x, dict | list) and not x}


def _fills(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.Attribute) and node.attr in ("append", "setdefault")


def _tree(node: Any) -> Any:
    """A syntax tree as lists, without docstrings, and without the empty fields of newer Pythons."""
    if isinstance(node, ast.AST):
        fields = [(name, _tree(value)) for name, value in ast.iter_fields(node)]
        return [type(node).__name__, *(field for field in fields if field[1] not in (None, []))]
    if isinstance(node, list):
        return [_tree(each) for each in node if not _is_docstring(each)]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _instructions(step.argval) if isinstance(step.argval, CodeType) else [step]
