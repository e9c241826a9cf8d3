"""Checks that a folder of results is whole, because people copy, merge and synchronise them."""

import sys
from pathlib import Path

from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import EPISODE_FORMAT
from ocued_kit.storage import tensor_file
from ocued_kit.study.design import Study
from ocued_kit.study.folder import PARTICIPANT_FILE, PREFIX, Participant, participants, read_header

COPY_AGAIN = "Copy the folder again, or move this participant out of the results."


def checked_study(folder: Path) -> Study:
    """The study whose results are in `folder`, once no file is found missing, cut or doubled."""
    header = read_header(folder)
    by_code: dict[str, Participant] = {}
    # Windows and cloud drives put words such as "Copy of" before or after a folder's name.
    for own in filter(Path.is_dir, sorted(folder.glob(f"*{PREFIX}*"))):
        if not (own / PARTICIPANT_FILE).exists():
            raise KitError(f"{own / PARTICIPANT_FILE} is missing. {COPY_AGAIN}")
        participant = Participant(own)
        entry = participant.entry
        first = by_code.setdefault(entry.code, participant)
        if first is not participant:
            raise KitError(
                f"{folder} holds participant {entry.code} twice, in {first.folder.name} and in "
                f"{own.name}. Move one of them out."
            )
        if entry.rounds != header.study.rounds(entry.arrival):
            raise KitError(f"{own} belongs to another study: its rounds differ. Move it out.")
        _check_rounds(participant)
    # The host may have removed a participant on purpose, so a gap is no error.
    present = {participant.entry.arrival for participant in participants(folder)}
    if absent := sorted(set(range(1, max([header.arrivals, *present]) + 1)) - present):
        print(
            f"{folder} has no participant for arrival {', '.join(map(str, absent))}. "
            "Their folder was removed, or was not copied.",
            file=sys.stderr,
        )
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
