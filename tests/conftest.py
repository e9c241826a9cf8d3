import os
import runpy
import sys
from pathlib import Path

import jax
import matplotlib
import pytest
from quick import Quick

STARTUP = Path(__file__).parent / "startup"
XLA_FLAGS = [
    "cpu_use_fusion_emitters=false",  # The older code generator compiles three times as fast.
    "cpu_parallel_codegen_split_count=1",  # The workers leave no core to split that work over.
    "backend_optimization_level=1",  # For `optimised`: as fast to run, twice as fast to compile.
]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the tests that prove to be slow.")


def pytest_configure(config):
    matplotlib.use("Agg")
    compile_quickly(config)
    if config.getoption("quick"):
        config.pluginmanager.register(Quick())


def compile_quickly(config):
    """Most of the suite's time goes into tracing and compiling.

    Workers, subprocesses and notebook kernels inherit these settings, and share one cache.
    """
    runpy.run_path(str(STARTUP / "sitecustomize.py"))
    paths = [str(STARTUP), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    # An unknown flag would abort the process, so they are set only on a version known to have them.
    if jax.__version__.startswith("0.10."):
        os.environ.setdefault("XLA_FLAGS", " ".join(f"--xla_{flag}" for flag in XLA_FLAGS))

    os.environ.setdefault("PJRT_NPROC", "1")  # XLA's threads would only wait for one another.

    if not (cache := os.environ.get("JAX_COMPILATION_CACHE_DIR")):
        cache = str(config.cache.mkdir("compiled"))  # `pytest --cache-clear` empties it.
    for name, value in [
        ("jax_compilation_cache_dir", cache),
        ("jax_persistent_cache_min_compile_time_secs", 0),
        ("jax_disable_most_optimizations", True),
    ]:
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


@pytest.fixture(scope="session", autouse=True)
def shared_programs():
    from sharing import share_programs

    share_programs()


@pytest.fixture
def optimised():
    """Compile code that runs quickly, for a test that plays many games."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        reason = "The recorded episodes and real layouts in ../shared/data are absent."
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run. Copy its folder before changing it."""
    from helpers import train  # It starts JAX, which must come after the flags above are set.

    return train(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def own_names(monkeypatch):
    """What a test registers or puts on the path is forgotten after it."""
    from ocued_kit import CURRICULA, LEARNERS, NETWORKS, SCORES

    for registry in (CURRICULA, LEARNERS, NETWORKS, SCORES):
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    monkeypatch.setattr("sys.path", list(sys.path))
