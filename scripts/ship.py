"""Train what comes with the kit, score it, and copy it into the package.

    python scripts/ship.py FOLDER chef-dr held-out ...

Training happens in FOLDER, and goes on from whatever is there. `people` is not trained: it is
converted from `steps.csv` and `LICENSE` in FOLDER/people. `table` renews figures/data/shipped.csv.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.figures import tables
from ocued_kit.people.loading import GAMES_FILE
from ocued_kit.storage.files import write_json
from ocued_kit.storage.places import POLICY_FILE

PACKAGE = Path(ok.__file__).parent / "shipped"
CURRICULA = ("dr", "plr", "accel", "paired", "sfl")
RUNS = {"chef-detour": ("chef", {}), "chef-local": ("local", {})}
RUNS |= {f"chef-{name}": ("quick", {"curriculum": name}) for name in CURRICULA}
RUNS["chef-paired"][1]["env.generator"] = "paper"  # As in the study.
RUNS["example"] = "quick", {"curriculum": "accel", "env.generator": "paper"}
RUNS["challenge"] = "challenge", {"seed": 2}
# Of five seeds, this one solved most of the validation mazes. On another processor, choose again.
RUNS["walker"] = "maze", {"curriculum": "accel", "env.walls": 25, "seed": 3}
RECIPES = ("chef", "challenge-partners")  # Each has a file in experiments/.
CLONES = {"human-clone": "train", "human-proxy": "test"}  # The half of the games that each learns.
TESTS = {  # Levels, partner, and episodes for each level, member and seat.
    "validation": ("validation", "self", 8),
    "self-play": ("test", "self", 32),
    "held-out": ("test", "held-out", 16),
}
IN_THE_TABLE = ["chef", "chef-detour", "chef-local", "scripted"]
PARTNERS = {"self": 32, "held-out": 16, "stay": 32, "human-proxy": 50}  # Episodes in each seat.
CREDIT = (
    "Games between people, recorded by Carroll, Shah, Ho, Griffiths, Seshia, Abbeel and Dragan "
    '("On the Utility of Learning about Humans for Human-AI Coordination", NeurIPS 2019), and '
    "converted from the data in the source release of overcooked-ai 1.1.0."
)


def copy(folder: Path, name: str) -> None:
    shutil.rmtree(PACKAGE / name, ignore_errors=True)
    left_out = shutil.ignore_patterns(".*", "checkpoints", "training")
    shutil.copytree(folder, PACKAGE / name, ignore=left_out)


def score(name: str) -> None:
    scores = {}
    for test, (levels, partner, episodes) in TESTS.items():
        if partner != "self" and (name in CLONES or ok.load_policy(PACKAGE / name).env.agents == 1):
            continue
        table = ok.summarise(ok.evaluate(PACKAGE / name, levels, partner, episodes))
        shown = (table if levels == "test" else table.tail(1)).round(2)
        scores[test] = {"episodes": episodes, "return": shown["mean_return"].to_dict()}
        scores[test]["solved"] = shown["solved_rate"].to_dict()
    write_json(PACKAGE / name / "scores.json", scores)


def ship_games(folder: Path) -> None:
    credit = f"{CREDIT}\n\n{(folder / 'LICENSE').read_text()}"
    replace(ok.load_games(folder / "steps.csv"), credit=credit).save(
        PACKAGE / "people" / GAMES_FILE
    )
    (PACKAGE / "people/LICENSE").write_text(credit)


def write_table() -> None:
    played = pd.concat(ok.cross_play(IN_THE_TABLE, "test", *each) for each in PARTNERS.items())
    means = played.groupby(["policy", "partner", "level"], sort=False)[["return", "solved"]].mean()
    means.round(3).to_csv(tables.OWN / "shipped.csv")


def ship(folder: Path, name: str) -> None:
    if name == "people":
        return ship_games(folder)
    if name == "table":
        return write_table()
    if name == "held-out":
        for level in kitchen.test_levels():
            ok.make_population(folder / level, level, held_out=True)
            copy(folder / level, f"{name}/{level}")
            config = folder / level / "training/seed-0/config.json"
            shutil.copy(config, PACKAGE / name / level / "seed-0-config.json")
        return
    if name in CLONES:
        games = ok.load_games("people").select(split=CLONES[name])
        policy = ok.clone(games, practice=120, held_out=CLONES[name] == "test")
        policy.save(PACKAGE / name / POLICY_FILE)
    if name in RECIPES:  # Of its seeds, the middle one on validation is shipped.
        ok.run_experiment(Path(__file__).parents[1] / f"experiments/{name}.toml", folder)
        returns = pd.read_csv(folder / "returns.csv").groupby("run")["return"].mean()
        copy(folder / name / f"seed-{returns.sort_values().index[len(returns) // 2]}", name)
    if name in RUNS:  # Any other is scored as it is.
        preset, settings = RUNS[name]
        ok.train(preset, folder, settings=settings)
        copy(folder, name)
    score(name)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        ship(Path(sys.argv[1], name), name)
