"""The setting `ppo.optimiser=muon`: one more stage after Adam."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

POLYNOMIAL = 3.4445, -4.775, 2.0315  # It lifts small singular values, and none above 1.21.
PASSES, GAIN = 3, 1.2


def even_out(step: Any, without: tuple[str, ...]) -> dict[str, Any]:
    """Muon's idea (Jordan et al., 2024), applied to the matrices of Adam's `step`.

    Such a step is mostly a few strong directions. Bringing its singular values nearer to one
    another lets the weak directions learn too, which here takes far fewer samples. Layers
    whose names begin like one in `without` are left as they are.
    """
    taken = {name: layers for name, layers in step.items() if not name.startswith(without)}
    return step | jax.tree.map(lambda x: _orthogonalised(x) if x.ndim == 2 else x, taken)


def _orthogonalised(step: Array) -> Array:
    """A Newton-Schulz iteration, and then back to entries of about 1, like Adam's own."""
    if len(step) > step.shape[1]:
        return _orthogonalised(step.T).T
    a, b, c = POLYNOMIAL

    def once(_: Array, x: Array) -> Array:
        gram = x @ x.T
        return a * x + (b * gram + c * gram @ gram) @ x

    x = jax.lax.fori_loop(0, PASSES, once, step / (jnp.linalg.norm(step) + 1e-7))
    return GAIN * step.shape[1] ** 0.5 * x
