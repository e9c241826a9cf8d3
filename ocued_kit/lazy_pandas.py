"""Stands in for pandas until the first table is made. Annotations put its types in quotes."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):  # Such as `__path__`, which Python itself looks for.
        raise AttributeError(name)
    return getattr(import_module("pandas"), name)
