"""A study's TOML file, and the order in which each participant plays its rounds."""

import re
from contextlib import chdir
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen.level import needed_size
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.levels import named_levels, one_level
from ocued_kit.evaluation.partners import BASELINES, Resolved, player_for, resolve
from ocued_kit.models.policy import Policy
from ocued_kit.settings import Settings
from ocued_kit.storage.files import parse_toml, read_text

EXAMPLE = Path(__file__).with_name("example.toml")
MAX_BYTES, MAX_ROUNDS, MAX_STEPS = 100_000, 50, 10_000
# The columns of the results. Each question adds two. No question's name can hold a dot.
COLUMNS = ["participant", "arrival", "round", "kitchen", "partner", "return", "attempts"]
COLUMNS += ["started", "seconds", "seconds.paused", "seconds.stalled", "pace", "game"]


def _unindented(text: str) -> str:
    return "\n".join(line.strip() for line in text.strip().splitlines())


Text = Annotated[str, AfterValidator(_unindented)]
Words = Annotated[Text, Field(min_length=1)]
Partners = dict[str, Resolved]  # By the name in the study's file: a policy, or a baseline's name.


class Practice(Settings):
    """The practice round, which comes first and is left out of the results."""

    kitchen: Words = "asymm_advantages"  # There a partner who stands still is in nobody's way.
    partner: Words = "stay"
    steps: int = Field(200, ge=0, le=MAX_STEPS)  # With 0 there is none.


class Design(Settings):
    """The settings in a study's TOML file."""

    title: Words = "Cook with a partner"
    instructions: Words
    thanks: Words = "Thank you for taking part."
    kitchens: list[Words] = Field(min_length=1, max_length=MAX_ROUNDS)
    partners: list[Words] = Field(min_length=1, max_length=MAX_ROUNDS)
    seat: int = Field(0, ge=0, le=1)
    steps: int = Field(400, ge=1, le=MAX_STEPS)
    # Steps a second, by default as in the recorded games. With 0 the kitchen waits for each move.
    pace: float = Field(6.7, ge=0, le=20)
    scale: list[Words] = Field(["1", "2", "3", "4", "5"], min_length=2, max_length=11)
    comment: Text = ""  # A question that is answered in words, or not at all.
    questions: dict[str, Words] = Field({}, max_length=20)
    practice: Practice = Practice()

    @field_validator("scale", mode="before")
    @classmethod
    def _numbers_as_labels(cls, scale: object) -> object:
        return [str(x) if type(x) is int else x for x in scale] if type(scale) is list else scale

    @field_validator("kitchens", "partners", "scale")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        lower = [name.lower() for name in names]
        if twins := [name for name in names if lower.count(name.lower()) > 1]:
            raise ValueError(f"{twins[0]!r} is listed twice. Delete one.")
        return names

    @field_validator("questions", mode="before")
    @classmethod
    def _named_as_columns(cls, questions: object) -> object:
        for name in questions if isinstance(questions, dict) else ():
            if name.lower() in cls.model_fields:
                raise ValueError(
                    f"{name} is a setting. Move it above the line [questions], or give the "
                    "question a new name."
                )
            if name in COLUMNS:
                raise ValueError(f"The results have a column {name}. Give the question a new name.")
            if not re.fullmatch(r"\w[\w-]{0,39}", name):
                raise ValueError(f"A question's name is one word, such as helpful, not {name!r}.")
        return questions


@dataclass(frozen=True)
class StudyRound:
    """One game that a participant plays."""

    number: int  # From 1, or 0 for the practice.
    kitchen: str
    partner: str


class UserStudy(Settings):
    """A design, with the kitchens and the weights that its names meant when it was read."""

    design: Design
    kitchens: dict[str, str]  # The text of each by its name, with sets of kitchens spelled out.
    practice_kitchen: str
    weights: dict[str, str]  # The fingerprint of each partner that is a policy.

    def rounds(self, arrival: int) -> list[StudyRound]:
        """The rounds of the participant who came as number `arrival`, counted from 1."""
        pairs, practice = list(product(self.kitchens, self.design.partners)), self.design.practice
        order = balanced_order(len(pairs), arrival - 1)
        rounds = [StudyRound(number, *pairs[index]) for number, index in enumerate(order, 1)]
        first = [StudyRound(0, practice.kitchen, practice.partner)] if practice.steps else []
        return first + rounds

    def level(self, round: StudyRound) -> kitchen.Level:
        """The kitchen in which a round is played."""
        text = self.kitchens[round.kitchen] if round.number else self.practice_kitchen
        return kitchen.Level.from_text(text)


def balanced_order(count: int, row: int) -> list[int]:
    """A row of a balanced Latin square (a Williams design), whose first is 0, 1, -1, 2, -2, ...

    Over `count` rows, each item comes once in each place and once after each other item. An odd
    count needs twice as many rows for that, so each of its rows is followed by its reverse.
    """
    shift, is_reversed = divmod(row, 2) if count % 2 else (row, False)
    first = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(count)]
    order = [(item + shift) % count for item in first]
    return order[::-1] if is_reversed else order


def read_study(path: Path, begun: UserStudy | None = None) -> tuple[UserStudy, Partners]:
    """The study in a file, and its partners by name. Its paths start from the file's folder.

    `begun` is the stored study, if somebody has taken part already. That study must be able to go
    on, even if the kit now has another default pace, another example or stricter checks.
    """
    with about(path):
        design = Design.checked(parse_toml(read_text(path, MAX_BYTES)))
        if begun and path == EXAMPLE:
            design = begun.design
        elif begun and "pace" not in design.model_fields_set:
            design = design.model_copy(update={"pace": begun.design.pace})
        with chdir(path.parent):
            levels = named_levels(kitchen.Kitchen(), design.kitchens)
            if (count := len(levels) * len(design.partners)) > MAX_ROUNDS:
                raise KitError(
                    f"Each kitchen with each partner makes {count} rounds, and the limit is "
                    f"{MAX_ROUNDS}."
                )
            practice = one_level(kitchen.Kitchen(), design.practice.kitchen)
            if not begun:
                _check_kitchens(levels)
                _check_kitchens({design.practice.kitchen: practice})
            names = [*design.partners, design.practice.partner]
            partners = {name: resolve(name, BASELINES, "partner") for name in names}
        for name, who in partners.items():
            with about(name):
                player_for(kitchen.Kitchen(), who)  # It refuses a policy for another environment.
    study = UserStudy(
        design=design,
        kitchens={name: level.to_text() for name, level in levels.items()},
        practice_kitchen=practice.to_text(),
        weights={n: who.fingerprint() for n, who in partners.items() if isinstance(who, Policy)},
    )
    return study, partners


def _check_kitchens(levels: dict[str, kitchen.Level]) -> None:
    """Refuse a kitchen in which no soup can be served, or which is listed under two names."""
    first_names: dict[kitchen.Level, str] = {}
    for name, level in levels.items():
        if not (facts := kitchen.analyse(level)).solvable:
            raise KitError(f"{name}: {facts}")
        first = first_names.setdefault(level.padded(*needed_size(level)), name)
        if first != name:
            raise KitError(f"{first} and {name} are the same kitchen. List it only once.")
