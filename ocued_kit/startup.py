"""What the `ocued` command sets up before JAX computes: its cache, and a run across processes."""

import logging
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import jax

from ocued_kit.errors import KitError

CACHE_BYTES = 2**30
MEETING_SECONDS = 300


def use_compilation_cache() -> None:
    """Keep compiled programs for later commands, in the kit's folder unless JAX was given one."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "ocued-kit"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # Another command may be trimming the same folder, or the folder may be read-only.
        with suppress(OSError):
            trim_cache(folder, CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    # On many CPUs, XLA prints pages of false errors whenever it loads a program (openxla/xla issue
    # 44565). A GPU's messages matter, so they stay. So do those that the user has asked for.
    if not find_spec("jax_plugins") and os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "1":
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"  # For the kernels that `ocued play` starts.
        jax.config.update("jax_logging_level", "CRITICAL")
        logging.getLogger("jax").setLevel(logging.WARNING)  # Only XLA's own are to be hidden.


def trim_cache(folder: Path, limit: int) -> None:
    """Delete the programs that were used longest ago, until the rest take at most `limit` bytes.

    JAX's own limit is not used. With it, JAX stores nothing more once the folder holds a single
    program that was written without it, as by an earlier release or by a Python program.
    """
    programs = {path: path.stat() for path in folder.glob("*-cache")}
    for path in sorted(programs, key=lambda path: programs[path].st_atime, reverse=True):
        limit -= programs[path].st_size
        if limit < 0:
            path.unlink(missing_ok=True)


def join_processes(coordinator: str | None, processes: int | None, process: int | None) -> None:
    """Wait until every process of a run that spans several has started."""
    host, _, port = (coordinator or "").rpartition(":")
    if not (host and port.isdecimal()) or processes is None or process not in range(processes):
        raise KitError(
            "Give --coordinator HOST:PORT, --processes N and --process (0 to N - 1) together."
        )
    if process == 0:
        _check_can_listen(host, int(port))
    # Under Slurm and Open MPI, JAX gives each process one GPU. That is right only where processes
    # share a host. A process that has a host to itself should use all of its GPUs.
    alone = os.environ.get("SLURM_STEP_NUM_NODES") == str(processes)
    alone |= os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") == "1"
    # When JAX's own time runs out, it aborts with a C++ trace. So we wait here, and give up first.
    meeting = ThreadPoolExecutor().submit(
        jax.distributed.initialize,
        coordinator,
        processes,
        process,
        cluster_detection_method="deactivate" if alone else None,
        initialization_timeout=MEETING_SECONDS + 300,
        coordinator_bind_address=coordinator,
    )
    try:
        meeting.result(MEETING_SECONDS)
    except (TimeoutError, KeyboardInterrupt):
        print(
            f"ocued: Not all {processes} processes came to {coordinator}, so nothing was trained. "
            f"Start them all within {MEETING_SECONDS} seconds, each with its own --process.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)  # An ordinary exit would wait for JAX, which cannot be told to stop.
    except (RuntimeError, ValueError) as error:
        raise KitError(f"The processes could not meet at {coordinator}: {error}") from None


def _check_can_listen(host: str, port: int) -> None:
    """Refuse an address that is taken or is not this machine's, because JAX would crash on it."""
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), port), family=family).close()
    except (OSError, OverflowError) as error:
        raise KitError(f"Process 0 cannot listen at {host}:{port}: {error}") from None
