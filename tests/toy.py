"""A user's own environment and views, small enough that their right answers are known."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

import ocued_kit as ok


@ok.register_env("cue")
@dataclass(frozen=True)
class Cue(ok.Environment):
    """A level is 0 or 1. On the last step, each agent who names it earns the team 1."""

    time_limit: int = 3
    true_end: bool = True

    agents = 2
    actions = 2

    def reset(self, key, level):
        return {"cue": level, "time": jnp.int32(0)}

    def step(self, key, state, actions):
        done = state["time"] + 1 >= self.time_limit
        right = done * (actions == state["cue"]).astype(float)
        outcome = ok.Outcome(right.sum(), right, done, done & (not self.true_end))
        return state | {"time": state["time"] + 1}, outcome

    def random_level(self, key):
        return jax.random.randint(key, (), 0, 2)


@ok.register_view("glimpse")
class Glimpse(ok.View):
    """Shows the cue on the first step only, so that naming it takes memory."""

    def observe(self, context, state, seat):
        return jnp.array([(state["time"] == 0) * (2.0 * state["cue"] - 1), state["time"] / 3, seat])


SETTINGS = {
    "env.name": "cue",
    "view": "glimpse",
    "steps": 6 * 3 * 4,
    "envs": 6,
    "rollout_steps": 3,
    "evaluate_every": 0,
    "network.hidden": [16],
    "network.memory_size": 8,
    "ppo.epochs": 2,
    "ppo.minibatches": 2,
    "ppo.optimiser": "adam",
    "ppo.value_weight": 0.5,
    "reward.scale": 1.0,
}


def train(out=None, settings=None, **arguments):
    return ok.train("quick", out, settings=SETTINGS | (settings or {}), progress=False, **arguments)
