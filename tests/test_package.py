import ast
import re
import subprocess
import sys
import tomllib

from helpers import ROOT

PACKAGE = ROOT / "ocued_kit"
LAYERS = ["version", "errors", "arguments", "startup", "storage", "settings", "source_hash"]
LAYERS += ["registry", "importing", "envs", "models", "challenge", "learning", "runners"]
LAYERS += ["evaluation", "experiment", "people", "plots", "running", "adapters", "widgets", "study"]
LAYERS += ["benchmarks", "figures", "__init__", "cli", "__main__", "labs"]


def imported_layers(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [f"{start}{alias.name}.".split(".") for alias in node.names]
    return {
        name[1] if name[1] in LAYERS else "__init__" for name in names if name[0] == "ocued_kit"
    }


def test_every_module_has_a_layer_and_imports_from_no_later_one():
    for path in PACKAGE.rglob("*.py"):
        rank = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        assert imported_layers(path) <= set(LAYERS[: rank + 1]), path


def test_nothing_outside_the_labs_names_them():
    core = [path for path in PACKAGE.rglob("*.py") if "labs" not in path.relative_to(PACKAGE).parts]
    assert core and not [path for path in core if re.search(r"\blabs\b", path.read_text())]


def test_every_folder_of_code_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("*.py")}
    assert folders == set(listed) - {"ocued_kit.figure_data"}


def test_the_learner_and_the_curricula_name_no_environment():
    for layer in ("models", "learning", "runners"):
        for path in (PACKAGE / layer).rglob("*.py"):
            assert not re.search(r"(import.*|envs\.)(kitchen|maze)", path.read_text()), path


def test_importing_the_kit_loads_no_plotting_widget_or_checkpoint_library():
    code = "import sys, ocued_kit; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "ocued_kit" in loaded
    assert not loaded & {"matplotlib", "seaborn", "PIL", "ipywidgets", "anywidget", "orbax"}
    assert not loaded & {"ocued_kit.labs", "openai"}
