"""The GRU and the LSTM: one step of either, and many steps of the LSTM for quick learning."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.stacks import take

Memory = tuple[Array, ...]  # The cell, and the last output.
UNROLL = 8  # On a GPU, so many steps share the kernels that fetch inputs and store results.


class Core(nn.Module):
    """One step of memory. It forgets everything just before an episode's first step."""

    kind: str
    size: int

    @nn.compact
    def __call__(self, memory: Any, step: tuple[Array, Array]) -> tuple[Any, Array]:
        features, first = step
        memory = jax.tree.map(lambda part: jnp.where(first[..., None], 0.0, part), memory)
        if self.kind == "gru":
            return nn.GRUCell(self.size, name="cell")(memory, features)
        initial = nn.initializers.orthogonal()
        return nn.OptimizedLSTMCell(self.size, kernel_init=initial, name="cell")(memory, features)


def remember(trunk: Any, memory: Any, x: Array, first: Array) -> tuple[Any, Array]:
    """The last memory and every output of a trunk's GRU or LSTM, which joins that module."""
    if _learns_lstm(trunk, first):
        return lstm(trunk.get_variable("params", "core")["cell"], memory, x, first)
    over_time = nn.scan(Core, variable_broadcast="params", split_rngs={"params": False})
    core = over_time(trunk.settings.memory, trunk.settings.memory_size, name="core")
    return core(memory, (x, first))


def share_a_loop(network: Any, first: Array) -> bool:
    """Whether the LSTMs of the actor and the critic have one size, and are learning."""
    return bool(network.settings.hidden) and _learns_lstm(network, first)


def in_one_loop(network: Any, encoded: dict[str, Any], first: Array) -> dict[str, Any]:
    """Both trunks' LSTMs, each from its memory and features. A GPU then starts half the kernels."""
    cells = [network.get_variable("params", f"{who}_trunk")["core"]["cell"] for who in encoded]
    pairs = zip(cells, encoded.values(), strict=True)
    cell, (memory, x) = jax.tree.map(lambda *both: jnp.stack(both), *pairs)
    both = jax.vmap(partial(lstm, first=first))(cell, memory, x)
    return {who: take(both, place) for place, who in enumerate(encoded)}


def _learns_lstm(module: Any, first: Array) -> bool:
    return module.settings.memory == "lstm" and len(first) > 1 and not module.is_initializing()


def lstm(params: Any, memory: Memory, x: Array, first: Array) -> tuple[Memory, Array]:
    """The last memory and every output. `params` are those of an `nn.OptimizedLSTMCell`.

    A step is one matrix product, with the weights on the left, where a CPU need not repack them. So
    inside, arrays are [feature, sample]. The weights' gradient is one more product, after the loop.
    """
    parts = [("h", "kernel"), ("i", "kernel"), ("h", "bias")]
    gates = [jnp.vstack([params[source + gate][name] for source, name in parts]) for gate in "ifgo"]
    time, *shape = first.shape
    inputs = jnp.concatenate([x, jnp.ones_like(x[..., :1])], -1)  # A 1, for the bias.
    memory, outputs = _steps(
        jnp.hstack(gates),
        tuple(jax.lax.collapse(part, 0, -1).T for part in memory),
        jax.lax.collapse(inputs, 1, -1).mT,
        first.reshape(time, 1, -1),
    )
    memory = tuple(part.T.reshape(*shape, -1) for part in memory)
    return memory, outputs.mT.reshape(time, *shape, -1)


def _next_memory(gates: Array, cell: Array) -> Memory:
    write, keep, new, show = jnp.split(gates, 4)
    cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
    return cell, jax.nn.sigmoid(show) * jnp.tanh(cell)


def _scan(step: Any, memory: Memory, steps: Any, reverse: bool = False) -> Any:
    scan = partial(jax.lax.scan, step, memory, steps, reverse=reverse)
    return jax.lax.platform_dependent(cpu=scan, default=partial(scan, unroll=UNROLL))


def _forward(weights: Array, memory: Memory, inputs: Array, first: Array) -> Any:
    forwards = weights.T

    def step(memory: Memory, now: tuple[Array, Array]) -> Any:
        cell, output = (jnp.where(now[1], 0.0, part) for part in memory)
        seen = jnp.concatenate([output, now[0]])
        gates = forwards @ seen
        memory = _next_memory(gates, cell)
        return memory, (memory[1], gates, cell, seen)

    memory, (outputs, *kept) = _scan(step, memory, (inputs, first))
    return (memory, outputs), (weights, first, *kept)


def _backward(kept: Any, gradients: Any) -> Any:
    """`d_x` is the loss's gradient with respect to `x`."""
    (weights, first, gates, cells, seen), (d_memory, d_outputs) = kept, gradients

    def step(d_memory: Memory, now: tuple[Array, ...]) -> Any:
        gates, cell, first, d_output = now
        pull_back = jax.vjp(_next_memory, gates, cell)[1]
        d_gates, d_cell = pull_back((d_memory[0], d_memory[1] + d_output))
        d_output, d_input = jnp.split(weights @ d_gates, [len(cell)])
        d_memory = tuple(jnp.where(first, 0.0, part) for part in (d_cell, d_output))
        return d_memory, (d_gates.T, d_input)

    steps = gates, cells, first, d_outputs
    d_memory, (d_gates, d_inputs) = _scan(step, d_memory, steps, reverse=True)
    d_weights = jax.lax.collapse(seen.swapaxes(0, 1), 1) @ jax.lax.collapse(d_gates, 0, 2)
    return d_weights, d_memory, d_inputs, None


_steps = jax.custom_vjp(lambda *given: _forward(*given)[0])
_steps.defvjp(_forward, _backward)
