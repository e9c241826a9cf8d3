"""Environment steps a second: the kitchen beside JaxMARL's, and the maze beside jaxued's."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import pandas as pd
from jax import Array

from ocued_kit.benchmarks.timing import median_seconds
from ocued_kit.envs import kitchen, maze
from ocued_kit.envs.contract import VIEWS, Environment, View
from ocued_kit.errors import KitError

STEPS, MAX_ENVS = 400, 16_384

# `reset(key)` gives a state; `step(key, state, actions)` a state and what must be written out.
Game = tuple[Callable[[Array], Any], Callable[[Array, Any, Array], tuple[Any, Any]]]


def kitchen_rates(counts: Sequence[int]) -> pd.DataFrame:
    """A row for each view, and one for JaxMARL if it is installed, at each count of envs."""
    env, level = kitchen.Kitchen(), kitchen.load_level("counter_circuit")
    views = ("grid", "local", "route")
    games = {("ocued-kit", name): ours(env, level, VIEWS[name]()) for name in views}
    if find_spec("jaxmarl"):
        games["JaxMARL", "grid"] = _jaxmarl(level)
    return _rates(env, games, counts)


def maze_rates(counts: Sequence[int]) -> pd.DataFrame:
    """The same for the maze. jaxued's view is the one that we call `minigrid`."""
    env, level = maze.Maze(time_limit=STEPS), maze.load_level("SixteenRooms")
    games = {("ocued-kit", name): ours(env, level, VIEWS[name]()) for name in ("minigrid", "ahead")}
    if find_spec("jaxued"):
        games["jaxued", "minigrid"] = _jaxued(level)
    return _rates(env, games, counts)


def _rates(
    env: Environment, games: Mapping[tuple[str, str], Game], counts: Sequence[int]
) -> pd.DataFrame:
    """All play one level with the same random actions, write out every view, and never reset."""
    for envs in counts:
        if not 1 <= envs <= MAX_ENVS:
            raise KitError(f"envs must be from 1 to {MAX_ENVS:,}, not {envs}.")
    tables, (last, its_view) = [], list(games)[-1]
    for envs in counts:
        table = pd.DataFrame(list(games), columns=["library", "view"]).assign(envs=envs)
        episodes = [episode(env, game, envs) for game in games.values()]
        table["steps_per_second"] = envs * STEPS / median_seconds(episodes)
        if last != "ocued-kit":
            ratio = table["steps_per_second"] / table["steps_per_second"].iloc[-1]
            table[f"times_{last.lower()}"] = ratio.where(table["view"] == its_view)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def ours(env: Environment, level: Any, view: View) -> Game:
    """One of the kit's environments, with every agent's view."""

    def reset(key: Array) -> Any:
        return view.prepare(level), env.reset(key, level)

    def step(key: Array, game: Any, actions: Array) -> tuple[Any, Any]:
        context, state = game
        state, outcome = env.step(key, state, actions)
        views = jax.vmap(view.observe, (None, None, 0))(context, state, jnp.arange(env.agents))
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


def _jaxued(level: maze.Level) -> Game:
    from jaxued.environments.maze import Level, Maze

    env, theirs = Maze(normalize_obs=True), Level.from_str(level.to_text())
    params = env.default_params.replace(max_steps_in_episode=STEPS)

    def step(key: Array, state: Any, actions: Array) -> tuple[Any, Any]:
        view, state, *outcome = env.step_env(key, state, actions[0], params)
        return state, (view, outcome)

    return lambda key: env.reset_env_to_level(key, theirs, params)[1], step


def episode(env: Environment, game: Game, envs: int, steps: int = STEPS) -> Callable[[], Any]:
    """One compiled episode in each of `envs` copies of a game."""
    reset, step = game
    keys = jax.random.split(jax.random.key(0), envs)
    actions = jax.random.randint(jax.random.key(1), (steps, envs, env.agents), 0, env.actions)

    # The views ride in the loop's carry, so each step must write them out. Keeping all 400 would
    # mostly measure how fast the system hands out fresh memory.
    @jax.jit
    def play(states: Any, actions: Array) -> Any:
        def advance(carry: Any, actions: Array) -> Any:
            return jax.vmap(step)(keys, carry[0], actions), None

        written = jax.eval_shape(jax.vmap(step), keys, states, actions[0])[1]
        return jax.lax.scan(advance, (states, jax.tree.map(jnp.zeros_like, written)), actions)

    states = jax.jit(jax.vmap(reset))(keys)
    return lambda: play(states, actions)
