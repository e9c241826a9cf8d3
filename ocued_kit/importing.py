"""A user's Python files: running them when asked, and finding those that a run should keep."""

import ast
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from ocued_kit.arguments import as_path
from ocued_kit.errors import KitError, about
from ocued_kit.source_hash import is_users
from ocued_kit.storage.files import read_json

CODE = "code"  # The folder in which a run keeps its copies.
IMPORTED = "imported:"  # Begins the name of a module that was run from its path.


def import_code(source: str | Path) -> None:
    """Run a Python file, or the code that a run folder keeps, so that its names are registered.

    That code can do anything that you can. Read it first, unless you trust its author.
    """
    path = as_path("--import", source).resolve()
    if not (path / CODE).is_dir():
        return _run_file(path, source)
    with about(path / "config.json"):
        names = read_json(path / "config.json").get("modules", [])
    sys.path.insert(0, str(path / CODE))
    for name in names:
        if (file := path / CODE / f"{name}.py").is_file():
            _run_file(file, Path(source, CODE, file.name))
        else:  # A part of a package, which may import from that package.
            importlib.import_module(name)


def _run_file(path: Path, shown: str | Path) -> None:
    """Run it as a module, which like a script may import the files beside it."""
    if path.suffix.lower() != ".py" or not path.is_file():
        raise KitError(f"--import {shown}: There is no Python file (.py), or run with code, there.")
    module = ModuleType(f"{IMPORTED}{path}")  # Its own name may be that of another module.
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.append(str(path.parent))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line, what = [f.lineno for f in frames if f.filename == str(path)], str(error)
        if isinstance(error, SyntaxError) and not line:
            line, what = [error.lineno or 1], error.msg
        where = f"{shown}, line {line[-1]}" if line else shown
        raise KitError(f"--import {where}: {type(error).__name__}: {what}") from None


def modules_of(entries: Iterable[Any]) -> tuple[tuple[str, ...], dict[Path, Path]]:
    """The user's modules that define `entries`, and the files of those and their imports.

    Files go by their place in `CODE`. A script or a notebook is left out: to run it would train.
    """
    names = list(dict.fromkeys(filter(_file_of, (entry.__module__ for entry in entries))))
    first, files = tuple(map(_usual_name, names)), {}
    for name in names:  # It grows.
        file, parts = Path(str(_file_of(name))), _usual_name(name).split(".")
        is_package = file.name == "__init__.py"
        files[Path(*parts, file.name) if is_package else Path(*parts[:-1], file.name)] = file
        imported = [*_imports(file, sys.modules[name].__package__), ".".join(parts[:-1])]
        names += [
            other for other in dict.fromkeys(imported) if other not in names and _file_of(other)
        ]
    return first, files


def _file_of(name: str) -> Path | None:
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    is_own = name != "__main__" and is_users(name) and file.suffix == ".py" and file.is_file()
    return file if is_own else None


def _usual_name(name: str) -> str:
    return Path(name).stem if name.startswith(IMPORTED) else name


def _imports(file: Path, package: str | None) -> Iterable[str]:
    """The names that a file's `import` statements may load as modules."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
