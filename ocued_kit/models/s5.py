"""S5 (Smith et al., 2023): a linear memory, so that all steps can be worked out at once."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.models.encoders import dense
from ocued_kit.models.settings import NetworkSettings

STEP_SIZES = (0.001, 0.1)


class S5(nn.Module):
    """A linear map, then the layers. Memory is complex[env, agent, layer, pair]."""

    settings: NetworkSettings

    @nn.compact
    def __call__(self, memory: Array, x: Array, first: Array) -> tuple[Array, Array]:
        x, states = dense(self.settings.memory_size, 1.0, "into")(x), []
        for index in range(self.settings.s5_layers):
            norm, before = nn.LayerNorm(name=f"norm_{index}"), self.settings.s5_norm == "pre"
            system = StateSpace(self.settings.s5_blocks, name=f"system_{index}")
            state, y = system(memory[..., index, :], norm(x) if before else x, first)
            y = nn.gelu(y)
            x += y * nn.sigmoid(dense(x.shape[-1], 1.0, f"gate_{index}")(y))
            x = x if before else norm(x)
            states.append(state)
        return jnp.stack(states, axis=-2), x


class StateSpace(nn.Module):
    """`x' = eigenvalue * x + Bu` and `y = 2 Re(Cx) + Du`, with one of each conjugate pair kept."""

    blocks: int

    @nn.compact
    def __call__(self, state: Array, u: Array, first: Array) -> tuple[Array, Array]:
        width, lecun = u.shape[-1], nn.initializers.lecun_normal()
        values, vectors = hippo(width, self.blocks)
        low, high = np.log(STEP_SIZES)

        def complex_param(name: str, initial: nn.initializers.Initializer) -> Array:
            """Kept as a real and an imaginary part, which every optimiser and file can hold."""
            return self.param(name, lambda key: _parts(initial(key, (width, width))))

        eigenvalue = jax.lax.complex(*complex_param("eigenvalues", lambda *_: values))
        b = complex_param("B", lambda key, shape: lecun(key, shape) @ vectors.conj())
        c = complex_param("C", lambda key, shape: lecun(key, shape, "complex64") @ vectors * 2**0.5)
        d = self.param("D", nn.initializers.normal(1.0), (width,))
        log_step = self.param("log_step", jax.random.uniform, values.shape, float, low, high)

        decay = jnp.exp(eigenvalue * jnp.exp(log_step))  # A zero-order hold.
        drive = (decay - 1) / eigenvalue * jax.lax.complex(u @ b[0], u @ b[1])
        states = linear_scan(state, jnp.where(first[..., None], 0, decay), drive)
        return states[-1], 2 * (states.real @ c[0].T - states.imag @ c[1].T) + d * u


def linear_scan(state: Array, decay: Array, drive: Array) -> Array:
    """Every `state = decay[t] * state + drive[t]`, in parallel. A decay of 0 clears the memory."""

    def chain(earlier: tuple[Array, Array], later: tuple[Array, Array]) -> tuple[Array, Array]:
        return later[0] * earlier[0], later[0] * earlier[1] + later[1]

    return jax.lax.associative_scan(chain, (decay, drive.at[0].add(decay[0] * state)))[1]


def hippo(states: int, blocks: int) -> tuple[np.ndarray, np.ndarray]:
    """Half the eigenvalues, [pair], and eigenvectors, [state, pair], of blocks of HiPPO-N."""
    size = states // blocks
    root = np.sqrt(np.arange(size) + 0.5)
    upper = np.triu(np.outer(root, root), 1)
    turns, vectors = np.linalg.eigh(-1j * (upper - upper.T))
    values = np.tile(-0.5 + 1j * turns[: size // 2], blocks)
    return values, np.kron(np.eye(blocks), vectors[:, : size // 2])


def _parts(number: Array) -> Array:
    return jnp.stack([number.real, number.imag]).astype(jnp.float32)
