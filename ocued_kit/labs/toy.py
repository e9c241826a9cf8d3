"""A toy MDP whose best return is known exactly (after MDP Playground, Rajan et al., 2021).

From every state one action leads to each state. Some sequences of states earn 1, and some states
end the episode.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ocued_kit.arguments import whole
from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, Outcome, View
from ocued_kit.errors import KitError
from ocued_kit.labs.hardness import delayed

__all__ = ["SETTINGS", "Toy"]

MAX_STATES, MAX_DELAY, MAX_SEQUENCES = 64, 1000, 100_000
# RandomState's numbers never change between releases of NumPy, and stored policies rest on them.
GLYPHS = np.random.RandomState(0).random((MAX_STATES, 5, 5, 1)) < 0.5

# Laid over the preset `quick`, these train on the toy in a second, once compiled.
SETTINGS: dict[str, Any] = {
    "env.name": "toy",
    "view": "toy-states",
    "steps": 38_400,
    "envs": 32,
    "rollout_steps": 40,
    "evaluate_every": 0,
    "network.hidden": [64],
    "ppo.optimiser": "adam",
    "ppo.epochs": 2,
    "ppo.minibatches": 4,
    "ppo.learning_rate": 1e-2,
    "ppo.discount": 0.95,
    "ppo.value_weight": 0.5,
    "reward.scale": 0.1,
}


class Dynamics(NamedTuple):
    """The transitions and the rewards of one MDP."""

    leads_to: np.ndarray  # int[state, action]
    rewards: np.ndarray  # float[state, ...]: an axis for each step of a sequence.


class State(struct.PyTreeNode):
    """A moment in an episode."""

    trail: Array  # bool[sequence_length, state]: the last states, the present one last.
    owed: Array  # float[delay]
    time: Array


@ENVIRONMENTS.register("toy")
@dataclass(frozen=True)
class Toy(Environment):
    """The toy MDP, for one agent. `seed` fixes its tables, and a level is the state to start in."""

    time_limit: int = 40
    states: int = 8
    delay: int = 0
    sequence_length: int = 1
    reward_density: float = 0.25  # The share of the sequences of different states that earn.
    terminal_state_density: float = 0.25  # The share of the states that end an episode.
    seed: int = 0

    agents = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("states", self.states, 2, MAX_STATES)
        whole("delay", self.delay, 0, MAX_DELAY)
        whole("seed", self.seed, 0, 2**32 - 1)
        for name in ("reward_density", "terminal_state_density"):
            if not 0 <= getattr(self, name) <= 1:
                raise KitError(f"{name} must be from 0 to 1, not {getattr(self, name)}.")
        if not 1 <= self.sequence_length <= self.safe:
            raise KitError(
                f"sequence_length must be from 1 to the {self.safe} states that are not terminal, "
                f"not {self.sequence_length}."
            )
        if self.states**self.sequence_length > MAX_SEQUENCES:
            raise KitError(f"states ** sequence_length may be {MAX_SEQUENCES:,} at most.")

    @property
    def actions(self) -> int:  # type: ignore[override]
        """There is one action for each state."""
        return self.states

    @property
    def safe(self) -> int:
        """How many states are not terminal. They have the lowest numbers."""
        return self.states - int(self.terminal_state_density * self.states)

    @cached_property
    def tables(self) -> Dynamics:
        """Where actions lead, and which sequences earn. At least one sequence earns."""
        rng = np.random.RandomState(self.seed)
        leads_to = np.array([rng.permutation(self.states) for _ in range(self.states)])
        sequences = rng.permutation(list(permutations(range(self.safe), self.sequence_length)))
        rewards = np.zeros((self.states,) * self.sequence_length, np.float32)
        rewards[tuple(sequences[: max(int(self.reward_density * len(sequences)), 1)].T)] = 1
        return Dynamics(leads_to, rewards)

    def best_return(self) -> float:
        """The most that an episode can earn, by dynamic programming over the last states."""
        rewards = self.tables.rewards[(slice(self.safe),) * self.sequence_length]
        ahead = np.zeros(rewards.shape[1:])  # The best that is still to come after these states.
        for _ in range(self.time_limit - self.sequence_length + 1):
            ahead = (rewards + ahead).max(-1)
        return float(ahead.max())

    def reset(self, key: Array, level: Array) -> State:
        trail = jnp.zeros((self.sequence_length, self.states), bool).at[-1, level].set(True)
        return State(trail, jnp.zeros(self.delay), jnp.int32(0))

    def step(self, key: Array, state: State, actions: Any) -> tuple[State, Outcome]:
        """Take `actions`, int[1]. The state that an episode starts in is part of no sequence."""
        here = jnp.asarray(self.tables.leads_to)[state.trail[-1].argmax(), actions[0]]
        trail, time = jnp.vstack([state.trail[1:], here == jnp.arange(self.states)]), state.time + 1
        earned = jnp.asarray(self.tables.rewards)[tuple(trail.argmax(1))]
        truncated = (here < self.safe) & (time >= self.time_limit)
        done = (here >= self.safe) | truncated
        owed, reward = delayed(state.owed, earned * (time >= self.sequence_length), done)
        return State(trail, owed, time), Outcome(reward, jnp.zeros(1), done, truncated)

    def random_level(self, key: Array) -> Array:
        return jax.random.randint(key, (), 0, self.safe)

    def level_sets(self) -> Mapping[str, Mapping[str, Any]]:
        return {"test": {f"from-{state}": np.int32(state) for state in range(self.safe)}}


@VIEWS.register("toy-states")
class StatesView(View):
    """Shows the last `sequence_length` states, so that no memory is needed."""

    env_name = "toy"

    def observe(self, context: Any, state: State, seat: Array) -> Array:
        return state.trail


@VIEWS.register("toy-picture")
class PictureView(View):
    """Shows only the present state, as a pattern of 5 by 5 cells."""

    env_name = "toy"

    def observe(self, context: Any, state: State, seat: Array) -> Array:
        return jnp.asarray(GLYPHS)[state.trail[-1].argmax()]
