"""A stack of ReLU convolutions, worked out in the way that suits the device.

XLA's own convolution is the one for a GPU. On a CPU it is several times slower than a matrix
product, so there we use the convolution theorem: go to frequencies, mix the channels at each
frequency, and come back. On a small grid all three steps are plain matrix products.
"""

from collections.abc import Callable, Sequence
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.errors import KitError
from ocued_kit.models.settings import NetworkSettings

Layer = tuple[Array, Array]  # A kernel [side, side, channel, filter], and a bias [filter].
CHUNK = 256
RELU_GAIN = 2**0.5


class Convolutions(nn.Module):
    """From [time, batch, height, width, channel] to [time, batch, cell, filter]."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, pictures: Array) -> Array:
        *shape, height, width, channels = pictures.shape
        side, filters = 3 if min(height, width) > 1 else 1, self.settings.filters
        if self.settings.padding == "valid" and min(height, width) <= (side - 1) * len(filters):
            raise KitError(
                f"{len(filters)} convolutions without padding leave nothing of a picture of "
                f"{height} by {width}. Set network.padding=same, or use fewer network.filters."
            )
        layers = []
        for index, sizes in enumerate(zip((channels, *filters), filters, strict=False)):
            initial = nn.initializers.orthogonal(RELU_GAIN)
            kernel = self.param(f"kernel_{index}", initial, (side, side, *sizes))
            bias = self.param(f"bias_{index}", nn.initializers.zeros, sizes[1:])
            layers.append((kernel, bias))
        layers = jax.tree.map(lambda x: x.astype(self.settings.precision), layers)
        return convolve(pictures, layers, self.settings.padding).reshape(*shape, -1, filters[-1])


def convolve(pictures: Array, layers: Sequence[Layer], padding: str) -> Array:
    """From [time, batch, height, width, channel] to [time, batch, height, width, filter]."""
    return jax.lax.platform_dependent(
        pictures,
        layers,
        cpu=partial(by_frequency, padding=padding),
        default=partial(directly, padding=padding),
    )


def directly(pictures: Array, layers: Sequence[Layer], padding: str) -> Array:
    """With XLA's convolution."""
    x = pictures.swapaxes(0, 1).reshape(-1, *pictures.shape[2:])  # Keeps a sharded batch whole.
    for kernel, bias in layers:
        axes = ("NHWC", "HWIO", "NHWC")
        x = x.astype(kernel.dtype)
        x = jax.lax.conv_general_dilated(x, kernel, (1, 1), padding.upper(), None, None, axes)
        x = jax.nn.relu(x + bias)
    return x.reshape(-1, len(pictures), *x.shape[1:]).swapaxes(0, 1)


def by_frequency(pictures: Array, layers: Sequence[Layer], padding: str) -> Array:
    """The same numbers, from matrix products alone."""
    time, batch, height, width, _ = pictures.shape
    products = []
    for kernel, bias in layers:
        trim = len(kernel) // 2 * (padding == "valid")
        there, turn, back = (
            x.astype(kernel.dtype) for x in _fourier(height, width, len(kernel), trim)
        )
        cos, sin = jnp.tensordot(turn, jax.lax.collapse(kernel, 0, 2).mT, 1)
        products.append((there, jnp.block([[cos, sin], [-sin, cos]]), back, bias))
        height, width = height - 2 * trim, width - 2 * trim

    def through(chunk: Array) -> Array:
        count = len(chunk) * batch
        x = chunk.reshape(count, -1).T.astype(layers[0][0].dtype)  # [cell * channel, picture]
        for there, mix, back, bias in products:
            waves = there @ x.reshape(there.shape[1], -1)
            waves = mix @ waves.reshape(len(mix), -1, count)
            x = back @ waves.reshape(back.shape[1], -1)
            x = jax.nn.relu(x.reshape(len(back), -1, count) + bias[:, None])
        return x.reshape(-1, count).T.reshape(len(chunk), batch, -1)

    return in_chunks(through, pictures, CHUNK).reshape(time, batch, height, width, -1)


def in_chunks(function: Callable[[Array], Array], x: Array, size: int) -> Array:
    """`function` over `x`, [time, batch, ...], in stretches of time with about `size` samples.

    The backward pass works each out again. On a CPU, where a chunk stays in the cache, that costs
    no more than fetching it from memory.
    """
    time, batch = x.shape[:2]
    steps = max(n for n in range(1, max(size // batch, 1) + 1) if time % n == 0)
    results = jax.lax.map(jax.checkpoint(function), x.reshape(-1, steps, *x.shape[1:]))
    return jax.lax.collapse(results, 0, 2)


def _fourier(height: int, width: int, side: int, trim: int) -> tuple[np.ndarray, ...]:
    """Real matrices for cells to frequencies, a kernel's effect on each, and the way back.

    Their shapes are [frequency * 2, cell], [2, frequency, tap] and [cell, frequency * 2], where
    2 is the real and the imaginary part. The way back leaves out `trim` cells on every side.
    """
    period = np.array([height + 1, width + 1])  # A blank row and column keep opposite edges apart.
    frequency = np.indices((height + 1, width + 1)).reshape(2, -1).T
    mirror = np.ravel_multi_index((-frequency % period).T, period)
    # A real picture's mirrored frequencies are conjugates, so one of each pair counts twice.
    weight = 1 + np.sign(mirror - np.arange(len(mirror)))
    frequency, weight = frequency[weight > 0], weight[weight > 0]

    def waves(rows: int, columns: int, start: int) -> tuple[np.ndarray, np.ndarray]:
        cells = np.indices((rows, columns)).reshape(2, -1) + start
        angle = 2 * np.pi * (frequency / period) @ cells
        return np.cos(angle), -np.sin(angle)

    there = np.stack(waves(height, width, 0), 1)
    turn = np.stack(waves(side, side, -(side // 2)))
    back = np.stack(waves(height - 2 * trim, width - 2 * trim, trim), 1)
    back *= weight[:, None, None] / period.prod()
    return there.reshape(2 * len(there), -1), turn, back.reshape(2 * len(back), -1).T
