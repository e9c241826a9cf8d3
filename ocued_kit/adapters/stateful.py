"""An arena that remembers its game and speaks NumPy, as Gymnasium and PettingZoo expect."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ocued_kit.adapters.arena import Arena, Scene
from ocued_kit.envs.contract import Outcome
from ocued_kit.errors import KitError, unknown

RENDERING = {"render_modes": ["rgb_array"], "render_fps": 8}
TILE = 48


class StatefulArena:
    """The episode in progress."""

    def __init__(self, arena: Arena, render_mode: str | None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render mode", str(render_mode), ["rgb_array"])
        self.arena, self.render_mode = jax.device_put(arena), render_mode
        self.scene: Scene | None = None
        self.done = True

    def reset(self, random: np.random.Generator) -> np.ndarray:
        """The first observations of an episode, whose chance all comes from `random`."""
        self.key, key = jax.random.split(jax.random.key(random.integers(2**31)))
        self.scene, self.done = self.arena.reset(key), False
        return np.array(self.arena.observe(self.scene))

    def step(self, actions: Sequence[Any]) -> tuple[np.ndarray, Outcome]:
        """JAX would silently clip an action that is out of range, so it is checked here."""
        if self.done:
            raise KitError("No episode is in progress. Call reset first.")
        count = self.arena.env.actions
        if not all(np.ndim(action) == 0 and action in range(count) for action in actions):
            raise KitError(f"An action is a whole number from 0 to {count - 1}. Got {actions}.")
        self.key, self.scene, *answer = _step(
            self.arena, self.key, self.scene, np.array(actions, np.int32)
        )
        seen, outcome = jax.tree.map(np.array, answer)
        self.done = bool(outcome.done)
        return seen, outcome

    def render(self) -> np.ndarray | None:
        """uint8[height, width, 3], if that was asked for."""
        if self.render_mode is None:
            return None
        if self.scene is None:
            raise KitError("There is nothing to draw yet. Call reset first.")
        return np.array(self.arena.env.draw([self.scene.state], [""], TILE).convert("RGB"))


def ending(outcome: Outcome) -> tuple[bool, bool]:
    """Terminated, and truncated."""
    return bool(outcome.done and not outcome.truncated), bool(outcome.truncated)


@jax.jit
def _step(arena: Arena, key: Any, scene: Scene, actions: Any) -> Any:
    key, step_key = jax.random.split(key)
    scene, outcome = arena.step(step_key, scene, actions)
    return key, scene, arena.observe(scene), outcome
