"""An episode that goes on one step at a time, because people are playing in it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import Array

from ocued_kit.adapters.arena import Arena, ArenaState
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.stacks import stack, unstack
from ocued_kit.evaluation.episode import PERSON, Episode
from ocued_kit.evaluation.functions import Caller
from ocued_kit.evaluation.matches import Match
from ocued_kit.evaluation.partners import NoView, Resolved, as_recorded
from ocued_kit.models.building import refuse_joint

_COMPILER = ThreadPoolExecutor(1)


@quick_jit
def _begin(arena: Arena, seed: Array, levels: Any) -> ArenaState:
    return arena.begin(jax.random.key(seed), levels)


@quick_jit
def _step(arena: Arena, seed: Array, state: ArenaState, actions: Array) -> Any:
    return arena.step(jax.random.fold_in(jax.random.key(seed), state.step), state, actions)


class LiveGame:
    """A person in `seat`, beside `partner`. It is stepped as other libraries step theirs."""

    def __init__(
        self, level: Any, partner: Resolved, seat: int, seed: int, steps: int | None = None
    ) -> None:
        match = Match.arrange("stay" if partner == PERSON else partner, level, "self", seed)
        self.env = replace(match.env, time_limit=steps or match.env.time_limit)
        self.seat, self.seed = seat, np.uint32(seed)
        self.players = as_recorded((PERSON, partner) if seat == 0 else (partner, PERSON))
        seats, other = ((0, 1), None) if partner == PERSON else ((seat,), match.player)
        refuse_joint(match.player)
        self._arena = Arena(self.env, NoView(), seats, None, other)
        self._state = _begin(self._arena, self.seed, stack([*match.levels.values()]))
        self._caller = self._arena.caller(partner)
        self.states = unstack(self._state.games.state)
        self.actions: list[np.ndarray] = []
        self.rewards: list[float] = []
        self.done = False
        # The step compiles while the kitchen is shown. A function may remember, so it is spared.
        stays = self._caller and self._arena.caller(lambda seen: self.env.stay_action)
        self.compiled = _COMPILER.submit(self._played, [self.env.stay_action] * 2, stays)

    def step(self, actions: list[int]) -> None:
        """Take people's actions, by seat. That of a seat with no person in it is ignored."""
        self.compiled.result()
        self._state, *played = self._played(actions, self._caller)
        outcome, taken = jax.device_get(played)
        self.states += unstack(self._state.games.state)
        self.actions.append(taken)
        self.rewards.append(float(outcome.reward))
        self.done = bool(outcome.done)

    def episode(self) -> Episode:
        """The game so far."""
        actions, rewards = np.array(self.actions, np.int32), np.array(self.rewards, np.float32)
        return Episode(list(self.states), actions, rewards, self.env, self.players)

    def _played(self, actions: list[int], caller: Caller | None) -> tuple[ArenaState, Any, Array]:
        own = np.array([actions[seat] for seat in self._arena.seats], np.int32)
        arena = self._arena.after_asking(caller, self._state)
        return _step(arena, self.seed, self._state, own)
