"""A study's folder. Each open page is a separate process, so all progress is kept in these files.

study.json                  The format, the study, and how many have arrived.
participant-CODE/
    participant.json        The code, the number of arrival, the rounds, and how many are saved.
    round-01.safetensors    The game. A round is finished if this file exists.
    round-01.json           Its attempts, times, return and answers.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import Episode
from ocued_kit.settings import Settings
from ocued_kit.storage.files import PARTIAL, read_json, write_json
from ocued_kit.storage.tensor_file import check_format
from ocued_kit.study.design import StudyRound, UserStudy
from ocued_kit.version import __version__

STUDY_FORMAT = 2  # Format 1 stored ratings as numbers, and had no counts, pauses or stalls.
STUDY_FILE, PARTICIPANT_FILE, LOCK_FILE = "study.json", "participant.json", ".lock"
PREFIX = "participant-"  # With it, no code is a name that Windows reserves.
COPY_AGAIN = "Copy the folder again, or move this participant out of the results."


class JsonFile(Settings):
    """The contents of one of the folder's JSON files."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the file at `path`, and check its values."""
        with about(path):
            return cls.checked(read_json(path))

    def write(self, path: Path, **changes: Any) -> None:
        """Write these values, with `changes`, to `path`."""
        write_json(path, self.checked(self.model_dump() | changes).model_dump())


class Header(JsonFile):
    """What `study.json` holds."""

    format: int = STUDY_FORMAT
    package: str = __version__
    study: UserStudy
    arrivals: int = 0  # The highest number of arrival that was given out.


class Entry(JsonFile):
    """What `participant.json` holds."""

    code: str
    arrival: int
    rounds: list[StudyRound]
    page: str  # A random name for the one page that may write.
    finished: int = 0  # How many games were saved. It shows whether a copy of the folder is whole.


class RoundNotes(JsonFile):
    """What is stored about a round, besides its game."""

    attempts: int = 0  # A round that was left before its end is played again.
    started: str | None = None
    seconds: float | None = None  # From the first step to the last.
    paused: float | None = None  # Of those seconds, the ones in which the participant was away.
    stalled: float | None = None  # And the ones in which the game waited for the computer.
    score: float | None = None
    # The label chosen for each question, or in format 1 a number. None until they are answered.
    ratings: dict[str, str | int] | None = None
    comment: str | None = None


class Displaced(KitError):
    """A newer page has taken over a participant's code."""


class Participant:
    """One participant's folder."""

    def __init__(self, folder: Path) -> None:
        if not (folder / PARTICIPANT_FILE).exists():
            raise KitError(f"{folder / PARTICIPANT_FILE} is missing. {COPY_AGAIN}")
        self.folder, self.entry = folder, Entry.read(folder / PARTICIPANT_FILE)

    def game_file(self, round: StudyRound) -> Path:
        """The file that holds a round's game, once the round is finished."""
        name = f"round-{round.number:02}" if round.number else "practice"
        return self.folder / f"{name}.safetensors"

    def notes(self, round: StudyRound) -> RoundNotes:
        """A round's notes, which are blank until its first step."""
        path = self.game_file(round).with_suffix(".json")
        return RoundNotes.read(path) if path.exists() else RoundNotes()

    def is_finished(self, round: StudyRound) -> bool:
        """Whether a round was played to its end."""
        return self.game_file(round).exists()

    def next_round(self) -> StudyRound | None:
        """The first round that is still to be played or rated."""
        for round in self.entry.rounds:
            if not self.is_finished(round) or self.notes(round).ratings is None:
                return round
        return None

    def record(self, round: StudyRound, game: Episode | None = None, **notes: Any) -> None:
        """Add to a round's notes. Its game comes last, because that file makes it finished."""
        with self.locked():
            self.notes(round).write(self.game_file(round).with_suffix(".json"), **notes)
            if game is not None:
                game.save(self.game_file(round))
                finished = self.entry.rounds.index(round) + 1
                self.entry.write(self.folder / PARTICIPANT_FILE, finished=finished)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the participant's folder. Raise `Displaced` if a newer page has joined."""
        with FileLock(self.folder / LOCK_FILE):
            if Participant(self.folder).entry.page != self.entry.page:
                raise Displaced("This code has been opened in another tab or window.")
            yield


def participants(folder: Path) -> list[Participant]:
    """The participants of a study, in their order of arrival."""
    # Windows and cloud drives put words such as "Copy of" before or after a folder's name.
    found = map(Participant, sorted(folder.glob(f"*{PREFIX}*/")))
    return sorted(found, key=lambda participant: participant.entry.arrival)


def read_header(folder: Path) -> Header:
    """The `study.json` of a folder of results."""
    path = folder / STUDY_FILE
    if not path.is_file():
        raise KitError(f"{folder} is not the folder of a study's results: it has no {STUDY_FILE}.")
    with about(path):
        record = read_json(path)
        check_format("study", record, STUDY_FORMAT)
        return Header.checked(record)


@contextmanager
def opened(folder: Path, study: UserStudy) -> Iterator[None]:
    """Create and lock a folder of results. Once it has a participant, refuse a changed `study`."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK_FILE):
        if not participants(folder):
            Header(study=study).write(folder / STUDY_FILE)
        elif changed := _changes(read_header(folder).study, study):
            raise KitError(
                f"The study has changed since people took part in it: {changed}. Undo that "
                f"({folder / STUDY_FILE} has the earlier values), or give the study's file a "
                "new name to start a new study."
            )
        yield


def join(folder: Path, study: UserStudy, typed: str, returning: bool) -> Participant | None:
    """The participant with the `typed` code. Any other page that has it open is displaced.

    The result is None if the code is in use and the participant is not `returning`, or the reverse.
    """
    code, page = typed.strip().lower(), secrets.token_hex(8)  # Some disks ignore a name's case.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", code):
        raise KitError(
            "A code has 1 to 32 characters: letters from A to Z, digits, and after the first "
            "also - and _."
        )
    own = folder / f"{PREFIX}{code}"
    with opened(folder, study):
        if (own / PARTICIPANT_FILE).exists() != returning:
            return None
        if returning:
            with FileLock(own / LOCK_FILE):
                Participant(own).entry.write(own / PARTICIPANT_FILE, page=page)
        else:  # The order of a participant whose folder was removed is given out again.
            taken = {participant.entry.arrival for participant in participants(folder)}
            arrival = min(set(range(1, len(taken) + 2)) - taken)
            entry = Entry(code=code, arrival=arrival, rounds=study.rounds(arrival), page=page)
            entry.write(folder / PARTIAL / PARTICIPANT_FILE)
            (folder / PARTIAL).rename(own)  # So that a reader never finds the folder empty.
        header, joined = read_header(folder), Participant(own)
        arrivals = max(header.arrivals, joined.entry.arrival)
        # A study that began in format 1 gets files of today's format from now on.
        header.write(folder / STUDY_FILE, format=STUDY_FORMAT, arrivals=arrivals)
        return joined


def _changes(before: UserStudy, now: UserStudy) -> str:
    """Name the settings that differ. No value is given, because a participant may read this."""
    keys = [key for key, value in now.design if getattr(before.design, key) != value]
    is_redrawn = (before.kitchens, before.practice_kitchen) != (now.kitchens, now.practice_kitchen)
    files = {"a kitchen's file": is_redrawn, "a partner's weights": before.weights != now.weights}
    return ", ".join(keys or [name for name, differs in files.items() if differs])
