"""Recorded games, to see that a device plays the rules and draws the views as a CPU does."""

import hashlib
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS
from ocued_kit.envs.stacks import stack, unstack

RECORDING = Path(__file__).with_name("recorded.json")  # From scripts/record_rules.py.
OTHER_VIEWS = {"kitchen": ("local", "route"), "maze": ("ahead",)}
SCALE = 30_000  # It makes every reward and every entry of a view whole, so rounding cannot matter.


def replay(env_name: str, games: list[dict[str, Any]]) -> dict[str, Any]:
    """The outputs of the rules and of each view, as arrays that begin `[game, time]`.

    A game has a `level`, its first `facing`, and each agent's `actions` as digits.
    """
    env: Any = ENVIRONMENTS[env_name]()
    key, views = jax.random.key(0), {name: VIEWS[name]() for name in OTHER_VIEWS[env_name]}

    def play(level: Any, facing: jax.Array, actions: jax.Array) -> dict[str, Any]:
        contexts = {name: view.prepare(level) for name, view in views.items()}

        def step(state: Any, actions: jax.Array) -> tuple[Any, dict[str, Any]]:
            state, outcome = env.step(key, state, actions)
            parts = {"rules": (env.observe(state), outcome.reward, outcome.shaped, outcome.done)}
            for name, view in views.items():
                observe = jax.vmap(view.observe, (None, None, 0))
                parts[f"{name} view"] = observe(contexts[name], state, jnp.arange(env.agents))
            return state, parts

        return jax.lax.scan(step, env.reset(key, level).replace(facing=facing), actions.T)[1]

    levels = stack([env.read_level(game["level"]) for game in games])
    facing = np.array([game["facing"] for game in games], np.int32)
    actions = np.array([[list(digits) for digits in game["actions"]] for game in games], np.int32)
    return jax.device_get(jax.jit(jax.vmap(play))(levels, facing, actions))


def checksum(part: Any) -> str:
    """A short text that changes with any number in `part`."""
    whole = [np.rint(SCALE * x.astype(float)).astype("<i4") for x in jax.tree.leaves(part)]
    return hashlib.sha256(b"".join(x.tobytes() for x in whole)).hexdigest()[:16]


def differences() -> list[str]:
    """A line for each part of a recorded game that this device plays differently."""
    return [
        f"Game {number} in the {env_name} differs from the recording in its {name}."
        for env_name, games in json.loads(RECORDING.read_text()).items()
        for number, parts in enumerate(unstack(replay(env_name, games)))
        for name, part in parts.items()
        if checksum(part) != games[number]["checksums"][name]
    ]
