"""Settings that know where they came from, so that a refusal can name the file or the flag."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from tomllib import TOMLDecodeError
from typing import Any, Literal

from ocued_kit.arguments import builtin, is_list, listed
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import reusable
from ocued_kit.experiment.config import Config, dotted, known_groups, registries
from ocued_kit.settings import is_built_in
from ocued_kit.storage.files import parse_toml

SWEEP, ORIGINAL = "sweep.", "original."  # Begin a key that takes a list, and one of the original's.
FREE_TEXT = ("env", "wrappers", "original", "partner", "init", "preset")  # Letter case may matter.
FORMS = {"--set": "KEY=VALUE, such as ppo.epochs=4", "--sweep": "KEY=A,B, such as ppo.epochs=1,4"}


@dataclass(frozen=True)
class Given:
    """The value of one setting."""

    value: Any
    source: str  # Such as "--set", "the preset quick" or a file's path.
    by: Literal["user", "preset", "run"] = "user"  # "run" is a stored run's `config.json`.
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


def from_flag(flag: str, texts: list[str] | None) -> Layer:
    """The layer of every `--set KEY=VALUE`, or of every `--sweep KEY=A,B`."""
    values = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise KitError(f"{flag} needs {FORMS[flag]}, not {text!r}.")
        if flag == "--set":
            values[key] = _as_toml(value)
        else:
            whole = _as_toml(f"[{value}]")  # Its items may be lists, with commas of their own.
            values[key] = whole if isinstance(whole, list) else [*map(_as_toml, value.split(","))]
    layer = given(values, flag)
    if flag == "--sweep" and len(layer) < len(texts or []):
        raise KitError("A key is swept twice. Give all its values to one --sweep.")
    return layer


def _as_toml(text: str) -> Any:
    """The value as TOML reads it, except that text needs no quotes."""
    try:
        return parse_toml(f"value = {text}")["value"]
    except KitError as error:
        if not isinstance(error.__cause__, TOMLDecodeError):
            raise
        return text.strip()


def for_whom(key: str) -> tuple[str | None, str]:
    """The one curriculum that `key` is for, if any, and the setting itself."""
    parts = key.split(".", 2)
    return (parts[1], parts[2]) if parts[0] == "curricula" and len(parts) == 3 else (None, key)


def _plain(key: str, value: Any) -> Any:
    """`value` in Python's own types, and a name in the letter case in which the kit spells it."""
    if key.startswith(SWEEP):
        if isinstance(value, range) or not is_list(value):  # A range may be too long to list.
            return value
        # A float32 prints as 0.1 in its folder's name, and as a float it would be 0.100000001.
        return [
            each if _is_float32(each) else _plain(key[len(SWEEP) :], each) for each in listed(value)
        ]
    setting = for_whom(key)[1]
    if setting == "levels":
        return reusable(value)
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
def naming_sources(values: Layer, *keys: str, suspects: tuple[str, ...] = ()) -> Iterator[None]:
    """End any refusal with the file, flag or preset that gave each value which it is about.

    It is about `keys`, or else the keys that it carries.
    If presets gave all of those, it is also about any of the `suspects` that the user gave.
    """

    def is_about(key: str, wanted: str) -> bool:
        is_part = f"{key}.".startswith(f"{wanted}.") or wanted.startswith(f"{key}.")
        is_name = wanted in (key.removeprefix("wrappers."), str(values[key].value))
        return key == wanted or ((is_part or is_name) and values[key].by != "preset")

    try:
        yield
    except KitError as error:
        wanted = [*(keys or error.keys)]
        users = [key for key in values if values[key].by != "preset"]
        if not any(is_about(key, each) for key in users for each in wanted):
            wanted += [key for key in users if key.startswith(suspects)]
        by_source: dict[str, dict[str, None]] = {}
        for key in sorted(values, key=lambda key: values[key].by == "preset"):
            if any(is_about(key, each) for each in wanted):
                by_source.setdefault(values[key].source, {})[values[key].key] = None
        said = "; ".join(f"{source} gave {', '.join(own)}" for source, own in by_source.items())
        raise KitError(f"{error} ({said})" if said else error) from None
