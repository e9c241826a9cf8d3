"""An arena that remembers its game and speaks NumPy, as Gymnasium and PettingZoo expect."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import numpy as np

from ocued_kit.adapters.arena import Arena, ArenaState
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.contract import Outcome
from ocued_kit.errors import KitError, unknown

RENDERING = {"render_modes": ["rgb_array"], "render_fps": 8}
TILE = 48


class StatefulArena:
    """The episode in progress."""

    def __init__(self, arena: Arena, render_mode: str | None, partner: object = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render mode", str(render_mode), ["rgb_array"])
        self.arena, self.render_mode = jax.device_put(arena), render_mode
        self.function = partner if callable(partner) else None
        self.now: ArenaState | None = None
        self.done = True

    def reset(self, random: np.random.Generator) -> np.ndarray:
        """The first observations of an episode, whose chance all comes from `random`."""
        refuse_fork()
        self.key, key = jax.random.split(jax.random.key(random.integers(2**31)))
        self.now, self.done = self.arena.reset(key), False
        self.caller = self.arena.caller(self.function)
        return self.observe()

    def observe(self) -> np.ndarray:
        """[seat, ...]: what the agents see now."""
        return np.array(self.arena.observe(self._started()))

    def step(self, actions: Sequence[Any]) -> tuple[np.ndarray, Outcome]:
        """Take an action for each seat. It is checked, because JAX would silently clip it."""
        refuse_fork()
        if self.done:
            raise KitError("No episode is in progress. Call reset first.")
        count = self.arena.env.actions
        if not all(np.ndim(action) == 0 and action in range(count) for action in actions):
            raise KitError(f"An action is a whole number from 0 to {count - 1}. Got {actions}.")
        arena = self.arena.after_asking(self.caller, self._started())
        self.key, self.now, *answer = _step(arena, self.key, self.now, np.array(actions, np.int32))
        seen, outcome = jax.tree.map(np.array, answer)
        self.done = bool(outcome.done)
        return seen, outcome

    def render(self) -> np.ndarray | None:
        """uint8[height, width, 3], if that was asked for."""
        if self.render_mode is None:
            return None
        return np.array(self.arena.env.draw([self._started().state], [""], TILE).convert("RGB"))

    def _started(self) -> ArenaState:
        if self.now is None:
            raise KitError("There is nothing to see yet. Call reset first.")
        return self.now


def is_fork() -> bool:
    """Whether this process was forked from one in which an adapter had started JAX."""
    return _first_process() != os.getpid()


@cache
def _first_process() -> int:
    return os.getpid()  # A fork inherits the cached answer.


def refuse_fork() -> None:
    """Refuse to run in a fork, which would wait for ever for JAX's missing threads."""
    if is_fork():
        raise KitError(
            "JAX cannot run in a forked process. Have workers spawned: in a script, under "
            '`if __name__ == "__main__":`, first call multiprocessing.set_start_method("spawn"). '
            'Gymnasium\'s make_vec also takes vector_kwargs={"context": "spawn"}.'
        )


def ending(outcome: Outcome) -> tuple[bool, bool]:
    """Whether the episode was terminated, and whether it was truncated."""
    return bool(outcome.done and not outcome.truncated), bool(outcome.truncated)


@quick_jit
def _step(arena: Arena, key: Any, state: ArenaState, actions: Any) -> Any:
    key, step_key = jax.random.split(key)
    state, outcome, _ = arena.step(step_key, state, actions)
    return key, state, arena.observe(state), outcome
