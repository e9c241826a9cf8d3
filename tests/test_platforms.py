"""What other platforms lack or need, as far as Linux can show it."""

import math
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import metadata, version

from helpers import ROOT
from packaging.requirements import Requirement

from ocued_kit.benchmarks import measuring, training


def test_benchmarks_give_times_and_no_memory_where_there_is_no_resource(tiny_run, monkeypatch):
    def run(command, **_):
        assert "resource" not in " ".join(command)
        shutil.copytree(tiny_run.folder, command[-1], dirs_exist_ok=True)
        return subprocess.CompletedProcess(command, 0, stdout="")

    assert 0.05 < measuring.own_peak() < 50
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr(subprocess, "run", run)
    measured = training.train("cache", "quick")
    assert measured["seconds"] > 0 and measured["steps_learned"] == tiny_run.config.steps
    assert math.isnan(measured["gigabytes"]) and math.isnan(measuring.own_peak())


def test_no_way_of_installing_allows_the_jax_that_computes_wrong_values():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    needed = [Requirement(each) for group in groups for each in group]
    allowed = [each.specifier for each in needed if each.name == "jax"]
    assert allowed and all("0.10.2" not in each and version("jax") in each for each in allowed)
    # Conda's environment gets its JAX through these requirements, and names none of its own.
    assert "jax" not in (ROOT / "environment.yml").read_text()


def test_each_cuda_extra_names_one_that_jax_has():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    for ours, theirs in {"cuda12": "cuda12", "cuda13": "cuda13"}.items():
        assert [Requirement(each).extras for each in extras[ours]] == [{theirs}]
        assert theirs in metadata("jax").get_all("Provides-Extra")
