"""Run by test_devices.py in a process with three simulated devices. It prints what it finds."""

import json
import sys
from pathlib import Path

import jax
import ladder
from helpers import KEY
from sharing import share_programs

import ocued_kit as ok
from ocued_kit.experiment.engine import mesh_for
from ocued_kit.experiment.plan import make_plan


def flop_on_a_device(devices):
    plan = make_plan("quick", ladder.SETTINGS | {"envs": 768, "devices": devices})
    runner = plan.runner(1)
    with jax.set_mesh(mesh_for(plan.config)):
        lowered = jax.jit(runner.update).lower(jax.eval_shape(runner.init, KEY))
    return lowered.compile().cost_analysis()["flops"]


share_programs()
out, steps = Path(sys.argv[1]), {"steps": 2 * ladder.ROUND}
for name in ladder.CURRICULA:
    ladder.train(name, steps | {"devices": 3}, out / name)
ladder.train(
    "accel",
    {"steps": ladder.ROUND, "anneal_steps": 2 * ladder.ROUND, "devices": 3},
    out / "resumed",
)
for name in ("resumed", "begun on one"):
    ladder.train("accel", steps | {"devices": "all"}, out / name)
found = {"share": flop_on_a_device(3) / flop_on_a_device(1)}
try:
    ladder.train("dr", {"devices": 3, "envs": 8})
except ok.KitError as error:
    found["uneven"] = str(error)
print(json.dumps(found))
