"""The compilation cache's limit, and how the processes of one run meet. All are on loopback."""

import os
import socket
import subprocess
import sys

import jax
import pytest
from jax._src import distributed

from ocued_kit import KitError, startup

SLURM = {"SLURM_JOB_ID": "7", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_NTASKS": "2"}
SLURM |= {"SLURM_PROCID": "1", "SLURM_LOCALID": "0", "SLURM_STEP_NUM_NODES": "2"}
MPI = {"OMPI_MCA_orte_hnp_uri": "0.0;tcp://127.0.0.1:1", "OMPI_COMM_WORLD_LOCAL_RANK": "1"}


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


@pytest.fixture
def updates(monkeypatch):
    """The changes to JAX's settings, which are recorded here and are not made."""
    updates = {}
    monkeypatch.setattr(jax.config, "update", updates.__setitem__)
    return updates


@pytest.mark.parametrize(("named", "kept"), [(False, "ad"), (True, "abcd")])
def test_the_kits_own_cache_keeps_the_programs_used_last(
    named, kept, tmp_path, monkeypatch, updates
):
    folder = tmp_path / "ocued-kit"
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(1000))
    for written, (name, used) in enumerate({"a": 40, "b": 10, "c": 20, "d": 30}.items()):
        (folder / f"{name}-cache").write_bytes(bytes(100))
        os.utime(folder / f"{name}-cache", (used, written))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(startup, "CACHE_BYTES", 250)
    given = {"jax_compilation_cache_dir": str(folder) if named else None}
    monkeypatch.setattr(type(jax.config), "values", given)
    startup.use_compilation_cache()
    assert sorted(path.name for path in folder.iterdir()) == [
        *(f"{name}-cache" for name in kept),
        "notes.txt",
    ]
    assert (given | updates)["jax_compilation_cache_dir"] == str(folder)


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        (SLURM, "all"),
        (SLURM | {"SLURM_STEP_NUM_NODES": "1", "SLURM_LOCALID": "1"}, "1"),
        (SLURM | {"JAX_LOCAL_DEVICE_IDS": "2,3"}, "2,3"),
        (MPI | {"OMPI_COMM_WORLD_LOCAL_SIZE": "1"}, "all"),
        (MPI | {"OMPI_COMM_WORLD_LOCAL_SIZE": "2"}, "1"),
    ],
)
def test_a_process_with_a_host_to_itself_keeps_all_its_gpus(
    variables, gpus, address, monkeypatch, updates
):
    def no_connection(*_, **__):
        raise RuntimeError("JAX has chosen the GPUs")

    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(distributed, "global_state", distributed.State())
    monkeypatch.setattr(distributed.config, "update", updates.__setitem__)
    monkeypatch.setattr(distributed.xla_bridge, "backends_are_initialized", lambda: False)
    monkeypatch.setattr(distributed._jax, "get_distributed_runtime_client", no_connection)
    with pytest.raises(KitError, match="has chosen the GPUs"):
        startup.join_processes(address, 2, 1)
    assert updates.get("jax_cuda_visible_devices", "all") == gpus


@pytest.mark.parametrize("process", ["0", "1"])
def test_a_missing_peer_gives_one_message_and_a_failing_exit(process, address, tmp_path):
    code = "from ocued_kit import cli, startup; startup.MEETING_SECONDS = 1; cli.main()"
    command = [sys.executable, "-c", code, "train", "quick", "--out", tmp_path / "run"]
    command += ["--coordinator", address, "--processes", "2", "--process", process]
    ended = subprocess.run(command, capture_output=True, text=True)
    # JAX warns of any proxy in the environment.
    (message,) = [line for line in ended.stderr.splitlines() if "proxy" not in line]
    assert ended.returncode == 1 and f"Not all 2 processes came to {address}" in message
    assert not (tmp_path / "run").exists()


def test_a_port_that_is_taken_or_missing_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(KitError, match=f"cannot listen at {address}.*in use"):
            startup.join_processes(address, 2, 0)
    with pytest.raises(KitError, match="Give --coordinator HOST:PORT"):
        startup.join_processes("127.0.0.1", 2, 1)
