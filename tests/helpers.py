"""Small things that many tests need."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning.ppo import PPOSettings, Student
from ocued_kit.models.policy import weight_shapes

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"
KEY = jax.random.key(0)
ENV = kitchen.Kitchen()
ACTIONS = dict(zip("^v><.!", range(6), strict=True))

COMPILED = []  # The name of each program that JAX has lowered or compiled. A test may clear it.
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, fun_name="", **__: (
        event.endswith(("to_mlir_module_duration", "backend_compile_duration"))
        and COMPILED.append(fun_name)
    )
)

ROUND = 4 * 20
TINY = {
    "steps": 4 * ROUND,
    "envs": 4,
    "rollout_steps": 10,
    "evaluate_every": 0,
    "checkpoint_every": ROUND,
    "env.generator": "paper",
    "env.time_limit": 20,
    "network.hidden": [8],
    "ppo.epochs": 2,
    "ppo.minibatches": 2,
    "ppo.optimiser": "adam",
}


def train(out=None, settings=None, **arguments):
    return ok.train("quick", out, settings=TINY | (settings or {}), progress=False, **arguments)


def untrained(settings):
    """A policy with the settings of `train`, whose weights are all 0. It compiles nothing."""
    card = make_plan("quick", TINY | settings).card
    return ok.Policy(card, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), weight_shapes(card)))


def level(*rows):
    return kitchen.Level.from_text("\n".join(rows))


def begin(level, facing=(0, 0), **changes):
    changes = {name: jnp.asarray(value) for name, value in changes.items()}
    return ENV.reset(KEY, level).replace(facing=jnp.array(facing), **changes)


def act(state, first, second=""):
    """Play actions written as ^ v > < . and ! (interact). Returns the last state and outcomes."""
    outcomes = []
    for pair in zip(first.ljust(len(second), "."), second.ljust(len(first), "."), strict=True):
        state, outcome = ENV.step(KEY, state, np.array([ACTIONS[letter] for letter in pair]))
        outcomes.append(outcome)
    return state, jax.tree.map(lambda *steps: np.stack(steps), *outcomes)


def same(first, second):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, first, second)))


def ppo_loss(player, batch, advantage):
    learner = ok.PPO()
    outputs = learner.outputs(Student(player, None, 0), batch)
    return learner.loss(outputs, batch, advantage, PPOSettings())[0]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def turned(level):
    """The level turned a quarter anticlockwise."""
    row, column = np.asarray(level.chefs).T
    chefs = np.stack([level.size[1] - 1 - column, row], axis=1)
    return kitchen.Level(jnp.rot90(level.cells), jnp.asarray(chefs))
