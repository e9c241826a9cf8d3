"""Reading a study's results. They are checked first, because people copy and merge folders."""

import re
import sys
from pathlib import Path

import ocued_kit.lazy_pandas as pd
from ocued_kit.arguments import as_path
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import EPISODE_FORMAT
from ocued_kit.storage import migrations, tensor_file
from ocued_kit.storage.files import write_csv
from ocued_kit.study.design import COLUMNS, Design, StudyRound, UserStudy
from ocued_kit.study.folder import COPY_AGAIN, Participant, participants, read_header

# A dash is a minus sign unless it follows a word or a bracket, as in "Bad-1".
NUMBER = re.compile(r"(?:(?<![\w)])-)?\d{1,9}")
DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")


def load_study(folder: str | Path, csv: str | Path | None = None) -> "pd.DataFrame":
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


def checked_study(folder: Path) -> UserStudy:
    """The study in a folder of results. A file that is missing, cut or doubled is refused."""
    header, everyone, by_code = read_header(folder), participants(folder), dict[str, Path]()
    for participant in everyone:
        entry, own = participant.entry, participant.folder
        if (first := by_code.setdefault(entry.code, own)) != own:
            raise KitError(
                f"{folder} holds participant {entry.code} twice, in {first.name} and in "
                f"{own.name}. Move one of them out."
            )
        if entry.rounds != header.study.rounds(entry.arrival):
            raise KitError(f"{own} belongs to another study: its rounds differ. Move it out.")
        _check_rounds(participant)
    # The host may have removed a participant on purpose, so a gap is no error.
    present = {participant.entry.arrival for participant in everyone}
    if absent := sorted(set(range(1, max([header.arrivals, *present]) + 1)) - present):
        gap = f"{folder} has no participant for arrival {', '.join(map(str, absent))}."
        print(f"{gap} Their folder was removed, or was not copied.", file=sys.stderr)
    return header.study


def _check_rounds(participant: Participant) -> None:
    """Both files of a round must exist if any file shows that the round was finished."""
    entry, later_began = participant.entry, False
    # We read from the last round to the first, and each game's file before its notes. That is the
    # reverse of the order of writing, so a study that is still running never looks broken.
    for place, round in reversed(list(enumerate(entry.rounds))):
        game, has_game = participant.game_file(round), participant.is_finished(round)
        notes = participant.notes(round)
        if has_game:
            if notes.score is None or (later_began and notes.ratings is None):
                path = game.with_suffix(".json")
                raise KitError(f"{path} is missing, or is older than its game. {COPY_AGAIN}")
            with about(game):
                tensor_file.load(game, "episode", EPISODE_FORMAT)  # It compares the checksum.
        elif place < entry.finished or later_began or notes.ratings is not None:
            raise KitError(f"{game} is missing. {COPY_AGAIN}")
        elif notes.score is not None:  # A full disk leaves this too, and the round is played again.
            print(f"{game} was not saved or not copied, so its round is left out.", file=sys.stderr)
        later_began |= notes.attempts > 0


def _row(participant: Participant, played: StudyRound, design: Design) -> dict[str, object]:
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
