"""The base of every group of settings, and plain messages for settings that are wrong."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from ocued_kit.errors import KitError, unknown


class Settings(BaseModel):
    """Frozen, hashable values that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any], also: Sequence[str] = ()) -> Self:
        """Build from plain values, or name the first wrong one. `also` are more keys to suggest."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise explain(error, list(dict.fromkeys([*cls.dotted_keys(), *also]))) from None

    @classmethod
    def dotted_keys(cls) -> list[str]:
        """Every key, with those of nested groups written as `group.key`."""
        keys = []
        for name, field in cls.model_fields.items():
            group = next(iter(get_args(field.annotation)), field.annotation)  # It may be optional.
            if isinstance(group, type) and issubclass(group, Settings):
                keys += [f"{name}.{key}" for key in group.dotted_keys()]
            else:
                keys.append(name)
        return keys


def explain(error: ValidationError, keys: list[str], prefix: str = "") -> KitError:
    """The first of pydantic's complaints, in one sentence."""
    first = error.errors()[0]
    key = prefix + ".".join(str(part) for part in first["loc"])
    if key.rpartition(".")[0] in keys and isinstance(first["loc"][-1], str):
        key = key.rpartition(".")[0]  # Where a setting has two types, pydantic adds the one tried.
    if first["type"] == "extra_forbidden":
        if isinstance(first["input"], dict) and first["input"]:
            key += f".{next(iter(first['input']))}"
        return unknown("setting", key, keys)
    if first["type"] == "value_error":
        return KitError(str(first["ctx"]["error"]))
    if first["type"] == "missing":
        return KitError(f"The setting {key} is missing.")
    if first["type"] == "model_type":
        inside = [other for other in keys if other.startswith(f"{key}.")]
        return KitError(f"{key} is a group of settings. Set one of {', '.join(inside)}.")
    return KitError(f"The setting {key} cannot be {first['input']!r}. {first['msg']}.")
