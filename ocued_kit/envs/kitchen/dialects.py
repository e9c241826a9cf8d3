"""Kitchens as CoGrid and OvercookedV2 write them, put into OGC's letters."""

import re
from typing import NamedTuple

from ocued_kit.envs.kitchen.codes import COUNTER
from ocued_kit.envs.kitchen.rows import OGC, lacking_features, mistake
from ocued_kit.envs.level_value import most_common


class Dialect(NamedTuple):
    """Another library's alphabet."""

    name: str
    alphabet: str  # Its letters for the floor, the counter and the stations, in the order of OGC.
    sign: str  # A pattern that its rows match when they are joined, and that ours do not.
    others: dict[str, str]  # OGC's letter for each further letter that we can read.
    lacking: dict[str, str]  # What its other letters stand for, which our kitchen does not have.

    @property
    def letters(self) -> dict[str, str]:
        """OGC's letter for every letter that we can read."""
        return dict(zip(self.alphabet, OGC, strict=True)) | {".": " "} | self.others


COMMENT = re.compile(r"\s(#|//) ?\w\w.*")
SIGNS = {"R": "a recipe sign", "L": "a recipe button"}
COGRID = Dialect(
    "CoGrid",
    " CO=U@",
    ".*[=@U+]",
    {"+": "A", "u": "P", "X": "X"},
    SIGNS
    | dict.fromkeys("TBM", "more than one ingredient")
    | dict.fromkeys("otPS12", "ready soups, or things that lie about at the start")
    | {"#": "walls on which nothing can be put"},
)
# We number chefs, and OvercookedV2 numbers ingredients. Digits beside two As are not chefs.
OVERCOOKED_V2 = Dialect(
    "OvercookedV2",
    " W0BPX",
    r"(?=.*A.*A).*[\dRL]|(?=.*A).*0",
    {"A": "A", "O": "O"},
    SIGNS | dict.fromkeys("123456789", "more than one ingredient"),
)


def translated(source: str) -> tuple[list[str], str] | None:
    """A kitchen's rows in OGC's letters and its own alphabet, or None if it is in no dialect."""
    for dialect in (COGRID, OVERCOOKED_V2):
        rows = _rows(source, dialect)
        if len(rows) >= 3 and re.match(dialect.sign, "".join(rows)):
            _check(rows, dialect)
            return [row.translate(str.maketrans(dialect.letters)) for row in rows], dialect.alphabet
    return None


def _rows(source: str, dialect: Dialect) -> list[str]:
    """The lines from the first to the last that has a counter and at most one slip."""
    # CoGrid keeps a layout as a list of quoted rows. Its early releases drew walls around it.
    quoted = re.findall(r"""["']([^"'\n]+)["']""", source)
    lines = quoted if len(quoted) >= 3 else source.splitlines()
    lines = [COMMENT.sub("", line).strip() for line in lines]
    lines = [re.sub(r"^#+$|^#(\S.*)#$", r"\1", line) for line in lines]
    lines = [line.upper() if line.islower() else line for line in lines if line]
    known, counter = dialect.letters | dialect.lacking, dialect.alphabet[COUNTER]
    found = [
        index
        for index, line in enumerate(lines)
        if counter in line and sum(letter not in known for letter in line) <= 1
    ]
    if not found:
        return []
    width = most_common([len(lines[index]) for index in found])
    found = [index for index in found if abs(len(lines[index]) - width) <= 1]
    return lines[found[0] : found[-1] + 1]


def _check(rows: list[str], dialect: Dialect) -> None:
    used = sorted(set("".join(rows)) & dialect.lacking.keys())
    if used:
        features = {letter: dialect.lacking[letter] for letter in used}
        raise lacking_features(f"Read in {dialect.name}'s letters, this layout", features)
    for r, row in enumerate(rows):
        for c, letter in enumerate(row):
            if letter not in dialect.letters:
                raise mistake(r, c, f"{letter!r} is not one of {dialect.name}'s symbols.")
