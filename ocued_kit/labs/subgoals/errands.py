"""A kitchen in which an episode is an errand: reach these sub-goals, in this order."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs import kitchen
from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Outcome
from ocued_kit.envs.kitchen.codes import SOUP_REWARD
from ocued_kit.errors import about
from ocued_kit.labs.subgoals.graph import Graph
from ocued_kit.labs.subgoals.predicates import GOAL, PREDICATES, truths


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Errand(kitchen.Level):
    """A level, and the nodes of the graph that the chefs must reach in it."""

    route: Array  # bool[node]. Edges point forwards, so the nodes say in what order.


class State(kitchen.State):
    """The kitchen's state, and the sub-goals that are left."""

    to_do: Array  # bool[node]
    subgoal: Array  # bool[predicate]: that of the first node still to do.


@ENVIRONMENTS.register("subgoal-kitchen")
@dataclass(frozen=True)
class SubgoalKitchen(kitchen.Kitchen):
    """A kitchen in which each sub-goal is rewarded like a soup, and the last ends the episode.

    On a plain level, the errand is the first of `paths`. The default is sparse reward.
    """

    time_limit: int = 100
    paths: str = GOAL  # As `Graph.from_text` reads them.

    solved_above = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        with about("env.paths"):
            object.__setattr__(self, "paths", self.graph.to_text())

    @cached_property
    def graph(self) -> Graph:
        """The graph that `paths` describes."""
        return Graph.from_text(self.paths)

    def reset(self, key: Array, level: kitchen.Level | str) -> State:
        usual = np.isin(self.graph.nodes, self.graph.paths[0])
        to_do = level.route if isinstance(level, Errand) else jnp.asarray(usual)
        first = super().reset(key, level)
        parts = {field.name: getattr(first, field.name) for field in fields(first)}
        return State(**parts, to_do=to_do, subgoal=self._next(to_do))

    def step(self, key: Array, state: Any, actions: Any) -> tuple[State, Outcome]:  # type: ignore[override]
        """A step of the kitchen, which passes one sub-goal at most."""
        state, outcome = super().step(key, state, actions)
        reached = (truths(state, outcome.reward) & state.subgoal).any()
        to_do = state.to_do & ~(reached & (jnp.cumsum(state.to_do) == 1))
        ends = {"done": outcome.done | ~to_do.any(), "truncated": outcome.done & to_do.any()}
        state = state.replace(to_do=to_do, subgoal=self._next(to_do))
        return state, outcome.replace(taught=SOUP_REWARD * reached, **ends)

    def _next(self, to_do: Array) -> Array:
        meanings = np.array(self.graph.nodes)[:, None] == list(PREDICATES)
        return jnp.asarray(meanings)[to_do.argmax()]


@VIEWS.register("route-and-subgoal")
class SubgoalView(kitchen.RouteView):
    """The route view, and the sub-goal to reach next."""

    env_name = "subgoal-kitchen"

    def observe(self, context: Array, state: Any, seat: Array) -> Array:
        return jnp.concatenate([super().observe(context, state, seat), state.subgoal])
