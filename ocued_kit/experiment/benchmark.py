"""Environment steps a second, ours and JaxMARL's, measured the same way in one process."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from ocued_kit.envs import kitchen
from ocued_kit.envs.contract import VIEWS, View
from ocued_kit.errors import KitError

LEVEL = "counter_circuit"
STEPS, REPEATS, MAX_ENVS = 400, 11, 16_384
PEER = "JaxMARL"

# `reset(key)` gives a state; `step(key, state, actions)` a state and what must be written out.
Game = tuple[Callable[[Array], Any], Callable[[Array, Any, Array], tuple[Any, Any]]]


def step_rates(envs: int = 256) -> pd.DataFrame:
    """A row for each view, and one for JaxMARL if it is installed: the median of several episodes.

    Both play the same 6 by 9 kitchen with the same random actions, write out both chefs' views
    and the rewards at every step, and never reset.
    """
    if not 1 <= envs <= MAX_ENVS:
        raise KitError(f"envs must be from 1 to {MAX_ENVS:,}, not {envs}.")
    level = kitchen.load_level(LEVEL)
    games = {
        ("ocued-kit", name): _ours(level, VIEWS[name]()) for name in ("grid", "local", "route")
    }
    if find_spec("jaxmarl"):
        games[PEER, "grid"] = _jaxmarl(level)
    episodes = [_episode(game, envs) for game in games.values()]
    table = pd.DataFrame(list(games), columns=["library", "view"]).assign(envs=envs)
    table["steps_per_second"] = envs * STEPS / median_seconds(episodes)
    if (PEER, "grid") in games:
        ratio = table["steps_per_second"] / table["steps_per_second"].iloc[-1]
        table["times_jaxmarl"] = ratio.where(table["view"] == "grid")
    return table


def median_seconds(jobs: Sequence[Callable[[], Any]]) -> np.ndarray:
    """How long each job takes, once compiled. They take turns, so that they share noise."""
    seconds = [[_seconds(job) for job in jobs] for _ in range(1 + REPEATS)]
    return np.median(seconds[1:], axis=0)


def describe_machine() -> str:
    """What a reported rate should name."""
    packages = [
        f"{name} {version(name)}" for name in ("jax", "jaxmarl", "jaxued") if find_spec(name)
    ]
    return ", ".join([jax.devices()[0].device_kind, f"{os.cpu_count()} cores", *packages])


def _ours(level: kitchen.Level, view: View) -> Game:
    env = kitchen.Kitchen()

    def reset(key: Array) -> Any:
        return view.prepare(level), env.reset(key, level)

    def step(key: Array, game: Any, actions: Array) -> tuple[Any, Any]:
        context, state = game
        state, outcome = env.step(key, state, actions)
        views = jax.vmap(view.observe, (None, None, 0))(context, state, jnp.arange(2))
        return (context, state), (views, outcome)

    return reset, step


def _jaxmarl(level: kitchen.Level) -> Game:
    # Its import prints notes, and on the way sets `sys.stdout` back to `sys.__stdout__`.
    with patch.multiple(sys, stdout=sys.stderr, __stdout__=sys.stderr, stderr=sys.stderr):
        from jaxmarl.environments.overcooked import layouts, overcooked

    env = overcooked.Overcooked(layouts.layout_grid_to_dict(level.to_text()), max_steps=STEPS)

    def step(key: Array, state: Any, actions: Array) -> tuple[Any, Any]:
        views, state, *outcome = env.step_env(
            key, state, dict(zip(env.agents, actions, strict=True))
        )
        return state, (views, outcome)

    return lambda key: env.reset(key)[1], step


def _episode(game: Game, envs: int) -> Callable[[], Any]:
    """One compiled episode in `envs` kitchens."""
    reset, step = game
    keys = jax.random.split(jax.random.key(0), envs)
    actions = jax.random.randint(jax.random.key(1), (STEPS, envs, 2), 0, 6)

    # The views ride in the loop's carry, so each step must write them out. Keeping all 400 would
    # mostly measure how fast the system hands out fresh memory.
    @jax.jit
    def play(states: Any, actions: Array) -> Any:
        def advance(carry: Any, actions: Array) -> Any:
            return jax.vmap(step)(keys, carry[0], actions), None

        return jax.lax.scan(advance, jax.vmap(step)(keys, states, actions[0]), actions[1:])

    states = jax.jit(jax.vmap(reset))(keys)
    return lambda: play(states, actions)


def _seconds(job: Callable[[], Any]) -> float:
    began = time.perf_counter()
    jax.block_until_ready(job())
    return time.perf_counter() - began
