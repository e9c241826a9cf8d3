"""Train what comes with the kit, score it, and copy it into the package.

    python scripts/ship.py FOLDER chef-dr held-out ...

Training happens in FOLDER, and goes on from whatever is there.
"""

import shutil
import sys
from pathlib import Path

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.files import write_json

PACKAGE = Path(ok.__file__).parent / "shipped"
RUNS = {"chef": ("chef", None), "chef-local": ("local", None)}
RUNS |= {f"chef-{name}": ("quick", name) for name in ("dr", "plr", "accel", "paired", "sfl")}
TESTS = {  # Levels, partner, and episodes for each level, member and seat.
    "validation": ("validation", "self", 8),
    "self-play": ("test", "self", 32),
    "held-out": ("test", "held-out", 16),
}


def copy(folder: Path, name: str) -> None:
    shutil.rmtree(PACKAGE / name, ignore_errors=True)
    left_out = shutil.ignore_patterns(".*", "checkpoints", "training")
    shutil.copytree(folder, PACKAGE / name, ignore=left_out)


def score(name: str) -> None:
    scores = {}
    for test, (levels, partner, episodes) in TESTS.items():
        means = ok.summarise(ok.evaluate(PACKAGE / name, levels, partner, episodes))["mean_return"]
        shown = means if levels == "test" else means[["mean"]]
        scores[test] = {"episodes": episodes, "return": shown.round(1).to_dict()}
    write_json(PACKAGE / name / "scores.json", scores)


def ship(folder: Path, name: str) -> None:
    if name == "held-out":
        for level in kitchen.test_levels():
            ok.make_population(folder / level, level, held_out=True)
            copy(folder / level, f"{name}/{level}")
            config = folder / level / "training/seed-0/config.json"
            shutil.copy(config, PACKAGE / name / level / "seed-0-config.json")
        return
    if name in RUNS:  # Any other is scored as it is.
        preset, curriculum = RUNS[name]
        ok.train(preset, folder, curriculum=curriculum)
        copy(folder, name)
    score(name)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        ship(Path(sys.argv[1], name), name)
