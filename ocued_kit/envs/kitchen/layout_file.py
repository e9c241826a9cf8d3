"""Overcooked-AI's and JaxMARL's layout dicts. They are read as a literal and never run."""

import ast
import re
from contextlib import suppress
from typing import Any

from ocued_kit.arguments import listed, whole
from ocued_kit.envs.kitchen.codes import COOKING_TIME, FULL, MAX_SIDE, SOUP_REWARD
from ocued_kit.envs.level_value import is_index_layout, mistake
from ocued_kit.errors import KitError

BRACE = r"^[ \t]*\{"
KEY = r"""^(?![ \t]*#).*?(?P<key>["'](%s)["'][ \t]*:)"""  # On a line that is no comment.
# Python prints JaxMARL's lists as `Array([1, 2], dtype=int32)`, and a FrozenDict's keys unquoted.
ARRAY = re.compile(
    r"\b(?:\w+\.){0,2}(?:\w{0,6}array|int\d+)(?=\()|,\s*(?:dtype|weak_type)=[\w.]+", re.IGNORECASE
)
BARE_KEY = re.compile(r"(?<![^\s{,])(height|width|\w+_idx):")
LONG_NUMBER = re.compile(r"\b\d\w{99}")  # Python refuses to read or print thousands of digits.
ONION_SOUP = ["onion"] * FULL

# Keys that change the game, each with what it changes and the value that matches our rules.
RULE_KEYS: dict[str, tuple[str, Any]] = {
    "cook_time": ("other cooking times", COOKING_TIME),
    "recipe_times": ("other cooking times", [COOKING_TIME]),
    "onion_time": ("other cooking times", None),
    "delivery_reward": ("other soup values", SOUP_REWARD),
    "recipe_values": ("other soup values", [SOUP_REWARD]),
    "onion_value": ("other soup values", None),
    "tomato_time": ("tomatoes", None),
    "tomato_value": ("tomatoes", None),
    "num_items_for_soup": ("other recipes", FULL),
    "max_num_ingredients": ("other recipes", FULL),
    "old_dynamics": ("pots that a chef must light", True),
    "start_bonus_orders": ("bonus orders", None),
    "start_state": ("a given start state", None),
}
ORDER_KEYS = ("start_all_orders", "start_order_list")
# Shaping is a setting of training here, and a bonus means nothing without bonus orders.
IGNORED_KEYS = ("grid", "layout_name", "rew_shaping_params", "order_bonus")
# JaxMARL lists the cells of each kind by their number in reading order.
STATIONS = {"onion_pile_idx": "O", "plate_pile_idx": "B", "pot_idx": "P", "goal_idx": "X"}
INDEX_KEYS = ("height", "width", "wall_idx", "agent_idx", *STATIONS)


def is_layout(source: str) -> bool:
    """Whether `source` is a layout file or a piece of one, and not a bare grid."""
    key = KEY % "|".join(["grid", *RULE_KEYS])
    return bool(re.search(rf"{BRACE}|{key}|(wall|agent)_idx[\"']?:", source, re.M | re.I))


def read(source: str) -> dict[str, Any]:
    """The dict in a layout file. A whole dict is taken as it stands, whatever notes surround it."""
    if number := LONG_NUMBER.search(source):
        line = source.count("\n", 0, number.start()) + 1
        raise KitError(f"Line {line} of the layout has a number that is far too long.")
    source = BARE_KEY.sub(r'"\1":', ARRAY.sub("", source))
    if brace := re.search(BRACE, source, re.MULTILINE):
        with suppress(KitError):
            return _as_layout(0, source[brace.end() - 1 : source.rfind("}") + 1])
    return _as_layout(*_dict_in(source))


def grid_of(layout: dict[str, Any]) -> str:
    """The grid of Overcooked-AI's layout, unless that needs a feature that the kitchen lacks."""
    lacking = {key: name for key, value in layout.items() if (name := _lacking_feature(key, value))}
    if lacking:
        raise lacking_features("This layout", lacking)
    return layout["grid"]


def rows_of(layout: dict[str, Any]) -> list[str]:
    """The rows of JaxMARL's layout, in OGC's letters. The chefs sit in the order of its list."""
    if missing := [key for key in INDEX_KEYS if key not in layout]:
        raise KitError(f"This JaxMARL layout has no {' and no '.join(missing)}.")
    if others := [key for key in layout if key not in INDEX_KEYS]:
        raise lacking_features("This JaxMARL layout", dict.fromkeys(others, "unknown keys"))
    height, width = (whole(key, layout[key], 3, MAX_SIDE) for key in INDEX_KEYS[:2])

    def cells(key: str) -> list[int]:
        return [whole(f"A cell of {key}", x, 0, height * width - 1) for x in listed(layout[key])]

    chefs = cells("agent_idx")
    if len(chefs) != 2:
        raise KitError(f"agent_idx must list two chefs, and it lists {len(chefs)}.")
    letters = dict.fromkeys(cells("wall_idx"), "W")
    placed = [(cell, letter) for key, letter in STATIONS.items() for cell in cells(key)]
    for cell, letter in [*placed, *zip(chefs, "12", strict=True)]:
        # JaxMARL lists the stations among the walls too.
        if letters.get(cell) not in (None, letter, None if letter in "12" else "W"):
            raise mistake(*divmod(cell, width), f"two things are put on cell {cell}.")
        letters[cell] = letter
    return ["".join(letters.get(r * width + c, " ") for c in range(width)) for r in range(height)]


def lacking_features(subject: str, features: dict[str, str]) -> KitError:
    """The error for a layout whose keys or letters each ask for a feature that we lack."""
    named = "; ".join(
        f"{feature} ({', '.join(mark for mark in features if features[mark] == feature)})"
        for feature in dict.fromkeys(features.values())
    )
    return KitError(f"{subject} needs what the kitchen does not support: {named}.")


def _as_layout(above: int, literal: str) -> dict[str, Any]:
    try:
        layout = ast.literal_eval(literal)
    except SyntaxError as error:
        line = above + (error.lineno or 1)
        raise KitError(f"Line {line} of the layout cannot be read: {error.msg}.") from None
    except (MemoryError, RecursionError):
        raise KitError("The layout is nested too deeply to be read.") from None
    except (ValueError, TypeError):
        raise KitError("A layout may hold plain values only. Code in it is never run.") from None
    if isinstance(layout, dict):
        layout = {str(key).strip().lower(): value for key, value in layout.items()}
        if isinstance(layout.get("grid"), str) or is_index_layout(layout):
            return layout
    raise KitError('A layout needs a "grid" with the level as text, or JaxMARL\'s "wall_idx".')


def _dict_in(source: str) -> tuple[int, str]:
    """How many lines lie above the dict, and its text, with any outer brace that was not copied."""
    key = KEY % r"\w+"
    opening = re.search(f"{BRACE}|{key}", source, re.MULTILINE)
    start = opening.start("key" if opening["key"] else 0) if opening else 0
    text = source[start:].lstrip()
    text = text if text.startswith("{") else "{" + text
    if text.count("{") > text.count("}"):
        text = text.partition("```")[0] + "\n}"
    return source.count("\n", 0, start), text[: text.rfind("}") + 1]


def _lacking_feature(key: str, value: Any) -> str | None:
    if key in IGNORED_KEYS or value is None or value == []:
        return None
    if key in ORDER_KEYS:
        orders = value if isinstance(value, list) else [value]
        if all(order in ({"ingredients": ONION_SOUP}, "onion", "any") for order in orders):
            return None
        return "tomatoes" if "tomato" in str(value) else "other recipes"
    feature, ours = RULE_KEYS.get(key, ("unknown keys", None))
    return None if value == ours else feature
