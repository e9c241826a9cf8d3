"""One game, stepped from outside. The adapters only change the form of what goes in and out."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ocued_kit.arguments import whole
from ocued_kit.envs.contract import MAX_TIME, Environment, Outcome, Player, View
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.envs.stacks import count_of, stack, take
from ocued_kit.errors import KitError, unknown
from ocued_kit.evaluation.functions import Caller, StandIn, shown_to, view_for
from ocued_kit.evaluation.levels import fitted, named_levels, required_size
from ocued_kit.evaluation.partners import BASELINES, Who, partner_for, resolve
from ocued_kit.learning.rollout import Episodes, Seat, prepare, rollout, start


class ArenaState(struct.PyTreeNode):
    """A batch of one game, with what the views have worked out about its level."""

    levels: Any
    contexts: list[Any]
    games: Episodes
    step: Array  # int[]: the steps taken. This and `done` are the fields of JaxMARL's states.
    done: Array  # bool[]: whether the last step ended the episode.

    @property
    def state(self) -> Any:
        """The environment's own state."""
        return take(self.games.state, 0)


class Arena(struct.PyTreeNode):
    """The caller plays the agents in `seats`, and `partner` any other."""

    env: Environment = struct.field(pytree_node=False)
    view: View = struct.field(pytree_node=False)
    seats: tuple[int, ...]
    given_levels: Any  # A stack to draw from, or None for the generator.
    partner: Player | None

    @classmethod
    def of(
        cls,
        levels: Any,
        view: str | None,
        env: str | Environment,
        partner: Who | None = None,
        seat: int = 0,
        max_steps: int | None = None,
    ) -> "Arena":
        """Check a user's arguments, and load what they name."""
        is_name = isinstance(env, str)
        env = EnvSettings(name=env).build() if isinstance(env, str) else env
        seen_by = view_for(env, view)
        if seat not in range(env.agents):
            raise KitError(f"seat must be from 0 to {env.agents - 1}, not {seat!r}.")
        other = None if partner is None else resolve(partner, BASELINES, "partner")
        player = None if other is None else partner_for(env, other)
        if player and player.is_joint:
            print("The partner is a joint policy, not trained to play one seat.", file=sys.stderr)

        size, given = required_size([other]), None
        if levels is not None:
            named = named_levels(env, levels)
            size = size or max(env.size_of(level) for level in named.values())
            given = stack(list(fitted(env, named, size).values()))
            if is_name and env.for_evaluation() != env and _any_is_for_scoring(env, named):
                env = env.for_evaluation()
        elif size not in (None, env.generated_size()):
            raise KitError(f"The partner's view is fixed at {size}. Give env that size.")
        if max_steps is not None:
            env = replace(env, time_limit=whole("max_steps", max_steps, 1, MAX_TIME))
        return cls(env, seen_by, (*range(env.agents),) if other is None else (seat,), given, player)

    @jax.jit
    def reset(self, key: Array) -> ArenaState:
        """A new episode, on a newly drawn level."""
        level_key, start_key = jax.random.split(key)
        if self.given_levels is None:
            levels = take(self.env.random_level(level_key), None)
        else:
            picked = jax.random.randint(level_key, (1,), 0, count_of(self.given_levels))
            levels = take(self.given_levels, picked)
        return self.begin(start_key, levels)

    @jax.jit
    def begin(self, key: Array, levels: Any) -> ArenaState:
        """A new episode, on a stack of one level."""
        seats = self._seated()
        games, contexts = start(self.env, key, levels, seats), prepare(levels, seats)
        return ArenaState(levels, contexts, games, jnp.int32(0), jnp.bool(False))

    @jax.jit
    def step(self, key: Array, state: ArenaState, actions: Any) -> tuple[ArenaState, Outcome, Any]:
        """Take the view's `actions`, one for each of `seats`. Also return what every agent did."""
        seats = self._seated(actions)
        games, played = rollout(self.env, key, state.levels, state.contexts, seats, state.games, 1)
        games = games.replace(state=take(played.state, 0))
        outcome, taken = take((played.outcome, played.actions), (0, 0))
        return state.replace(games=games, step=state.step + 1, done=outcome.done), outcome, taken

    @jax.jit
    def observe(self, state: ArenaState) -> Array:
        """[seat, ...]: what the caller's agents see."""
        return shown_to(self._seated()[0], state.contexts[0], state.games)[0]

    def caller(self, partner: object) -> Caller | None:
        """The object that calls `partner` through one episode, if that is a Python function."""
        return Caller(partner, self.env, games=1, agents=1) if callable(partner) else None

    def after_asking(self, caller: Caller | None, state: ArenaState) -> "Arena":
        """The arena for the next step. If the partner is a function, it has now chosen."""
        if caller is None or self.partner is None:
            return self
        chosen = caller.choose(self._partner_sees(state))
        return self.replace(partner=StandIn(self.partner.view, chosen))

    def box(self) -> tuple[Any, Any, tuple[int, ...], Any]:
        """The least and greatest values of an observation, its shape and its type."""
        seen = jax.eval_shape(lambda: self.observe(self.reset(jax.random.key(0))))
        shape, dtype = seen.shape[1:], seen.dtype
        if (highest := vars(type(self.view)).get("highest")) is not None:
            return np.zeros(shape, dtype), np.full(shape, highest, dtype), shape, dtype
        low, high = (0, 255) if dtype == jnp.uint8 else (-np.inf, np.inf)
        return low, high, shape, dtype

    @jax.jit
    def _partner_sees(self, state: ArenaState) -> Array:
        return shown_to(self._seated()[1], state.contexts[1], state.games)

    def _seated(self, actions: Any = 0) -> list[Seat]:
        own = Seat(StandIn(self.view, actions), jnp.array([self.seats]))
        return [own, Seat(self.partner, 1 - own.agents)] if self.partner else [own]


def refuse_keywords(adapter: type, keywords: Mapping[str, Any]) -> None:
    """Name a keyword that the adapter lacks, such as one of MiniGrid's or of JaxMARL's."""
    if keywords:
        *known, _ = inspect.signature(adapter).parameters
        advice = "Other settings go into env, as in env=maze.Maze(walls=25)."
        raise unknown("keyword", next(iter(keywords)), known, advice)


def _any_is_for_scoring(env: Environment, levels: Mapping[str, Any]) -> bool:
    """Whether one of these levels is in a set on which the kit scores policies."""
    fixed = {level for group in env.level_sets().values() for level in group.values()}
    return any(level in fixed or env.is_test_level(level) for level in levels.values())
