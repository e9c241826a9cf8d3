"""What people pass in Python, as the plain values that the kit works with."""

import math
import os
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ocued_kit.errors import KitError

MAX_ITEMS, MAX_DIGITS = 1_000_000, 100
NOT_LISTS = str | bytes | Mapping | BaseModel  # Although they can be iterated.


def is_list(value: object) -> bool:
    """Whether it can stand for a list: a tuple, a range, an array, a Series, but no frame."""
    is_one = isinstance(value, NOT_LISTS) or callable(value)  # Such as `torch.nn.Sequential`.
    is_one |= hasattr(type(value), "columns") or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_one


def listed(value: Any) -> list[Any]:
    """The items of a list of any kind, or a single thing as a list of one."""
    items = list(islice(value, MAX_ITEMS + 1)) if is_list(value) else [value]
    if len(items) > MAX_ITEMS:  # A range or a generator may have no end.
        raise KitError(f"A list may have {MAX_ITEMS:,} items at most, and this one has more.")
    return items


def builtin(value: Any) -> Any:
    """Python's own lists and numbers in place of those of NumPy, JAX and pandas."""
    if is_list(value):
        return [builtin(item) for item in listed(value)]
    if isinstance(value, int) and abs(value) >= 10**MAX_DIGITS:  # Python could not even print it.
        raise KitError(f"A number may have {MAX_DIGITS} digits at most, and this one has more.")
    return value.item() if getattr(value, "ndim", None) == 0 else value


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """`value` as an `int`, if it is a whole number from `low` to `high`."""
    number = builtin(value)
    span = f"{low:,} or more" if high == math.inf else f"from {low:,} to {high:,}"
    if isinstance(number, bool) or not isinstance(number, int | float) or number % 1:
        raise KitError(f"{name} must be a whole number, {span}, not {value!r}.")
    if not low <= int(number) <= high:
        raise KitError(f"{name} must be {span}, not {number}.")
    return int(number)


def make_whole(frozen: Any, field: str, low: int) -> None:
    """The same for a frozen dataclass's field, which may be given as 6.0 or as NumPy's number."""
    object.__setattr__(frozen, field, whole(field, getattr(frozen, field), low))


def as_path(name: str, value: Any) -> Path:
    """`value` as a path, in which `~` is the home folder."""
    if not isinstance(value, str | os.PathLike):
        raise KitError(f"{name} must be a name or a path, not {type(value).__name__}.")
    try:
        return Path(value).expanduser()
    except RuntimeError:
        raise KitError(f"{value}: a leading ~ stands for a home folder, as in ~/runs.") from None
