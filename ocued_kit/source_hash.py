"""A hash of a user's own code, which changes with what the code does.

It rests on the syntax tree, so comments, docstrings, layout and Python's version change nothing.
"""

import ast
import dataclasses
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import jax
import numpy as np
from pydantic import BaseModel

from ocued_kit.settings import declared_by

PLAIN = (bool, int, float, complex, str, bytes, type(None))
NOT_CODE = ("_abc_impl", "model_config")  # Libraries put these into every class.


def source_hash(entry: Any) -> str:
    """Covers `entry`, and the settings, helpers and values of the user's own that it names."""
    text = "\n".join(_describe([entry, *declared_by(entry).values()], entry.__module__, {}))
    return "ast-" + hashlib.sha256(text.encode()).hexdigest()[:16]


def is_users(module: str | None) -> bool:
    """Whether a module is a user's notebook or file, and not Python's or an installed library's."""
    package = str(module).partition(".")[0]
    if package in ("None", "ocued_kit", *sys.stdlib_module_names):
        return False
    found = sys.modules.get(str(module)) or sys.modules.get(package)
    file = Path(getattr(found, "__file__", None) or "")
    return package == "__main__" or not {"site-packages", "dist-packages"} & {*file.parts}


def _describe(thing: Any, home: str, seen: dict[int, Any]) -> Iterator[str]:
    if isinstance(thing, PLAIN):
        yield repr(thing)
    elif isinstance(thing, np.ndarray | np.generic | jax.Array):
        is_key = jax.dtypes.issubdtype(thing.dtype, jax.dtypes.prng_key)
        yield repr((jax.random.key_data(jax.numpy.asarray(thing)) if is_key else thing).tolist())
    elif id(thing) not in seen:
        seen[id(thing)] = thing  # Holding it keeps its id from being used again.
        for part in _parts(thing, home):
            yield from _describe(part, home, seen)


def _parts(thing: Any, home: str) -> list[Any]:
    """What `thing` is made of. A library's code counts by its name alone, unless it is `home`."""

    def is_own(module: str | None) -> bool:
        return module == home or is_users(module)

    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType) and is_own(thing.__globals__.get("__name__")):
        return _function_parts(thing)
    if inspect.isclass(thing):
        return _class_parts(thing) if is_own(thing.__module__) else [thing.__name__]
    if isinstance(thing, ModuleType):
        return []  # `_function_parts` takes from a module what the code uses.
    if (
        is_own(type(thing).__module__)
        or isinstance(thing, BaseModel)
        or dataclasses.is_dataclass(thing)
    ):
        return [type(thing), getattr(thing, "__dict__", None)]
    # The function inside a decorator, a method, a property or a cached property.
    inside = [getattr(thing, name, None) for name in ("__wrapped__", "__func__", "fget", "func")]
    return [each for each in inside if callable(each)] or [getattr(thing, "__name__", None)]


def _class_parts(kind: type) -> list[Any]:
    """Member by member, because `inspect` cannot find the source of a notebook's class."""
    members = {}
    for name, member in vars(kind).items():
        is_inherited = any(vars(base).get(name, kind) is member for base in kind.__mro__[1:])
        is_special = name.startswith("__") and not _is_written(name, member)
        if not (is_inherited or is_special or name in NOT_CODE):
            members[name] = member
    fields = vars(kind).get("__dataclass_fields__", {})
    own = [fields[name] for name in inspect.get_annotations(kind) if name in fields]
    return [
        kind.__bases__,
        members,
        [f.default_factory for f in own if callable(f.default_factory)],
    ]


def _is_written(name: str, member: Any) -> bool:
    """Whether the user wrote a member such as `__post_init__`, and no library made it for them."""
    code = getattr(inspect.unwrap(member), "__code__", None) if callable(member) else None
    if code is None or name.startswith("__annotate") or code.co_qualname.startswith("__create_fn"):
        return False
    return is_users(inspect.unwrap(member).__globals__.get("__name__")) or name == "__call__"


def _function_parts(function: FunctionType) -> list[Any]:
    steps = list(_instructions(function.__code__))
    names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
    attributes = sorted({s.argval for s in steps if s.opname in ("LOAD_ATTR", "LOAD_METHOD")})
    used = [function.__globals__.get(name) for name in names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    for each in used:  # It grows, so that `package.module.helper` is followed too.
        if isinstance(each, ModuleType) and is_users(each.__name__):
            members = [vars(each)[name] for name in attributes if name in vars(each)]
            used += [member for member in members if not any(member is old for old in used)]
    return [_text(function), used, function.__defaults__, function.__kwdefaults__]


@lru_cache(1024)  # Its file may be edited while it runs.
def _text(function: FunctionType) -> str:
    try:
        source = inspect.getsource(function.__code__)
        # A method's source is indented, so it is parsed inside an `if`.
        return repr(_tree(ast.parse(f"if 1:\n{source}" if source[0].isspace() else source)))
    except (OSError, SyntaxError):  # No source was kept, or that of a lambda cannot stand alone.
        return repr([(step.opname, step.argval) for step in _instructions(function.__code__)])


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
