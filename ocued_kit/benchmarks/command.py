"""The command `ocued bench`."""

import json
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import jax
from typer import Exit, Option

import ocued_kit.lazy_pandas as pd
from ocued_kit.benchmarks import peers
from ocued_kit.benchmarks.buffer import buffer_times
from ocued_kit.benchmarks.gpu_check import gpu_check, machine
from ocued_kit.benchmarks.measuring import PEERS, describe_machine
from ocued_kit.benchmarks.steps import kitchen_rates, maze_rates
from ocued_kit.benchmarks.training import ten_times_the_work, training_times
from ocued_kit.benchmarks.update import update_rate
from ocued_kit.errors import KitError
from ocued_kit.experiment import reports

SCRIPT = partial(Option, metavar="SCRIPT", exists=True, dir_okay=False, resolve_path=True)


def bench(
    envs: Annotated[
        list[int] | None, Option(metavar="N", help="Envs stepped at once. Repeatable.")
    ] = None,
    maze: Annotated[bool, Option("--maze", help="Maze steps, beside jaxued.")] = False,
    buffer: Annotated[bool, Option("--buffer", help="The level buffer, beside jaxued.")] = False,
    update: Annotated[bool, Option("--update", help="An update at the paper's settings.")] = False,
    training: Annotated[bool, Option("--training", help="The presets quick and local.")] = False,
    scaling: Annotated[bool, Option("--scaling", help="Ten times the work.")] = False,
    everything: Annotated[bool, Option("--all", help="All of these, in some minutes.")] = False,
    ippo: Annotated[Path | None, SCRIPT(help="Time to a return, beside JaxMARL's IPPO.")] = None,
    plr: Annotated[Path | None, SCRIPT(help="Robust PLR, beside jaxued's maze_plr.py.")] = None,
    check: Annotated[bool, Option("--gpu-check", help="Test this device, in 2 minutes.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure kitchen steps a second beside JaxMARL, or what the options name."""
    jax.config.update("jax_enable_compilation_cache", False)  # Compiling is timed too.
    counts = envs or ([32, 256, 4096] if everything else [256])
    # Each part is None or False unless it is asked for. The update is first, for its peak memory.
    parts: dict[str, Any] = {
        "update": (update or everything) and update_rate,
        "kitchen": everything and partial(kitchen_rates, counts),
        "maze": (maze or everything) and partial(maze_rates, counts),
        "buffer": (buffer or everything) and buffer_times,
        "training": (training or everything) and training_times,
        "scaling": (scaling or everything) and ten_times_the_work,
        "ippo": ippo and partial(peers.time_to_goal, ippo),
        "plr": plr and partial(peers.plr_rates, plr),
    }
    parts, rows = {name: measure for name, measure in parts.items() if measure}, []
    if check and (parts or envs):
        raise KitError("--gpu-check runs alone. Its only option is --json.")
    if check:
        raise Exit(0 if _passes_check(as_json) else 1)
    if not as_json:
        print(describe_machine())
    for name, measure in (parts or {"kitchen": partial(kitchen_rates, counts)}).items():
        table = measure()
        rows += reports.records(table.assign(benchmark=name))
        if not as_json:
            print(f"\n{name}\n{_text(table)}", flush=True)
    if as_json:
        print(json.dumps(rows, indent=2))
    if missing := [peer for peer in PEERS if not find_spec(peer)]:
        print(f"To measure the peers too: pip install {' '.join(missing)} six", file=sys.stderr)


def _passes_check(as_json: bool) -> bool:
    facts = machine()
    if not as_json:  # First, so that it is there even if the device then stops the process.
        print(*(f"{name:10} {fact}" for name, fact in facts.items()), sep="\n", flush=True)
    table, faults = gpu_check()
    if as_json:
        report = {"machine": facts, "training": reports.records(table), "faults": faults}
        print(json.dumps(report | {"passed": not faults}, indent=2))
    else:
        good = "PASSED. The recorded games replay exactly, and every curriculum learns."
        print(f"\n{_text(table)}\n", *faults, "FAILED." if faults else good, sep="\n")
        if jax.default_backend() == "cpu":
            print("This was a CPU: JAX found no GPU.")
    return not faults


def _text(table: "pd.DataFrame") -> str:
    shares = {name: "{:.1%}".format for name in table if name.startswith("share")}
    return reports.plain(table, shares, lambda x: f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}")
