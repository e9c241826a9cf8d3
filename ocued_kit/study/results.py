"""A study's folder as a table."""

from pathlib import Path

import pandas as pd

from ocued_kit.arguments import as_path
from ocued_kit.storage.files import write_csv
from ocued_kit.study.design import COLUMNS, Round
from ocued_kit.study.folder import Participant, participants, stored_study


def load_study(folder: str | Path, csv: str | Path | None = None) -> pd.DataFrame:
    """A row for each finished round of a study but the practice, with its return and ratings.

    Args:
        folder: Where `ocued play --study` saved the results. The study may still be running.
        csv: Also write the table to this file, in which a spreadsheet runs no comment as a formula.
    """
    path = as_path("folder", folder)
    design = stored_study(path).design
    rows = [
        _row(participant, round)
        for participant in participants(path)
        for round in participant.entry.rounds
        if round.number and participant.is_finished(round)
    ]
    answers = dict.fromkeys(design.questions, "Int64")
    answers |= {"comment": "string"} if design.comment else {}
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *answers]).astype(answers)
    frame["started"] = pd.to_datetime(frame["started"], utc=True)
    if csv is not None:
        write_csv(as_path("csv", csv), frame)
    return frame


def _row(participant: Participant, round: Round) -> dict[str, object]:
    notes, game = participant.notes(round), participant.game_file(round)
    return {
        "participant": participant.entry.code,
        "arrival": participant.entry.arrival,
        "round": round.number,
        "kitchen": round.kitchen,
        "partner": round.partner,
        "return": notes.score,
        "attempts": notes.attempts,
        "started": notes.started,
        "seconds": notes.seconds,
        "game": f"{game.parent.name}/{game.stem}",
        "comment": notes.comment,
        **(notes.ratings or {}),
    }
