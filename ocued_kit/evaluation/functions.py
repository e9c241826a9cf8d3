"""A plain Python function in a seat: what it is shown, and how its answers become actions.

No compiled program ever holds the function. It is called between steps, in the user's own thread.
"""

import math
import reprlib
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import VIEWS, Decision, Environment, Observation, Player, View
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.errors import KitError, about
from ocued_kit.learning.rollout import Episodes, Seat, look

Function = Callable[..., Any]  # From an observation to an action, or a class of such.


class StandIn(Player):
    """Takes the actions that a function, a person or another library has just chosen."""

    actions: Any = None  # int[env, agent]

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        if self.actions is None:
            raise KitError("A Python function cannot play here, because all the game is compiled.")
        return memory, Decision(jnp.broadcast_to(self.actions, observation.first.shape))


class Caller:
    """Calls a function for the agents of a seat, through one episode of each of some games."""

    def __init__(self, function: Function, env: Environment, games: int, agents: int) -> None:
        self.name, self.actions = name_of(function), env.actions
        is_class = isinstance(_inner(function), type)  # Each agent then has a memory of its own.
        self.agents = [
            [function() if is_class else function for _ in range(agents)] for _ in range(games)
        ]

    def choose(self, observations: Array, playing: Any = (0,)) -> np.ndarray:
        """int[env, agent], for `observations`, [env, agent, ...]. Games not `playing` get 0."""
        seen = np.array(observations)  # A copy, which the function may change or keep.
        actions = np.zeros(seen.shape[:2], np.int32)
        for game in playing:
            for place, agent in enumerate(self.agents[game]):
                actions[game, place] = self._action(agent(seen[game, place]))
        return actions

    def _action(self, answer: Any) -> int:
        """Check the function's answer, because JAX would silently round or clip a wrong one."""
        is_many = math.prod(getattr(answer, "shape", ())) != 1
        number = answer.item() if hasattr(answer, "item") and not is_many else answer
        if isinstance(number, int) and not isinstance(number, bool) and 0 <= number < self.actions:
            return number
        shown = f"an array of shape {tuple(answer.shape)}" if is_many else reprlib.repr(number)
        wanted = f"one action, an integer from 0 to {self.actions - 1}"
        raise KitError(f"{self.name} returned {shown}. It must return {wanted}.")


def name_of(function: Function) -> str:
    """The function's own name, or that of its class."""
    inner = _inner(function)
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def view_named_by(function: Function) -> str | None:
    """The view that a function asks for in its attribute `view`, if it does."""
    name = getattr(function, "view", getattr(_inner(function), "view", None))
    if not isinstance(name, str | None):
        wanted = f'the name of a view, such as "grid", not {type(name).__name__}'
        raise KitError(f"{name_of(function)}.view must be {wanted}.")
    return name


def stand_in(env: Environment, function: Function) -> StandIn:
    """The player for a function, if it can play `env`."""
    inner, view = _inner(function), view_named_by(function)
    with about(name_of(function)):
        if isinstance(inner, type) and "__call__" not in dir(inner):
            raise KitError("To play, a class needs a method __call__(self, observation).")
        return StandIn(view_for(env, view))


def view_for(env: Environment, view: str | None) -> View:
    """The view of that name, or else the usual one. The adapters choose theirs in this way too."""
    name = EnvSettings.of(env).name
    if not (view := view or env.usual_view):
        raise KitError(f"The {name} has no usual view. Name one.")
    seen_by = VIEWS[view]()
    if seen_by.env_name not in (None, name):
        raise KitError(f"The view {view!r} is for the {seen_by.env_name}, not the {name}.")
    return seen_by


def shown_to(seat: Seat, context: Any, games: Episodes) -> Array:
    """What a seat sees, [env, agent, ...]. A view of several parts is joined into one array."""
    parts = jax.tree.leaves(look(seat, context, games.state, games.first).own)
    whole = jnp.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=-1)
    whole = parts[0] if len(parts) == 1 else whole
    return whole.astype(jnp.promote_types(whole.dtype, jnp.uint8))


def _inner(function: Function) -> Function:
    return _inner(function.func) if isinstance(function, partial) else function
