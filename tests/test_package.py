import ast
import graphlib
import re
import subprocess
import sys
import tomllib

from helpers import ROOT

PACKAGE = ROOT / "ocued_kit"
LAYERS = ["version", "errors", "arguments", "startup", "compiler", "lazy_pandas"]
LAYERS += ["storage", "settings", "source_hash"]
LAYERS += ["importing", "registry", "envs", "models", "challenge", "learning", "runners"]
LAYERS += ["evaluation", "experiment", "study", "people", "plots", "running", "adapters", "widgets"]
LAYERS += ["serving", "benchmarks", "figures", "__init__", "cli", "__main__", "labs"]


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """The kit's modules that it imports anywhere, inside functions too."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        if isinstance(node, ast.ImportFrom):
            inside = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {name if name in MODULES else node.module for name in inside}
    return names & MODULES.keys()


def test_no_module_imports_from_a_later_layer_and_no_imports_form_a_circle():
    def rank(module):
        return LAYERS.index([*module.split("."), "__init__"][1])

    graph = {module: imports(module) for module in MODULES}
    assert [(m, other) for m in graph for other in graph[m] if rank(other) > rank(m)] == []
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_nothing_outside_the_labs_names_them():
    core = [path for path in PACKAGE.rglob("*.py") if "labs" not in path.relative_to(PACKAGE).parts]
    assert core and not [path for path in core if re.search(r"\blabs\b", path.read_text())]


def test_the_kit_never_imports_the_course():
    assert not [path for path in MODULES.values() if "ocued_course" in path.read_text()]


def test_every_folder_of_code_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {".".join(p.parent.relative_to(ROOT).parts) for p in ROOT.glob("ocued_*/**/*.py")}
    assert folders == set(listed) - {"ocued_kit.figure_data"}


def test_the_core_the_adapters_the_widgets_and_the_command_import_no_environment():
    layers = ("models", "learning", "runners", "experiment", "adapters", "widgets", "serving")
    for path in [PACKAGE / "cli.py", *(p for x in layers for p in (PACKAGE / x).rglob("*.py"))]:
        assert not re.search(r"(import.*|envs\.)(kitchen|maze)", path.read_text()), path


def test_importing_the_kit_loads_no_table_plotting_widget_or_checkpoint_library():
    code = "import sys, ocued_kit.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "ocued_kit" in loaded
    assert not loaded & {"matplotlib", "seaborn", "PIL", "ipywidgets", "anywidget", "orbax"}
    assert not loaded & {"ocued_kit.labs", "openai", "pandas"}


def test_importing_the_kit_leaves_garbage_collection_as_it_was_and_starts_no_backend():
    code = "import gc; gc.{}(); import jax, ocued_kit.cli, ocued_kit.widgets; print(gc.isenabled())"
    code += "; jax.config.update('jax_num_cpu_devices', 2)"  # A started backend would refuse.
    for before, after in [("enable", "True"), ("disable", "False")]:
        printed = subprocess.check_output([sys.executable, "-c", code.format(before)], text=True)
        assert printed.strip() == after
