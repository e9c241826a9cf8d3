"""Groups of settings, how code declares its own, and plain messages for values that are wrong."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from ocued_kit.errors import KitError, unknown
from ocued_kit.storage.files import THOUSANDS, Grouped

NOT_A_NUMBER = "Input should be a number, not true or false"
GROUPED = "Write a whole number with no point in it, as in 500000"
COMMON = ("ppo", "reward", "settings")  # The groups that every curriculum or network is handed.


class Settings(BaseModel):
    """Frozen, hashable values that refuse unknown keys. Subclass it for a group of your own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    registries: ClassVar[Mapping[str, Any]] = {}  # For each key whose value is a registered name.

    @field_validator("*", mode="wrap")
    @classmethod
    def _numbers_are_numbers(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        value = validate(given)
        if cause := _misread(given, value):
            raise PydanticCustomError("misread", cause)
        return value

    @classmethod
    def checked(cls, values: Any, prefix: str = "", also: Sequence[str] = ()) -> Self:
        """Build from plain values, or name the first wrong one. `also` are more keys to suggest."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise explain(error, [*cls.dotted_keys(prefix), *also], prefix) from None

    @classmethod
    def dotted_keys(cls, prefix: str = "") -> list[str]:
        """Every key, with those of nested groups written as `group.key`."""
        keys: list[str] = []
        for name, field in cls.model_fields.items():
            kind: Any = field.annotation
            keys += kind.dotted_keys(f"{prefix}{name}.") if _is_group(kind) else [prefix + name]
        return keys


def declared_by(owner: Any) -> dict[str, type[Settings]]:
    """The groups of a curriculum, network or score: its fields or arguments of such a type."""
    groups = {}
    for part in reversed(getattr(owner, "__mro__", [owner])):
        for name, kind in getattr(part, "__annotations__", {}).items():
            if isinstance(kind, str):  # As under `from __future__ import annotations`.
                kind = getattr(sys.modules.get(part.__module__), kind, None)
            if _is_group(kind) and not (name in COMMON and is_built_in(kind)):
                groups[name] = kind
    return groups


def groups_for(owner: Any, given: Mapping[str, Any], also: Sequence[str] = ()) -> dict[str, Any]:
    """The groups that `owner` declares, each with the values that `given` has under its name."""
    groups = {}
    for name, kind in declared_by(owner).items():
        if name not in (defaults := _defaults(owner)):
            decorator = "@dataclass(frozen=True, eq=False, kw_only=True)"
            raise KitError(f"To have the settings {name}.*, {owner.__name__} needs {decorator}.")
        values = given.get(name, {})
        if isinstance(values, dict | Settings):
            usual = dict(defaults[name]) if isinstance(defaults[name], Settings) else {}
            spelling = {key.lower(): key for key in kind.model_fields}
            values = usual | {spelling.get(key, key): v for key, v in dict(values).items()}
        groups[name] = kind.checked(values, f"{name}.", also)
        if lists := [key for key, value in groups[name] if isinstance(value, list | dict | set)]:
            raise KitError(f"{name}.{lists[0]} must be hashable. Declare it as a tuple.")
    return groups


def set_by_class(owner: Any) -> set[str]:
    """The dotted keys that `owner` sets in the defaults of its groups."""
    groups = {name: x for name, x in _defaults(owner).items() if isinstance(x, Settings)}
    return {f"{name}.{key}" for name, group in groups.items() for key in group.model_fields_set}


def _defaults(owner: Any) -> dict[str, Any]:
    """The default of each argument of a function, or of each group that a class declares."""
    if not is_dataclass(owner):
        return {name: p.default for name, p in inspect.signature(owner).parameters.items()}
    own = [field for field in fields(owner) if field.name in declared_by(owner)]
    return {f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in own}


def is_built_in(thing: Any) -> bool:
    """Whether a class or function is the kit's, and not a user's."""
    return module_of(thing).partition(".")[0] == "ocued_kit"


def module_of(thing: Any) -> str:
    """Where a class or function was written. `functools.wraps` overwrites its `__module__`."""
    return str(getattr(thing, "__globals__", {}).get("__name__", thing.__module__))


def _is_group(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)


def refuse_misread(key: str, given: Any, value: Any) -> None:
    """Refuse a misread setting that is no field of a group. `value` is what `given` became."""
    if cause := _misread(given, value):
        raise KitError(f"The setting {key} cannot be {given!r}. {cause}.", keys=[key])


def _misread(given: Any, value: Any) -> str | None:
    """Why `value` may not be what was meant. Pydantic takes True for 1, and 500.000 for 500.

    Its strict mode would refuse both, but also a list for a tuple.
    """
    if isinstance(given, list | tuple | np.ndarray) and isinstance(value, list | tuple):
        return next(filter(None, map(_misread, given, value)), None)
    if isinstance(given, bool | np.bool_) and type(value) in (int, float):
        return NOT_A_NUMBER
    is_grouped = isinstance(given, Grouped) or (
        isinstance(given, str) and THOUSANDS.fullmatch(given)
    )
    return GROUPED if is_grouped and type(value) is int else None


def explain(error: ValidationError, keys: list[str], prefix: str = "") -> KitError:
    """The first of pydantic's complaints, in one sentence."""
    first = error.errors()[0]
    key = ".".join(map(str, [*prefix.split(".")[:-1], *first["loc"]]))
    if key.rpartition(".")[0] in keys and not key[-1:].isdigit():
        key = key.rpartition(".")[0]  # Where a setting has two types, pydantic adds the one tried.
    if first["type"] == "extra_forbidden":
        if isinstance(first["input"], dict) and first["input"]:
            key += f".{next(iter(first['input']))}"
        return unknown("setting", key, keys)
    if first["type"] == "value_error":  # A validator's own message.
        subject = f"{key if first['loc'] else key + '.*'}: " if prefix else ""
        message = f"{subject}{first['ctx']['error']}"
    elif first["type"] == "missing":
        message = f"The setting {key} is missing."
    elif first["type"] == "model_type":
        inside = [other for other in dict.fromkeys(keys) if other.startswith(f"{key}.")]
        message = f"{key} is a group of settings. Set one of {', '.join(inside)}."
    else:
        message = f"The setting {key} cannot be {first['input']!r}. {first['msg']}."
    return KitError(message, keys=[key])
