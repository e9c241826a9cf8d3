"""Train `chef/init.safetensors`, which the shipped `chef` starts from: two stages of `chef-detour`.

    python scripts/train_start.py FOLDER

Training happens in FOLDER, and goes on from whatever is there. It takes an hour on one core.
"""

import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import take, unstack

# The team view, and partners with more kinds of flaw.
STRANGERS: dict[str, Any] = {
    "view": "team",
    "steps": 40_960_000,
    "ppo.learning_rate": 1.5e-3,
    "ppo.entropy": 0.012,
    "ppo.entropy_anneal": 0.3,
    "ppo.discount": 0.985,
    "reward.shaping_start": 0.3,
    "reward.shaping_end": 0.15,
    "pairing.noise": 0.8,
    "pairing.flawless": 0.35,
    "pairing.pauses": 0.15,
    "pairing.slow": 0.3,
    "pairing.blind_spots": 0.45,
    "pairing.selfish": 0.15,
}
# Half of the kitchens need a hand-off. It explores more, to find the counter that a stranger uses.
HAND_OFFS = STRANGERS | {
    "curriculum": "dr",
    "steps": 36_864_000,
    "evaluate_every": 6_144_000,
    "snapshot_every": 36_864_000,
    "ppo.entropy": 0.03,
    "ppo.entropy_anneal": 0.12,
    "ppo.discount": 0.99,
    "pairing.noise": 0.7,
    "pairing.flawless": 0.6,
    "pairing.pauses": 0.1,
    "pairing.blind_spots": 0.55,
    "pairing.selfish": 0.1,
}


def kitchens(count: int = 1000) -> list[kitchen.Level]:
    """Generated ones: `count` in which something must be passed, and as many others."""
    env = kitchen.Kitchen(generator="rooms")
    drawn = jax.jit(jax.vmap(env.random_level))(jax.random.split(jax.random.key(0), 8 * count))
    facts = jax.jit(jax.vmap(env.describe))(drawn)
    passes = facts["pass_onions"] | facts["pass_plates"] | facts["pass_soup"]
    kinds = passes, ~passes & facts["solvable"]
    levels = unstack(take(drawn, np.concatenate([np.flatnonzero(kind)[:count] for kind in kinds])))
    return [level for level in levels if not env.is_test_level(level)]


if __name__ == "__main__":
    folder, first = Path(sys.argv[1]), STRANGERS | {"sfl.every": 20}
    run = ok.train("chef", folder / "strangers", init="chef-detour", settings=first)
    ok.train("chef", folder / "hand-offs", init=run, levels=kitchens(), settings=HAND_OFFS)
