"""One update at the paper's settings, beside a large matrix product."""

import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

import ocued_kit.lazy_pandas as pd
from ocued_kit.benchmarks.measuring import median_seconds, own_peak, seconds
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners.runner import Runner

SIDE = 4096  # Of the square matrices.


def update_rate() -> "pd.DataFrame":
    """A row for the update, and one for the product, which is timed before and after it."""
    runner = make_plan("baseline_dr_lstm", {}).runner(1)
    state = jax.jit(runner.init)(jax.random.key(0))
    began = time.perf_counter()
    update = jax.jit(runner.update).lower(state).compile()
    compiling = time.perf_counter() - began

    matrix = jax.random.normal(jax.random.key(0), (SIDE, SIDE))
    product = partial(jax.jit(jnp.matmul), matrix, matrix)
    before, taken = median_seconds([product], 5)[0], seconds(partial(update, state))
    table = pd.DataFrame({"work": ["matrix product", "CNN-LSTM update"]})
    table["teraflop"] = [2 * SIDE**3 / 1e12, flop(runner, state.student.player.params) / 1e12]
    table["seconds"] = [(before + median_seconds([product], 5)[0]) / 2, taken]
    table["gigaflop_per_second"] = rate = 1000 * table["teraflop"] / table["seconds"]
    table["share_of_product"] = rate / rate[0]
    return table.assign(compile_seconds=[None, compiling], gigabytes=[None, own_peak()])


def flop(runner: Runner, params: Any) -> int:
    """The multiplications and additions in a round's layers, with convolutions done directly.

    A step goes forward once to act. In each epoch it goes forward, and back to the weights and
    to the inputs, but not to the first layer's input.
    """
    height, width = runner.env.generated_size()
    forward = first = 0
    for path, weights in jax.tree.leaves_with_path(params):
        if weights.ndim > 1:
            cost = 2 * weights.size * (height * width if weights.ndim == 4 else 1)
            forward += cost
            first += cost * (path[-1].key == "kernel_0")
    samples = runner.envs * runner.round_steps * runner.env.agents
    return samples * (forward + runner.ppo.epochs * (3 * forward - first))
