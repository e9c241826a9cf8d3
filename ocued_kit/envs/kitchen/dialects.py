"""Kitchens as CoGrid and OvercookedV2 write them, put into OGC's letters."""

import re
from statistics import mode
from typing import NamedTuple

from ocued_kit.envs.kitchen.codes import COUNTER, OGC
from ocued_kit.envs.kitchen.layout_file import lacking_features
from ocued_kit.envs.level_value import cells_with, mistake


class Dialect(NamedTuple):
    """Another library's alphabet."""

    name: str
    alphabet: str  # Its letters for the floor, the counter and the stations, in the order of OGC.
    sign: str  # A pattern that its rows match when they are joined, and that ours do not.
    others: dict[str, str]  # OGC's letter for each further letter that we can read.
    lacking: dict[str, str]  # What its other letters stand for, which our kitchen does not have.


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
        name, alphabet, lacking = dialect.name, dialect.alphabet, dialect.lacking
        letters = dict(zip(alphabet, OGC, strict=True)) | {".": " "} | dialect.others
        rows = _rows(source, letters | lacking, alphabet[COUNTER])
        if len(rows) < 3 or not re.match(dialect.sign, used := "".join(rows)):
            continue
        if features := {letter: lacking[letter] for letter in sorted(used) if letter in lacking}:
            raise lacking_features(f"Read in {name}'s letters, this layout", features)
        for r, c in cells_with(rows, set(used) - set(letters)):
            raise mistake(r, c, f"{rows[r][c]!r} is not one of {name}'s symbols.")
        return [row.translate(str.maketrans(letters)) for row in rows], alphabet
    return None


def _rows(source: str, known: dict[str, str], counter: str) -> list[str]:
    """The lines from the first to the last that has a counter and at most one unknown letter."""
    # CoGrid keeps a layout as a list of quoted rows. Its early releases drew walls around it.
    quoted = re.findall(r"""["']([^"'\n]+)["']""", source)
    lines = quoted if len(quoted) >= 3 else source.splitlines()
    lines = [COMMENT.sub("", line).strip() for line in lines]
    lines = [re.sub(r"^#+$|^#(\S.*)#$", r"\1", line) for line in lines]
    lines = [line.upper() if line.islower() else line for line in lines if line]
    slips = [sum(letter not in known for letter in line) for line in lines]
    widths = {n: len(line) for n, line in enumerate(lines) if counter in line and slips[n] <= 1}
    usual = mode(widths.values() or [0])
    found = [n for n, width in widths.items() if abs(width - usual) <= 1]
    return lines[found[0] : found[-1] + 1] if found else []
