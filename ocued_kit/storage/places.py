"""The names of the files in a run's folder, and where runs lie in a folder of several."""

from pathlib import Path

from ocued_kit.errors import KitError

POLICY_FILE, POPULATION_FILE, CONFIG_FILE = "policy.safetensors", "population.json", "config.json"
POLICY_COPIES = {"init": "init.safetensors", "partner": "partner.safetensors"}
CODE = "code"  # The folder in which a run keeps its copies of a user's modules.


def run_folders(path: Path) -> list[Path]:
    """`path` if it is a run, and the runs that seeds and sweeps have put in it."""
    places = ("", "seed-*/", "*=*/", "*=*/seed-*/")
    return [file.parent for place in places for file in sorted(path.glob(place + CONFIG_FILE))]


def runs_or_arms(path: Path) -> list[Path]:
    """The same, or if it has none, the runs of an experiment's arms."""
    return run_folders(path) or [run for arm in sorted(path.glob("*/")) for run in run_folders(arm)]


def only_run(path: Path) -> Path:
    """`path`, or the run in it if it is a folder of seeds that has just one."""
    folders = run_folders(path)
    if not folders or path in folders:
        return path
    if len(folders) > 1:
        raise KitError(
            f"{path} holds {len(folders)} runs, one for each seed or setting, and one is needed "
            f"here. Name it, such as {folders[0]}."
        )
    return folders[0]
