"""Games from a table with a row for each step. Whatever it records is checked against the rules."""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

import ocued_kit.lazy_pandas as pd
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen.codes import FLOOR
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.evaluation.partners import BASELINES
from ocued_kit.evaluation.population import HELD_OUT
from ocued_kit.people.games import SEATS, Games, RecordedGame, from_line, kitchen_name, usual_player
from ocued_kit.storage import csv_file

ACTIONS = ["action_0", "action_1"]
PLAYERS = ["player_0", "player_1"]
LABELS = ("kitchen", "level", "split", "pair", *PLAYERS)
KNOWN_PLAYERS = {PERSON, "policy", HELD_OUT, *BASELINES}
PARTS = ("row", "column", "facing", "holding")
CHECKED = [*(f"{part}_{seat}" for seat in SEATS for part in PARTS), "soups"]
KINDS = dict.fromkeys(["game", *LABELS], str) | dict.fromkeys(["step", *ACTIONS, *CHECKED], int)


def read_csv(path: Path) -> Games:
    """The games in a CSV file. It needs `game`, `step`, the actions, and `kitchen` or `level`."""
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
        names = ", ".join(map(repr, sorted(others)[:5]))
        note = f"only {PERSON!r} counts as a person, so these players do not: {names}."
        print(f"{path}: {note}", file=sys.stderr)
    return Games(games)


def from_steps(
    name: str, level: kitchen.Level, steps: "pd.DataFrame", advice: str = "", **labels: Any
) -> RecordedGame:
    """The game in a table like `RecordedGame.steps`, in which only the actions must be filled in.

    The first cell that differs from what the rules give is refused, with `advice`.
    """
    with about(f"Game {name}, step 0"):
        level, facing = _start(level, steps.iloc[0].dropna())
    usual, label = kitchen_name(level), labels.pop("kitchen", "")
    label = usual if label.lower() in ("", usual) else label
    game = RecordedGame(name, label, level, facing, steps[ACTIONS].to_numpy(float), **labels)
    recorded, true = steps[CHECKED].to_numpy(float), game.steps()[CHECKED].to_numpy()
    for step, column in np.argwhere((recorded != true) & ~np.isnan(recorded)):
        raise KitError(
            f"Game {name}, step {step}: {CHECKED[column]} is {recorded[step, column]:g}, but by "
            f"the rules the actions so far give {true[step, column]}. {advice}".strip()
        )
    return game


def check_steps(steps: list[int]) -> None:
    """Refuse the sorted steps of a game unless they are 0, 1, 2 and so on."""
    for expected, step in enumerate(steps):
        if step != expected:
            cause = f"Step {step} comes twice" if step >= 0 else f"It has a step {step}"
            cause = f"Step {expected} is missing" if step > expected else cause
            raise KitError(f"{cause}. A game's steps count from 0, and each has one row.")


def _game(name: str, rows: "pd.DataFrame") -> RecordedGame:
    with about(f"Game {name}"):
        check_steps(rows["step"].tolist())
        labels: dict[str, Any] = {column: _label(rows[column]) for column in LABELS}
        if not (text := labels.pop("level")) and not labels["kitchen"]:
            raise KitError("It needs a kitchen's name in `kitchen`, or its text in `level`.")
        with about("level" if text else "kitchen"):
            # The kit's other tables have names under `level`, and a text has several rows.
            is_text = re.search(r"[/\n]", text)
            level = from_line(text) if is_text else kitchen.load_level(text or labels["kitchen"])
    players = tuple(labels.pop(column) or PERSON for column in PLAYERS)
    return from_steps(name, level, rows, players=players, **labels)


def _label(cells: "pd.Series") -> str:
    """The one value in a game's column of labels. Letter case and empty cells do not count."""
    values = list({cell.lower(): cell for cell in cells.dropna().unique()}.values())
    if len(values) > 1:
        raise KitError(
            f"Its {cells.name} is both {values[0]!r} and {values[1]!r}. Each game needs a name of "
            f"its own, and one {cells.name}."
        )
    return values[0] if values else ""


def _start(level: kitchen.Level, first: Any) -> tuple[kitchen.Level, tuple[int, ...]]:
    """The level with the chefs where the `first` row has them, and their facings, by default up."""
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
