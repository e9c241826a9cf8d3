"""Games from a table with a row for each step. Whatever it records is checked against the rules."""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen.codes import FLOOR
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.evaluation.partners import BASELINES
from ocued_kit.evaluation.population import HELD_OUT
from ocued_kit.people.game import SEATS, Game, from_line, kitchen_name, usual_player
from ocued_kit.people.games import Games
from ocued_kit.storage import csv_file

ACTIONS = ["action_0", "action_1"]
PLAYERS = ["player_0", "player_1"]
LABELS = ("kitchen", "level", "split", "pair", *PLAYERS)
KNOWN_PLAYERS = {PERSON, "policy", HELD_OUT, *BASELINES}
PARTS = ("row", "column", "facing", "holding")
CHECKED = (*(f"{part}_{seat}" for seat in SEATS for part in PARTS), "soups")
KINDS = dict.fromkeys(["game", *LABELS], str) | dict.fromkeys(["step", *ACTIONS, *CHECKED], int)


def read_csv(path: Path) -> Games:
    """Only `game`, `step`, the actions, and `kitchen` or `level` are needed."""
    table = csv_file.read(path, KINDS, (*LABELS, *CHECKED), may_lack=(*LABELS, *CHECKED))
    for column in PLAYERS:
        table[column] = table[column].map(usual_player, na_action="ignore")
    with about(path):
        if table.empty:
            raise KitError("It has no rows.")
        by_game = table.groupby("game", sort=False)
        games = tuple(_game(str(name), rows.sort_values("step")) for name, rows in by_game)
    # Such a name may be a participant's, whose seat would otherwise be left out in silence.
    if others := {player for game in games for player in game.players} - KNOWN_PLAYERS:
        print(
            f"{path}: only {PERSON!r} counts as a person, so these players do not: "
            f"{', '.join(map(repr, sorted(others)[:5]))}.",
            file=sys.stderr,
        )
    return Games(games)


def _game(name: str, rows: pd.DataFrame) -> Game:
    with about(f"Game {name}"):
        check_steps(rows["step"].tolist())
        labels = {column: _label(rows[column]) for column in LABELS}
        if not labels["level"] and not labels["kitchen"]:
            raise KitError("It needs a kitchen's name in `kitchen`, or its text in `level`.")
        column = "level" if labels["level"] else "kitchen"
        with about(column):
            # The kit's other tables have names under `level`, and a text has several rows.
            is_text = column == "level" and re.search(r"[/\n]", labels[column])
            level = from_line(labels[column]) if is_text else kitchen.load_level(labels[column])
    with about(f"Game {name}, step 0"):
        level, facing = _start(level, rows.iloc[0].dropna())
    game = Game(
        name,
        _spelled(labels["kitchen"], kitchen_name(level)),
        level,
        facing,
        rows[ACTIONS].to_numpy(float),
        tuple(labels[column] or PERSON for column in PLAYERS),
        labels["split"],
        labels["pair"],
    )
    game.check(rows[list(CHECKED)].astype(float))
    return game


def check_steps(steps: list[int]) -> None:
    """Refuse the sorted steps of a game unless they are 0, 1, 2 and so on."""
    for expected, step in enumerate(steps):
        if step != expected:
            cause = f"Step {step} comes twice" if step >= 0 else f"It has a step {step}"
            cause = f"Step {expected} is missing" if step > expected else cause
            raise KitError(f"{cause}. A game's steps count from 0, and each has one row.")


def _label(cells: pd.Series) -> str:
    """What all of a game's rows say, of those that say anything, in any letter case."""
    values = list({cell.lower(): cell for cell in cells.dropna().unique()}.values())
    if len(values) > 1:
        raise KitError(
            f"Its {cells.name} is both {values[0]!r} and {values[1]!r}. Each game needs a name of "
            f"its own, and one {cells.name}."
        )
    return values[0] if values else ""


def _spelled(label: str, usual: str) -> str:
    """The usual label in place of none, and in place of itself in another letter case."""
    return usual if label.lower() in ("", usual) else label


def _start(level: kitchen.Level, first: Any) -> tuple[kitchen.Level, tuple[int, ...]]:
    """The first row may seat the chefs elsewhere than the level does. They face up by default."""
    floor = np.argwhere(np.asarray(level.cells) == FLOOR).tolist()
    chefs, facing = [], []
    for seat, (row, column) in enumerate(np.asarray(level.chefs).tolist()):
        cell = [int(first.get(f"row_{seat}", row)), int(first.get(f"column_{seat}", column))]
        if cell not in floor or cell in chefs:
            raise KitError(
                f"row_{seat} is {cell[0]} and column_{seat} is {cell[1]}, which is not free floor. "
                "Rows and columns count from 0."
            )
        chefs.append(cell)
        facing.append(int(first.get(f"facing_{seat}", kitchen.UP)))
        if facing[-1] not in range(4):
            raise KitError(f"facing_{seat} is {facing[-1]}. Use 0 up, 1 down, 2 right or 3 left.")
    return level.replace(chefs=np.array(chefs, np.int32)), tuple(facing)
