"""Values that know where they came from, so that a refusal can say it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from ocued_kit.arguments import builtin, is_list, listed
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import lasting
from ocued_kit.experiment.config import Config, dotted, known_groups, registries
from ocued_kit.settings import is_built_in

SWEEP, ORIGINAL = "sweep.", "original."  # Begin a key that takes a list, and one of the original's.
FREE_TEXT = ("env", "wrappers", "original", "partner", "init", "preset")  # Letter case may matter.


@dataclass(frozen=True)
class Given:
    """The value of one setting."""

    value: Any
    source: str  # Such as "--set", "the preset quick" or a file's path.
    by: Literal["user", "preset", "run"] = "user"  # A run's `config.json` records, and not asks.
    key: str = ""  # As it was written there.


Layer = dict[str, Given]  # By dotted key.


def given(
    settings: Any, source: str = "the argument settings", prefix: str = "", by: Any = "user"
) -> Layer:
    """A dict of settings as a layer, with plain lists and numbers, and names as we spell them."""
    if not isinstance(settings, Mapping | None):
        raise KitError(
            'Settings and sweeps are dicts, such as {"ppo.epochs": 4} and {"ppo.epochs": [1, 4]}, '
            f"not {type(settings).__name__}."
        )
    layer = {}
    for key, value in dotted(settings or {}, prefix).items():
        each = value if isinstance(value, Given) else Given(value, source, by)
        written = each.key or key.removeprefix(SWEEP)
        layer[key] = replace(each, value=_plain(key, each.value), key=written)
    return layer


def arguments(kind: str = "the argument ", **named: Any) -> Layer:
    """The layer of those arguments that are not None. A dict of levels stays one value."""
    return given({k: Given(v, kind + k) for k, v in named.items() if v is not None})


def for_whom(key: str) -> tuple[str | None, str]:
    """The one curriculum that `key` is for, if any, and the setting itself."""
    parts = key.split(".", 2)
    return (parts[1], parts[2]) if parts[0] == "curricula" and len(parts) == 3 else (None, key)


def _plain(key: str, value: Any) -> Any:
    if key.startswith(SWEEP):
        if isinstance(value, range) or not is_list(value):  # A range may be too long to list.
            return value
        # A float32 prints as 0.1 in its folder's name, and as a float it would be 0.100000001.
        return [
            each if _is_float32(each) else _plain(key[len(SWEEP) :], each) for each in listed(value)
        ]
    setting = for_whom(key)[1]
    if setting == "levels":
        return lasting(value)
    if not isinstance(value, str):
        return builtin(value)
    groups, name = known_groups(), setting.partition(".")[0]
    if registry := {**Config.registries, **registries(groups)}.get(setting):
        return registry.spelling(value)
    is_ours = is_built_in(groups[name]) if name in groups else name in Config.model_fields
    return value.lower() if is_ours and name not in FREE_TEXT else value


def _is_float32(value: Any) -> bool:
    return getattr(value, "ndim", None) == 0 and value.dtype == "float32"


@contextmanager
def traced(values: Layer, *suspects: str) -> Iterator[None]:
    """Add to a refusal where the values that it names came from.

    If it names none of the user's, then it is about those whose keys begin with a suspect.
    """
    try:
        yield
    except KitError as error:
        complaint = re.split("Did you mean|Choose from|Set one of", str(error))[0]
        words = {w for w in re.findall(r"\w+(?:\.[a-z*]\w*)*", complaint) if not w.isalnum()}
        # A key such as `steps` is a common word too, so it counts only as a subject or in quotes.
        words |= set(re.findall(r"(?<![\w.])\w+(?= \(|=| cannot | is | must )", complaint))
        words |= set(re.findall(r"(?<!\w)'([^']*)'", complaint))
        users = [key for key, each in values.items() if each.by != "preset"]
        named = [key for key in users if words & _mentions(key, values[key].value)]
        named = named or [key for key in users if key.startswith(suspects)]
        by_source: dict[str, dict[str, None]] = {}
        for key in named + [key for key in values if key in words]:
            by_source.setdefault(values[key].source, {})[values[key].key] = None
        said = "; ".join(f"{source} gave {', '.join(keys)}" for source, keys in by_source.items())
        raise KitError(f"{error} ({said})" if said else error) from None


def _mentions(key: str, value: Any) -> set[str]:
    """The words by which a message may speak of a setting."""
    group, _, name = key.rpartition(".")
    return {key, name, f"{group}.*", repr(value)[1:-1] if isinstance(value, str) else key}
