"""A study's folder. Each open page is a process of its own, so the files alone say how far it is.

study.json                  The format, and the study as its first participant found it.
participant-CODE/
    participant.json        The code, the number of arrival, and the rounds in their order.
    round-01.safetensors    The game. A round is finished if this file exists.
    round-01.json           Its attempts, time, return and answers.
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
from ocued_kit.storage.files import read_json, write_json
from ocued_kit.storage.tensor_file import check_format
from ocued_kit.study.design import Round, Study
from ocued_kit.version import __version__

STUDY_FORMAT = 1
STUDY_FILE, PARTICIPANT_FILE, LOCK_FILE = "study.json", "participant.json", ".lock"
PREFIX = "participant-"  # With it, no code is a name that Windows reserves.


class Entry(Settings):
    """What `participant.json` holds."""

    code: str
    arrival: int
    rounds: list[Round]
    page: str  # A random name for the one page that may write.


class Notes(Settings):
    """What is known of a round besides its game."""

    attempts: int = 0  # A round that was left before its end is played again.
    started: str | None = None
    seconds: float | None = None
    score: float | None = None
    ratings: dict[str, int] | None = None  # None until the questions have been answered.
    comment: str | None = None


class Displaced(KitError):
    """A newer page has taken over a participant's code."""


class Participant:
    """One participant's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.entry = folder, _read(Entry, folder / PARTICIPANT_FILE)

    def game_file(self, round: Round) -> Path:
        """Where its game is, once it is finished."""
        name = f"round-{round.number:02}" if round.number else "practice"
        return self.folder / f"{name}.safetensors"

    def notes(self, round: Round) -> Notes:
        """They are blank until its first step."""
        path = self.game_file(round).with_suffix(".json")
        return _read(Notes, path) if path.exists() else Notes()

    def is_finished(self, round: Round) -> bool:
        """Whether it was played to its end."""
        return self.game_file(round).exists()

    def next_round(self) -> Round | None:
        """The first that is still to be played or rated."""
        for round in self.entry.rounds:
            if not self.is_finished(round) or self.notes(round).ratings is None:
                return round
        return None

    def record(self, round: Round, game: Episode | None = None, **notes: Any) -> None:
        """Add to a round's notes. Its game comes last, because that file makes it finished."""
        with self.holding():
            path = self.game_file(round)
            write_json(path.with_suffix(".json"), self.notes(round).model_dump() | notes)
            if game is not None:
                game.save(path)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep other pages out, or raise `Displaced` if one has joined since this one did."""
        with FileLock(self.folder / LOCK_FILE):
            if Participant(self.folder).entry.page != self.entry.page:
                raise Displaced("This code has been opened in another tab or window.")
            yield


def participants(folder: Path) -> list[Participant]:
    """In their order of arrival."""
    found = [Participant(path.parent) for path in folder.glob(f"{PREFIX}*/{PARTICIPANT_FILE}")]
    return sorted(found, key=lambda participant: participant.entry.arrival)


def stored_study(folder: Path) -> Study:
    """The study that this folder holds the results of."""
    path = folder / STUDY_FILE
    if not path.is_file():
        raise KitError(f"{folder} is not the folder of a study's results: it has no {STUDY_FILE}.")
    with about(path):
        record = read_json(path)
        check_format("study", isinstance(record, dict) and record.get("format"), STUDY_FORMAT)
        return Study.checked(record.get("study"))


@contextmanager
def opened(folder: Path, study: Study) -> Iterator[None]:
    """Lock `folder` for `study`. Once somebody has taken part, it is for that study alone."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK_FILE):
        if not participants(folder):
            record = {"format": STUDY_FORMAT, "package": __version__, "study": study.model_dump()}
            write_json(folder / STUDY_FILE, record)
        elif changed := _changes(stored_study(folder), study):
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
            entry = Participant(own).entry.model_copy(update={"page": page})
        else:  # The order of a participant whose folder was removed is given out again.
            taken = {participant.entry.arrival for participant in participants(folder)}
            arrival = min(set(range(1, len(taken) + 2)) - taken)
            entry = Entry(code=code, arrival=arrival, rounds=study.rounds(arrival), page=page)
        own.mkdir(exist_ok=True)
        with FileLock(own / LOCK_FILE):
            rounds = [round._asdict() for round in entry.rounds]
            write_json(own / PARTICIPANT_FILE, entry.model_dump() | {"rounds": rounds})
            return Participant(own)


def _read(kind: Any, path: Path) -> Any:
    with about(path):
        return kind.checked(read_json(path))


def _changes(before: Study, now: Study) -> str:
    """Names what differs but gives no value, because a participant may read it."""
    keys = [key for key, value in now.design if getattr(before.design, key) != value]
    redrawn = (before.kitchens, before.practice_kitchen) != (now.kitchens, now.practice_kitchen)
    files = ["a kitchen's file"] * redrawn + ["a partner's weights"] * (
        before.weights != now.weights
    )
    return ", ".join(keys or files)
