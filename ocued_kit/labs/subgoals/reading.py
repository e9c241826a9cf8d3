"""Finding the paths in text as people and models write it. `Graph` then checks them."""

import difflib
import json
import re

from ocued_kit.envs.level_value import plain
from ocued_kit.labs.subgoals.predicates import PREDICATES

ARROW = re.compile(r"[-=\u2013\u2014]{0,3}>|[→⇒⟶]")
COMMENT = re.compile(r"(?<!\S)#(?![#\d]).*")  # But not a heading, `##`, or a number, `#2`.
BREAK = re.compile(r"[\n;]|\]\s*,\s*\[")  # Between paths, which may be lists in a list.
BULLET = re.compile(r"^\W*(?:(?:path\W*)?\d+\b|[a-z][.)])?\W*", re.IGNORECASE)
CALL = re.compile(r"\w\(\w\w+\)")


def paths_in(text: str) -> list[list[str]]:
    """The names on each line that is meant as a path, whether or not it is a good one."""
    lines = [COMMENT.sub("", line) for line in _unlisted(plain(text)).splitlines()]
    paths = []
    for line in BREAK.split("\n".join(lines)):
        label, colon, rest = line.partition(":")
        is_label = colon and not (_is_path(label) and squeezed(rest))
        if _is_path(path := rest if is_label else line):
            paths.append(_names(path))
    return paths


def squeezed(name: object) -> str:
    """Without case, spaces, quotes or the marks of Markdown."""
    return re.sub(r"[\s\"'`*_.\[\]{}\u2018-\u201d]", "", str(name)).lower()


def _unlisted(text: str) -> str:
    """With a JSON list of paths, which may span any lines, as a line for each."""
    begin, end = text.find("["), text.rfind("]") + 1
    try:
        items = json.loads(text[begin:end])
    except (ValueError, RecursionError):
        return text
    if not any(isinstance(item, list) or ARROW.search(str(item)) for item in items):
        items = [items]
    lines = [" -> ".join(map(str, item)) if isinstance(item, list) else str(item) for item in items]
    return "\n".join([text[:begin], *lines, text[end:]])


def _names(line: str) -> list[str]:
    names = re.split("[,\t]", ARROW.sub(",", BULLET.sub("", line)))
    return [name for name in names if squeezed(name)]


def _is_path(line: str) -> bool:
    """It has an arrow, or something like a predicate. Anything else is a title or a remark."""
    names, known = _names(line), list(map(squeezed, PREDICATES))
    close = any(difflib.get_close_matches(squeezed(name), known, 1, 0.85) for name in names)
    return bool(names and (close or ARROW.search(line) or CALL.search(line)))
