"""Compiling a runner once, for every seed, learning rate, temperature, level and partner."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import lru_cache, partial
from typing import Any

import jax

from ocued_kit.runners.runner import Runner
from ocued_kit.settings import Settings

# A program takes these fields of its runner as arguments. Of a group, it takes the real numbers.
VARIED = ("player", "partner", "given_levels", "anneal_steps", "ppo", "reward", "plr", "teacher")
SIZES = ("replay", "fresh")  # Real numbers that decide the size of an array, and so cannot vary.


@dataclass(frozen=True)
class Blank:
    """A runner without its variables. Those with the same `key` share their programs."""

    key: Hashable
    kind: type[Runner] = field(compare=False)
    fixed: dict[str, Any] = field(compare=False)

    def filled(self, variables: dict[str, Any]) -> Runner:
        """The runner, with these variables."""
        values = dict(self.fixed)
        for name, variable in variables.items():
            values[name] = values[name].model_copy(update=variable) if name in values else variable
        return self.kind(**values)


def program(
    jit: Callable[..., Any], runner: Runner, key: Hashable, *arguments: Any, **options: Any
) -> tuple[Callable[..., Any], jax.stages.Traced]:
    """The program `jit(runner_from, **options)` as a function of `arguments`, and its trace.

    `runner_from(variables)` gives the runner back. Runners with the same `key` get the same
    program. With None, so do all that differ only in their variables.
    """
    fixed, variables = _split(runner)
    blank = Blank(key or (type(runner), *fixed.items()), type(runner), fixed)
    # A user's code may need a variable's value, as in `if rate > 0`. The kit's own never does.
    with suppress(*[Exception] if key else []):
        jitted = _shared(jit, blank, **options)
        return partial(jitted, variables), jitted.trace(variables, *arguments)
    jitted = jit(lambda _: runner, **options)
    return partial(jitted, None), jitted.trace(None, *arguments)


@lru_cache(32)
def _shared(jit: Callable[..., Any], blank: Blank, **options: Any) -> Any:
    return jit(blank.filled, **options)


def _split(runner: Runner) -> tuple[dict[str, Any], dict[str, Any]]:
    """The runner's fixed fields, which compare by value, and then its variables."""
    fixed = {each.name: getattr(runner, each.name) for each in fields(runner) if each.init}
    variables = {}
    for name in filter(fixed.__contains__, VARIED):
        if isinstance(group := fixed[name], Settings):
            variables[name] = {k: x for k, x in group if isinstance(x, float) and k not in SIZES}
            fixed[name] = group.model_copy(update=dict.fromkeys(variables[name]))
        else:
            variables[name] = fixed.pop(name)
    return fixed, jax.device_get(variables)
