"""From the ways in which users name levels to levels that every player's view can hold."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ocued_kit.arguments import is_list, listed
from ocued_kit.envs.contract import Environment, Size
from ocued_kit.envs.level_value import LevelValue, is_index_layout, is_text
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError, about
from ocued_kit.models.policy import Policy


def named_levels(env: Environment, levels: Any) -> dict[str, Any]:
    """Levels by name, from a level, name, set's name, file or text, or a list or dict of these."""
    named: dict[str, Any] = {}
    if isinstance(levels, Mapping) and not is_index_layout(levels):
        for name, source in levels.items():
            with about(name):
                found = named_levels(env, source)
            for inner, level in found.items():
                _add(named, str(name) if len(found) == 1 else f"{name}/{inner}", level)
    else:
        levels = reusable(levels)
        for source in levels if isinstance(levels, list) else [levels]:
            for name, level in _expand(env, source):
                _add(named, name, level)
    if not named:
        raise KitError("No levels were given.")
    return named


def reusable(levels: Any) -> Any:
    """Turn a list of any kind into a plain one, which unlike a generator can be read again.

    An array of numbers stays as it is, because in some environments that is a level.
    """
    is_numbers = isinstance(levels, np.ndarray | jax.Array) and levels.dtype.kind not in "OUT"
    return listed(levels) if is_list(levels) and not is_numbers else levels


def one_level(env: Environment, source: Any) -> Any:
    """The level that `source` stands for, which must be just one."""
    level, *others = named_levels(env, source).values()
    if others:
        raise KitError(f"One level is needed here, and that is {1 + len(others)}.")
    return level


def _add(named: dict[str, Any], name: str | None, level: Any) -> None:
    """Number a level that has no name, or whose name is taken."""
    while name is None or name in named:
        name = f"{name or 'level'}-{len(named)}"
    named[name] = level


def _expand(env: Environment, source: Any) -> list[tuple[str | None, Any]]:
    if isinstance(source, str) and source.lower() in env.level_sets():
        return list(env.level_sets()[source.lower()].items())
    if isinstance(source, str) and source.lower() in env.suites() and not Path(source).is_file():
        return list(env.suites()[source.lower()]().items())
    if is_text(source) or is_index_layout(source):
        return [(None, env.read_level(source))]
    if isinstance(source, str | Path):
        return [(Path(source).stem, env.read_level(source))]
    one, played = _level_shape(env), type(env).__name__.lower()
    if len({jax.tree.structure(source), jax.tree.structure(one)}) > 1:
        raise KitError(
            f"This is a level of another environment, and the {played} is being played."
            if isinstance(source, LevelValue)
            else f"A {type(source).__name__} is not a level, or a level's name, file or text."
        )
    is_stack = np.ndim(jax.tree.leaves(source)[0]) > jax.tree.leaves(one)[0].ndim
    return [(None, level) for level in (unstack(source) if is_stack else [source])]


@lru_cache(16)
def _level_shape(env: Environment) -> Any:
    return jax.eval_shape(lambda: env.random_level(jax.random.key(0)))


def required_size(players: Iterable[object]) -> Size | None:
    """The level size that the views of these policies demand, if any does."""
    policies = {who: who.player for who in players if isinstance(who, Policy)}
    fixed = [who for who, x in policies.items() if x.view.fixed_size and not x.network.any_size]
    sizes = {policy.env.generated_size() for policy in fixed}
    if len(sizes) > 1:
        shown = " and ".join(f"{height} by {width}" for height, width in sorted(sizes))
        raise KitError(f"These policies cannot share a level: their views are fixed at {shown}.")
    return sizes.pop() if sizes else None


def fitted(env: Environment, levels: Mapping[str, Any], size: Size | None) -> dict[str, Any]:
    """Each level padded to `size`, or with None to a standard size of its own."""
    padded = {}
    for name, level in levels.items():
        try:
            padded[name] = env.fit(level, size or env.size_of(level))
        except KitError as error:
            raise KitError(
                f"{name} is too large for the policy's view. {error} The grid view is fixed at "
                "the env.height and env.width of training; the other views, and the network "
                "planner, take any size."
            ) from None
    return padded
