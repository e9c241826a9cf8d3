"""A user's Python files: running them when asked, and finding those that a run should keep."""

import ast
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from ocued_kit.arguments import as_path
from ocued_kit.errors import KitError, about
from ocued_kit.source_hash import is_users
from ocued_kit.storage.files import read_json
from ocued_kit.storage.places import CODE, CONFIG_FILE, runs_or_arms

IMPORTED = "imported:"  # Begins the name of a module that was run from its path.


def import_code(source: str | Path) -> None:
    """Run a Python file, or the code that a run or an experiment keeps, to register its names.

    That code can do anything that you can. Read it first, unless you trust its author.
    """
    path, done = as_path("--import", source).resolve(), set[str]()
    if not (copies := [run / CODE for run in runs_or_arms(path) if (run / CODE).is_dir()]):
        return _run_file(path, source)
    for copy in copies:
        with about(record := copy.with_name(CONFIG_FILE)):
            names = [name for name in read_json(record).get("modules", []) if name not in done]
        done.update(names)  # Seeds and arms share their modules.
        for name in names:
            sys.path.insert(0, str(copy))
            if (file := copy / f"{name}.py").is_file():
                _run_file(file, file)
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


def files_of(module: str) -> dict[Path, bytes]:
    """A user's module, and then the user's that it imports, each by its place in `CODE`.

    A script or a notebook is left out, because to run it would train.
    """
    names, files = [module] if _file_of(module) else [], {}
    for name in names:  # It grows.
        file = Path(str(_file_of(name)))
        parts = [file.stem] if name.startswith(IMPORTED) else name.split(".")
        folders = parts if file.name == "__init__.py" else parts[:-1]
        files[Path(*folders, file.name)] = file.read_bytes()
        imported = [*_imports(file, sys.modules[name].__package__), ".".join(parts[:-1])]
        names += [new for new in dict.fromkeys(imported) if new not in names and _file_of(new)]
    return files


def module_at(place: Path) -> str:
    """The name of the module that is kept at this place in `CODE`."""
    return ".".join(place.with_suffix("").parts).removesuffix(".__init__")


def _file_of(name: str) -> Path | None:
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    is_own = name != "__main__" and is_users(name) and file.suffix == ".py" and file.is_file()
    return file if is_own else None


def _imports(file: Path, package: str | None) -> Iterable[str]:
    """The names that a file's `import` statements may load as modules."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # It is being edited.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
