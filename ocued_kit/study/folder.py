"""A study's folder. Each open page is a process of its own, so the files alone say how far it is.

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
from typing import Any

from filelock import FileLock

from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import Episode
from ocued_kit.settings import Settings
from ocued_kit.storage.files import PARTIAL, read_json, write_json
from ocued_kit.storage.tensor_file import check_format
from ocued_kit.study.design import Round, Study
from ocued_kit.version import __version__

STUDY_FORMAT = 2  # Format 1 stored ratings as numbers, and had no counts, pauses or stalls.
STUDY_FILE, PARTICIPANT_FILE, LOCK_FILE = "study.json", "participant.json", ".lock"
PREFIX = "participant-"  # With it, no code is a name that Windows reserves.


class Entry(Settings):
    """What `participant.json` holds."""

    code: str
    arrival: int
    rounds: list[Round]
    page: str  # A random name for the one page that may write.
    finished: int = 0  # How many games were saved. It shows whether a copy of the folder is whole.


class Notes(Settings):
    """What is known of a round besides its game."""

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
        self.folder, self.entry = folder, _read(Entry, folder / PARTICIPANT_FILE)

    def game_file(self, round: Round) -> Path:
        """The file that holds a round's game, once the round is finished."""
        name = f"round-{round.number:02}" if round.number else "practice"
        return self.folder / f"{name}.safetensors"

    def notes(self, round: Round) -> Notes:
        """A round's notes, which are blank until its first step."""
        path = self.game_file(round).with_suffix(".json")
        return _read(Notes, path) if path.exists() else Notes()

    def is_finished(self, round: Round) -> bool:
        """Whether a round was played to its end."""
        return self.game_file(round).exists()

    def next_round(self) -> Round | None:
        """The first round that is still to be played or rated."""
        for round in self.entry.rounds:
            if not self.is_finished(round) or self.notes(round).ratings is None:
                return round
        return None

    def record(self, round: Round, game: Episode | None = None, **notes: Any) -> None:
        """Add to a round's notes. Its game comes last, because that file makes it finished."""
        with self.holding():
            path = self.game_file(round)
            merged = Notes.checked(self.notes(round).model_dump() | notes)
            write_json(path.with_suffix(".json"), merged.model_dump())
            if game is not None:
                game.save(path)
                finished = self.entry.rounds.index(round) + 1
                _write_entry(self.folder, self.entry.model_copy(update={"finished": finished}))

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep other pages out, or raise `Displaced` if one has joined since this one did."""
        with FileLock(self.folder / LOCK_FILE):
            if Participant(self.folder).entry.page != self.entry.page:
                raise Displaced("This code has been opened in another tab or window.")
            yield


def participants(folder: Path) -> list[Participant]:
    """The participants of a study, in their order of arrival."""
    found = [Participant(path.parent) for path in folder.glob(f"{PREFIX}*/{PARTICIPANT_FILE}")]
    return sorted(found, key=lambda participant: participant.entry.arrival)


class Header(Settings):
    """What `study.json` holds."""

    format: int = STUDY_FORMAT
    package: str = __version__
    study: Study
    arrivals: int = 0  # The highest number of arrival that was given out.


def read_header(folder: Path) -> Header:
    """The `study.json` of a folder of results."""
    path = folder / STUDY_FILE
    if not path.is_file():
        raise KitError(f"{folder} is not the folder of a study's results: it has no {STUDY_FILE}.")
    with about(path):
        record = read_json(path)
        check_format("study", isinstance(record, dict) and record.get("format"), STUDY_FORMAT)
        return Header.checked(record)


@contextmanager
def opened(folder: Path, study: Study) -> Iterator[None]:
    """Lock `folder` for `study`. Once somebody has taken part, it is for that study alone."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK_FILE):
        if not participants(folder):
            write_json(folder / STUDY_FILE, Header(study=study).model_dump())
        elif changed := _changes(read_header(folder).study, study):
            raise KitError(
                f"The study has changed since people took part in it: {changed}. Undo that "
                f"({folder / STUDY_FILE} has the earlier values), or give the study's file a "
                "new name to start a new study."
            )
        yield


def clean_code(typed: str) -> str:
    """A participant's code. It is in lower case, because some disks tell no difference."""
    code = typed.strip().lower()
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", code):
        raise KitError(
            "A code has 1 to 32 characters: letters from A to Z, digits, and after the first "
            "also - and _."
        )
    return code


def join(folder: Path, study: Study, typed: str, returning: bool) -> Participant | None:
    """Take part under a code, in place of any page that has it open.

    Gives None if the code is in use and the participant is not `returning`, or the reverse.
    """
    code, page = clean_code(typed), secrets.token_hex(8)
    own = folder / f"{PREFIX}{code}"
    with opened(folder, study):
        if (own / PARTICIPANT_FILE).exists() != returning:
            return None
        if returning:
            with FileLock(own / LOCK_FILE):
                _write_entry(own, Participant(own).entry.model_copy(update={"page": page}))
        else:  # The order of a participant whose folder was removed is given out again.
            taken = {participant.entry.arrival for participant in participants(folder)}
            arrival = min(set(range(1, len(taken) + 2)) - taken)
            entry = Entry(code=code, arrival=arrival, rounds=study.rounds(arrival), page=page)
            _write_entry(folder / PARTIAL, entry)
            (folder / PARTIAL).rename(own)  # So that a reader never finds the folder empty.
        header, joined = read_header(folder), Participant(own)
        arrivals = max(header.arrivals, joined.entry.arrival)
        # A study that began in format 1 gets files of today's format from now on.
        changes = {"format": STUDY_FORMAT, "arrivals": arrivals}
        write_json(folder / STUDY_FILE, header.model_dump() | changes)
        return joined


def _write_entry(folder: Path, entry: Entry) -> None:
    rounds = [round._asdict() for round in entry.rounds]
    write_json(folder / PARTICIPANT_FILE, entry.model_dump() | {"rounds": rounds})


def _read(kind: Any, path: Path) -> Any:
    with about(path):
        return kind.checked(read_json(path))


def _changes(before: Study, now: Study) -> str:
    """Name what differs, but give no value, because a participant may read it."""
    keys = [key for key, value in now.design if getattr(before.design, key) != value]
    redrawn = (before.kitchens, before.practice_kitchen) != (now.kitchens, now.practice_kitchen)
    files = ["a kitchen's file"] * redrawn + ["a partner's weights"] * (
        before.weights != now.weights
    )
    return ", ".join(keys or files)
