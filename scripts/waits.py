"""Time what a user waits for: each call of waits.toml in a new process, and then the same again.

Seconds are by the clock. CPU seconds count all threads, and depend less on other programs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
CALLS = tomllib.loads((ROOT / "scripts" / "waits.toml").read_text(encoding="utf-8"))
USUAL = """
import jax, ocued_kit as ok
from ocued_kit.envs import kitchen
MINE = kitchen.Level.from_text("WWPWWW\\nOA  AX\\nW    W\\nWWBWWW")
ocued = lambda *words: subprocess.run([sys.executable, "-m", "ocued_kit", *words], check=True)
"""
TIMED = """
import json, os, subprocess, sys, time
{before}
events, row = [], dict()
jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
for seed, which in enumerate(["first", "again"]):
    events.clear()
    began, used = time.perf_counter(), sum(os.times()[:4])
    {call}
    row[which], row[which + "_cpu"] = time.perf_counter() - began, sum(os.times()[:4]) - used
    row[which + "_programs"] = sum(event.endswith("backend_compile_duration") for event in events)
print(json.dumps(row))
"""


def measure(kit: Path, call: str, before: str = "") -> dict[str, float]:
    """The seconds and the compiled programs of both calls, with the package in the folder `kit`."""
    code = TIMED.format(before=before if before.startswith("import") else USUAL + before, call=call)
    with tempfile.TemporaryDirectory() as folder:
        own = {"PYTHONPATH": str(kit), "XDG_CACHE_HOME": folder}
        command = [sys.executable, "-c", code]
        ended = subprocess.run(
            command, cwd=folder, env=os.environ | own, capture_output=True, text=True
        )
    if ended.returncode and kit == ROOT:
        sys.exit(f"{call} failed:\n{ended.stderr}")
    # Another version may lack the feature. Its row is then NaN.
    return {} if ended.returncode else json.loads(ended.stdout.splitlines()[-1])


def main() -> None:
    """Print a row for each call as it ends, and with `--against` the other version's below it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="only calls whose names begin so")
    parser.add_argument("--against", type=Path, help="a folder with another version of ocued_kit")
    parser.add_argument("--repeats", type=int, default=1, help="report the median of so many")
    options = parser.parse_args()
    if not (names := [name for name in CALLS if name.startswith(tuple(options.words))]):
        parser.error(f"The calls are {', '.join(CALLS)}.")
    if options.against and not (options.against / "ocued_kit").is_dir():
        parser.error(f"{options.against} holds no folder ocued_kit.")
    kits = [ROOT, *([options.against.resolve()] if options.against else [])]
    for name in names:
        # The versions take turns, so that noise hits them alike.
        rows = [measure(kit, **CALLS[name]) for _ in range(options.repeats) for kit in kits]
        table = pd.DataFrame(rows).groupby(lambda row: row % len(kits)).median()
        if name == names[0]:
            print(" " * 25, *(f"{column:>14}" for column in table))
        for label, row in zip([name, "  the other version"], table.to_numpy(), strict=False):
            print(f"{label:25}", *(f"{value:14.3g}" for value in row), flush=True)


if __name__ == "__main__":
    main()
