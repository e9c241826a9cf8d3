"""A round as it is handed to XLA. Lowering it for CUDA needs no GPU."""

import os
import re
import subprocess
import sys

import jax
import pytest
from helpers import KEY

from ocued_kit.experiment.plan import make_plan


def inside(operation, functions):
    """Every operation in this one, and in the functions that it calls."""
    if operation.name == "func.call":
        yield from inside(functions[operation.attributes["callee"].value], functions)
    for block in (block for region in operation.regions for block in region):
        for each in block:
            yield each.operation
            yield from inside(each.operation, functions)


def trips(loop):
    """How often a loop runs if it counts up to a constant, and else None."""
    test = [each.operation for each in loop.regions[0].blocks[0]]
    if [each.name.split(".")[1] for each in test] != ["constant", "compare", "return"]:
        return None
    return int(re.search(r"dense<(\d+)>", str(test[0].attributes["value"]))[1])


def waits(operation):
    """Whether a GPU asks the host what to do next. XLA makes a loop of a scatter to many arrays."""
    if operation.name == "stablehlo.while":
        return trips(operation) is None
    if operation.name == "stablehlo.scatter":
        return len(operation.results) > 1
    if operation.name in ("stablehlo.case", "stablehlo.if"):  # A platform's choice is a constant.
        return len(operation.regions) > 1 and not is_constant(operation.operands[0])
    return False


def is_constant(value):
    return getattr(value.owner, "name", None) == "stablehlo.constant"


def waits_in_step_loops(traced, platform, lengths):
    module = traced.lower(lowering_platforms=(platform,)).compiler_ir()
    functions = {
        each.attributes["sym_name"].value: each.operation
        for each in module.body
        if each.operation.name == "func.func"
    }
    loops = [each for each in inside(functions["main"], functions) if each.name.endswith(".while")]
    loops = [loop for loop in loops if trips(loop) in lengths]
    assert {trips(loop) for loop in loops} == lengths
    return [each.name for loop in loops for each in inside(loop, functions) if waits(each)]


@pytest.mark.parametrize(
    ("preset", "curriculum"),
    [
        ("chef", "sfl"),
        ("gpu", "paired"),
        ("quick", "paired"),
        ("local", "dr"),
        ("quick", "sfl"),
        ("maze", "accel"),
        ("maze", "minimax"),
        ("paper", "dr"),
        ("challenge", "accel"),
    ],
)
def test_no_step_of_a_rollout_makes_a_gpu_wait_for_the_host(preset, curriculum):
    partner = {"partner": "partner-design"} if curriculum == "sfl" else {}
    runner = make_plan(preset, {"curriculum": curriculum} | partner).runner(1)
    lengths = {runner.rollout_steps}
    if curriculum == "minimax" or preset == "gpu":
        lengths.add(runner.env.designer().time_limit)
    if curriculum in ("sfl", "accel"):
        lengths.add(runner.sfl.try_steps if curriculum == "sfl" else runner.round_steps)
    traced = jax.jit(runner.update).trace(jax.eval_shape(runner.init, KEY))
    assert waits_in_step_loops(traced, "cuda", lengths) == []
    if preset == "local":  # A CPU skips the resets that no env needs, and that must be seen.
        assert waits_in_step_loops(traced, "cpu", lengths) == ["stablehlo.case"]


LOWERED = """
import hashlib, jax
from ocued_kit.experiment.plan import make_plan
runner = make_plan("specialist", {"levels": "coord_ring"}).runner(1)
text = jax.jit(runner.update).lower(jax.eval_shape(runner.init, jax.random.key(0))).as_text()
print(hashlib.sha256(text.encode()).hexdigest())
"""


def test_every_process_makes_the_same_program_so_that_the_compilation_cache_finds_it():
    def lowered(seed):
        hashing = os.environ | {"PYTHONHASHSEED": seed}  # It decides the order of a set.
        return subprocess.check_output([sys.executable, "-c", LOWERED], env=hashing).split()[-1]

    assert lowered("1") == lowered("2")
