"""An environment whose levels are numbers, so that a curriculum's choices can be read off."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

import ocued_kit as ok
from ocued_kit.envs import Designer
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners.plr import PLRSettings
from ocued_kit.settings import declared_by

EDIT = 1000  # What one edit adds to a level.
CURRICULA = ["dr", "plr", "robust-plr", "parallel-plr", "accel", "parallel-accel"]
CURRICULA += ["paired", "population-paired", "minimax", "sfl"]


@dataclass(frozen=True)
class Digits(Designer):
    """Three digits, none of them 9."""

    time_limit: int = 3
    actions = 10

    def blank(self, key):
        return jnp.int32(0)

    def legal(self, work, time):
        return jnp.arange(10) < 9

    def place(self, work, time, action):
        return 10 * work + action

    def picture(self, work):
        return work[None] / 100

    def level(self, draft):
        return draft.work


@ok.register_env("ladder")
@dataclass(frozen=True)
class Ladder(ok.Environment):
    """Action 1 earns a thousandth of the level, edits aside. Odd levels last half as long."""

    time_limit: int = 4

    agents = 1
    actions = 2
    solved_above = 0.9

    def reset(self, key, level):
        return {"level": level, "time": jnp.int32(0)}

    def step(self, key, state, actions):
        level, time = state["level"], state["time"] + 1
        done = time >= self.time_limit // (1 + level % 2)
        outcome = ok.Outcome(actions[0] * (level % EDIT) / EDIT, jnp.zeros(1), done, done & False)
        return {"level": level, "time": time}, outcome

    def random_level(self, key):
        return jax.random.randint(key, (), 0, EDIT)

    def empty_level(self, key):
        return jax.random.randint(key, (), 0, 50)

    def mutate(self, key, level, edits):
        return level + EDIT * edits

    def designer(self):
        return Digits()

    def describe(self, level):
        return {"height": level % EDIT}

    def write_level(self, level):
        return str(level)


@ok.register_view("rung")
class Rung(ok.View):
    def observe(self, context, state, seat):
        return jnp.array([state["level"] % EDIT / EDIT, state["time"] / 4])


ENVS, ROUND = 6, 6 * 4
SETTINGS = {
    "env.name": "ladder",
    "view": "rung",
    "steps": 8 * ROUND,
    "envs": ENVS,
    "rollout_steps": 2,
    "evaluate_every": 0,
    "snapshot_every": ROUND,
    "network.hidden": [8],
    "ppo.epochs": 1,
    "ppo.optimiser": "adam",
    "ppo.minibatches": 2,
    "reward.scale": 1.0,
}
GROUPS = {
    "plr": PLRSettings(buffer_size=20).model_dump(),
    "accel": {"edits": 2, "start": "random"},
    "teacher": {"hidden": [8], "epochs": 1, "minibatches": 1, "repeats": 2, "replay": 0.5},
    "sfl": {"candidates": 10, "keep": 3, "every": 3, "tries": 3, "share": 0.5},
}


BUILDER = {"teacher.kind": "builder", "teacher.regret": "relative", "teacher.flexible": False}


def settings(curriculum, changes=None):
    groups = declared_by(ok.CURRICULA[curriculum])
    own = {f"{g}.{key}": value for g in groups for key, value in GROUPS[g].items()}
    return SETTINGS | {"curriculum": curriculum} | own | (changes or {})


def runner(curriculum, changes=None):
    return make_plan("quick", settings(curriculum, changes)).runner(1000)


def train(curriculum, changes=None, out=None):
    return ok.train("quick", out, settings=settings(curriculum, changes), progress=False)
