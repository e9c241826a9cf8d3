"""A study's folder as a table."""

import re
from pathlib import Path

import pandas as pd

from ocued_kit.arguments import as_path
from ocued_kit.storage import migrations
from ocued_kit.storage.files import write_csv
from ocued_kit.study.design import COLUMNS, Design, Round
from ocued_kit.study.folder import Participant, participants
from ocued_kit.study.soundness import checked_study

# A dash is a minus sign unless it follows a word or a bracket, as in "Bad-1".
NUMBER = re.compile(r"(?:(?<![\w)])-)?\d{1,9}")
DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")


def load_study(folder: str | Path, csv: str | Path | None = None) -> pd.DataFrame:
    """A row for each finished round of a study but the practice, with its return and ratings.

    A question `helpful` gives the columns `helpful.label`, with the answer as the participant saw
    it, and `helpful`, with that answer's number.

    Args:
        folder: Where `ocued play --study` saved the results. The study may still be running.
        csv: Also write the table to this file, in which a spreadsheet runs no comment as a formula.
    """
    path = as_path("folder", folder)
    design = checked_study(path).design
    rows = [
        _row(participant, round, design)
        for participant in participants(path)
        for round in participant.entry.rounds
        if round.number and participant.is_finished(round)
    ]
    labels = pd.CategoricalDtype(design.scale, ordered=True)
    answers: dict[str, object] = {}
    for name in design.questions:
        answers |= {name: "Int64" if _numbers(design.scale) else labels, f"{name}.label": labels}
    answers |= {"comment": "string"} if design.comment else {}
    times = dict.fromkeys(["seconds", "seconds.paused", "seconds.stalled", "pace"], float)
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *answers]).astype(times | answers)
    frame["started"] = pd.to_datetime(frame["started"], utc=True)
    if csv is not None:
        write_csv(as_path("csv", csv), frame)
    return frame


def _row(participant: Participant, played: Round, design: Design) -> dict[str, object]:
    notes, game = participant.notes(played), participant.game_file(played)
    row: dict[str, object] = {
        "participant": participant.entry.code,
        "arrival": participant.entry.arrival,
        "round": played.number,
        "kitchen": played.kitchen,
        "partner": played.partner,
        "return": notes.score,
        "attempts": notes.attempts,
        "started": notes.started,
        "seconds": notes.seconds,
        "seconds.paused": notes.paused,
        "seconds.stalled": notes.stalled,
        "game": f"{game.parent.name}/{game.stem}",
        "comment": notes.comment,
    }
    if notes.seconds and notes.paused is not None and notes.seconds > notes.paused:
        # The clock starts at the first step, so it times one step fewer than the round has.
        row["pace"] = round((design.steps - 1) / (notes.seconds - notes.paused), 2)
    for name, rating in (notes.ratings or {}).items():
        label = migrations.study_rating(rating, design.scale)
        row |= {name: _numbers(design.scale).get(label, label), f"{name}.label": label}
    return row


def _numbers(scale: list[str]) -> dict[str, int]:
    """The number of each label: the one written in it, or else its place from 1.

    The result is empty if neither is safe, as for `[0, 5, "Many"]`.
    """
    written = {label: [*map(int, NUMBER.findall(label.translate(DASHES)))] for label in scale}
    own = {label: found[0] for label, found in written.items() if len(found) == 1}
    numbers = [*own.values()]
    if len(set(numbers)) == len(scale) and sorted(numbers) in (numbers, numbers[::-1]):
        return own
    places = {label: place for place, label in enumerate(scale, 1)}
    return places if all(written[label] in ([], [places[label]]) for label in scale) else {}
