"""`load_games`: the shipped games, saved episodes, a folder of them, a table or a trajectory."""

import codecs
import json
import re
import sys
from pathlib import Path
from typing import Any

import safetensors

from ocued_kit.arguments import as_path
from ocued_kit.envs import kitchen
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import EPISODE_FORMAT
from ocued_kit.evaluation.population import HELD_OUT
from ocued_kit.models.policy import SHIPPED_GAMES
from ocued_kit.people.from_overcooked import read_overcooked
from ocued_kit.people.from_table import from_steps, read_csv
from ocued_kit.people.games import GAMES_KIND, Games, RecordedGame, read_games, step_rows
from ocued_kit.storage import tensor_file
from ocued_kit.storage.files import PARTIAL
from ocued_kit.study.folder import STUDY_FILE, participants
from ocued_kit.study.results import checked_study

PEOPLE, GAMES_FILE = SHIPPED_GAMES.name, "games.safetensors"
NOT_TEXT = {
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".numbers"], "This is a workbook. Save it as CSV."),
    **dict.fromkeys([".gz", ".zip"], "The file is compressed. Unpack it first."),
}
STEP_ARRAYS = ("states/position", "states/facing", "states/holding", "actions", "rewards")


def load_games(source: str | Path | Games) -> Games:
    """The 76 games of Carroll et al. (2019) for `"people"`, or a user's own.

    Those are a game saved by `Play`, a folder with such games at any depth, a CSV file, a file that
    `Games.save` wrote, or the CSV or JSON of overcooked-demo or overcooked_ai. A file that breaks
    the rules is refused at that game and step.
    """
    if isinstance(source, Games):
        return source
    path = as_path("The games", source)
    if isinstance(source, str) and source.lower() == PEOPLE:
        if not path.is_file() and not _episode_files(path):
            return read_games(SHIPPED_GAMES / GAMES_FILE)
        print(f"{source} is your own games of that name, not the kit's.", file=sys.stderr)
    if path.is_dir():
        for study in (file.parent for file in path.rglob(STUDY_FILE)):
            if participants(study):
                checked_study(study)
        if not (files := _episode_files(path)):
            raise KitError(
                f"{path} holds no saved game. To read CSV, JSON or a set of games, name the file."
            )
        return Games(tuple(_read_episode(file, file.relative_to(path)) for file in files))
    with about(path):
        if not path.is_file():
            raise KitError(f"There is no such file or folder. The kit's games are {PEOPLE!r}.")
        tensor_file.refuse_pickle(path)
    if (kind := _kind(path)) is None:
        return _read_text_file(path)
    if kind == GAMES_KIND:
        return read_games(path)
    return Games((_read_episode(path, Path(path.name)),))


def _read_text_file(path: Path) -> Games:
    """The games in a CSV or JSON file. The start of the file decides which reader is used."""
    with path.open("rb") as file:
        start = file.read(10_000).lower()
    if b"\0" in start and (advice := NOT_TEXT.get(path.suffix.lower())):
        raise KitError(f"{path}: {advice}")
    is_json = bool(re.match(rb"[\s\[]*\{", start.removeprefix(codecs.BOM_UTF8)))
    is_trials = b"joint_action" in start and not re.search(rb"action[ _-]0", start)
    return read_overcooked(path, is_json) if is_json or is_trials else read_csv(path)


def _episode_files(folder: Path) -> list[Path]:
    """The saved games, without hidden files (other programs' copies) and unfinished ones."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(folder).parts)
        if file.is_file() and file.suffix != PARTIAL and _kind(file) == "episode"
    ]


def _kind(path: Path) -> str | None:
    """The kind that a file's header states. Its name cannot tell, as `Play` saves under any name.

    A damaged safetensors file counts as an episode, so that it is refused and not skipped.
    """
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return json.loads((file.metadata() or {}).get("ocued_kit", "{}")).get("kind", "")
    except (safetensors.SafetensorError, OSError, json.JSONDecodeError):
        return "episode" if path.suffix.lower() == ".safetensors" else None


def _read_episode(path: Path, name: Path) -> RecordedGame:
    """The game in an episode file. No policy is loaded, so a user's own code is not needed."""
    with about(path):
        header, arrays = tensor_file.load(path, "episode", EPISODE_FORMAT)
        if (env := header["env"]["name"]) != "kitchen":
            raise KitError(f"Games are played in the kitchen, and this episode is of the {env}.")
        label = name.as_posix().removesuffix(".safetensors")
        level = kitchen.Level.from_text(header["level"])
        steps = step_rows(*(arrays[part] for part in STEP_ARRAYS))
        return from_steps(label, level, steps, players=tuple(map(_player, header["players"])))


def _player(who: str | dict[str, Any]) -> str:
    """The name of an episode's player. A policy is stored as its card, which has no name."""
    if isinstance(who, str):
        return who
    return HELD_OUT if who.get("held_out") else "policy"
