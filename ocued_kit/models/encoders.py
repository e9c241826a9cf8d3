"""From an observation to a vector of features. An encoder sees all steps at once."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ocued_kit.models.convolution import RELU_GAIN, Convolutions
from ocued_kit.models.settings import NetworkSettings
from ocued_kit.models.softmoe import SoftMoE


def dense(width: int, gain: float, name: str, **options: Any) -> nn.Dense:
    """A layer with orthogonal initial weights."""
    return nn.Dense(width, kernel_init=nn.initializers.orthogonal(gain), name=name, **options)


def encode(settings: NetworkSettings, obs: Any) -> Array:
    """[time, env, agent, feature]. Its layers join the module that calls it."""
    dtype, parts = jnp.dtype(settings.precision), jax.tree.leaves(obs)
    for index, part in enumerate(parts):
        if settings.embedding and part.ndim == 4 and part.dtype == bool:
            parts[index] = dense(settings.embedding, 1.0, f"embed_{index}", use_bias=False)(part)

    if settings.encoder != "dense":
        pictures = [index for index, part in enumerate(parts) if part.ndim == 6]
        if not pictures:  # Then all that there is to see counts as a picture of one cell.
            parts, pictures = [_joined(parts)[..., None, None, :]], [0]
        time, envs, agents, *shape = parts[pictures[0]].shape
        batch = parts[pictures[0]].reshape(time, envs * agents, *shape)
        cells = Convolutions(settings, name="convolutions")(batch)
        if settings.encoder == "softmoe":
            cells = SoftMoE(settings.experts, settings.slots, name="softmoe")(cells)
        parts[pictures[0]] = cells.reshape(time, envs, agents, -1)

    x = _joined(parts).astype(dtype)
    for index, width in enumerate(settings.hidden):
        x = nn.relu(dense(width, RELU_GAIN, f"dense_{index}", dtype=dtype)(x))
        if settings.layer_norm:
            x = nn.LayerNorm(dtype=dtype, name=f"norm_{index}")(x)
    return x.astype(jnp.float32)


def _joined(parts: list[Array]) -> Array:
    return jnp.concatenate([part.reshape(*part.shape[:3], -1) for part in parts], axis=-1)
