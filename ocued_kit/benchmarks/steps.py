"""Environment steps a second: the kitchen beside JaxMARL's, and the maze beside jaxued's."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
from jax import Array

import ocued_kit.lazy_pandas as pd
from ocued_kit.arguments import whole
from ocued_kit.benchmarks.measuring import median_seconds
from ocued_kit.envs import kitchen, maze
from ocued_kit.envs.contract import VIEWS, Environment, View

STEPS, MAX_ENVS = 400, 16_384
MOST_KEPT = 2**18  # Steps of all envs together. More of the grid view would take over 0.7 GB.
# Where the views are written. `steps`: over those of the step before. `kept`: over those of the
# rollout before, as in training. `fresh`: into memory that the system must first allocate.
WAYS = ("steps", "kept", "fresh")

# `reset(key)` gives a state; `step(key, state, actions)` a state and what must be written out.
Stepper = tuple[Callable[[Array], Any], Callable[[Array, Any, Array], tuple[Any, Any]]]


def kitchen_rates(counts: Sequence[int], ways: Sequence[str] = WAYS) -> "pd.DataFrame":
    """A row for each view, and one for JaxMARL if it is installed, at each count of envs."""
    env, level = kitchen.Kitchen(), kitchen.load_level("counter_circuit")
    views = ("grid", "local", "route")
    games = {("ocued-kit", name): ours(env, level, VIEWS[name]()) for name in views}
    if find_spec("jaxmarl"):
        games["JaxMARL", "grid"] = _jaxmarl(level)
    return _rates(env, games, counts, ways)


def maze_rates(counts: Sequence[int]) -> "pd.DataFrame":
    """Like `kitchen_rates`, for the maze. jaxued's view is the one that we call `minigrid`."""
    env, level = maze.Maze(time_limit=STEPS), maze.load_level("SixteenRooms")
    games = {("ocued-kit", name): ours(env, level, VIEWS[name]()) for name in ("minigrid", "ahead")}
    if find_spec("jaxued"):
        games["jaxued", "minigrid"] = _jaxued(level)
    return _rates(env, games, counts, WAYS)


def _rates(env: Environment, games: dict, counts: Sequence[int], ways: Sequence[str]) -> Any:
    """Time `games`, each under its library and view. The first has the view that a peer has too.

    All play one level with the same random actions, write out every view, and never reset.
    """
    labels, tables = pd.DataFrame(list(games), columns=["library", "view"]), []
    alike, peer = labels["view"] == labels["view"][0], labels["library"].iloc[-1].lower()
    for envs in [whole("envs", count, 1, MAX_ENVS) for count in counts]:
        tables.append(table := labels.assign(envs=envs))
        for way in ways:
            rows = table.index if way == "steps" else table.index[alike]
            steps = STEPS if way == "steps" else min(STEPS, MOST_KEPT // envs)
            episodes = [episode(env, list(games.values())[row], envs, steps, way) for row in rows]
            rates = envs * steps / pd.Series(median_seconds(episodes), rows)
            table[f"{way}_per_second"] = rates
            if peer != "ocued-kit":
                name = f"times_{peer}_{way}".removesuffix("_steps")
                table[name] = (rates / rates.iloc[-1]).where(alike)
    return pd.concat(tables, ignore_index=True)


def ours(env: Environment, level: Any, view: View) -> Stepper:
    """The `reset` and `step` of one of the kit's environments. A step gives every agent's view."""

    def reset(key: Array) -> Any:
        return view.prepare(level), env.reset(key, level)

    def step(key: Array, game: Any, actions: Array) -> tuple[Any, Any]:
        context, state = game
        state, outcome = env.step(key, state, actions)
        views = jax.vmap(view.observe, (None, None, 0))(context, state, jnp.arange(env.agents))
        return (context, state), (views, outcome)

    return reset, step


def _jaxmarl(level: kitchen.Level) -> Stepper:
    # Its import prints notes, and on the way sets `sys.stdout` back to `sys.__stdout__`.
    with patch.multiple(sys, stdout=sys.stderr, __stdout__=sys.stderr, stderr=sys.stderr):
        from jaxmarl.environments.overcooked import layouts, overcooked

    env = overcooked.Overcooked(layouts.layout_grid_to_dict(level.to_text()), max_steps=STEPS)

    def step(key: Array, state: Any, actions: Array) -> tuple[Any, Any]:
        by_agent = dict(zip(env.agents, actions, strict=True))
        views, state, *outcome = env.step_env(key, state, by_agent)
        return state, (views, outcome)

    return lambda key: env.reset(key)[1], step


def _jaxued(level: maze.Level) -> Stepper:
    from jaxued.environments.maze import Level, Maze

    env, theirs = Maze(normalize_obs=True), Level.from_str(level.to_text())
    params = env.default_params.replace(max_steps_in_episode=STEPS)

    def step(key: Array, state: Any, actions: Array) -> tuple[Any, Any]:
        view, state, *outcome = env.step_env(key, state, actions[0], params)
        return state, (view, outcome)

    return lambda key: env.reset_env_to_level(key, theirs, params)[1], step


def episode(
    env: Environment, game: Stepper, envs: int, steps: int = STEPS, way: str = "steps"
) -> Callable[[], Any]:
    """A function that plays one episode in `envs` copies of a game, in one of the WAYS."""
    keys = jax.random.split(jax.random.key(0), envs)
    actions = jax.random.randint(jax.random.key(1), (steps, envs, env.agents), 0, env.actions)
    states, step = jax.jit(jax.vmap(game[0]))(keys), partial(jax.vmap(game[1]), keys)

    @partial(jax.jit, donate_argnames="spare", keep_unused=True)
    def play(states: Any, actions: Array, spare: Any) -> Any:
        if way != "steps":
            return jax.lax.scan(step, states, actions)[1]
        # The views ride in the loop's carry, so each step must write them out.
        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(step, states, actions[0])[1])
        return jax.lax.scan(lambda last, now: (step(last[0], now), None), (states, blank), actions)

    if way != "kept":
        return partial(play, states, actions, None)
    kept = jax.tree.map(jnp.zeros_like, play.eval_shape(states, actions, None))

    def over_the_last() -> Any:
        nonlocal kept
        kept = play(states, actions, kept)
        return kept

    return over_the_last
