"""Muon's idea (Jordan et al., 2024), applied to Adam's step.

A step for a weight matrix is mostly a few strong directions. Bringing its singular values nearer
to one another lets the weak directions learn too, which here takes far fewer samples.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

PASSES = 3
POLYNOMIAL = 3.4445, -4.775, 2.0315  # Muon's: it lifts small singular values, and none above 1.21.
GAIN = 1.2


def even_out(step: dict[str, Any]) -> dict[str, Any]:
    """Adam's `step`, with the matrices of the trunks evened out. All else stays as it is."""
    trunks = {name: layers for name, layers in step.items() if name.endswith("_trunk")}
    return step | jax.tree.map(lambda x: _orthogonalised(x) if x.ndim == 2 else x, trunks)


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
