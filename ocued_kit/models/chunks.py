"""Working through many steps a few at a time, which a CPU does much faster than all at once."""

from collections.abc import Callable

import jax
from jax import Array


def in_chunks(function: Callable[[Array], Array], x: Array, size: int) -> Array:
    """`function`, from [sample, ...] to [sample, ...], over `x`, [time, batch, ...].

    A chunk has about `size` samples, so that it stays in the cache. The backward pass works each
    out again, which costs no more than fetching it from memory.
    """
    time, batch = x.shape[:2]
    steps = max(n for n in range(1, max(size // batch, 1) + 1) if time % n == 0)
    results = jax.lax.map(jax.checkpoint(function), x.reshape(-1, steps * batch, *x.shape[2:]))
    return results.reshape(time, batch, *results.shape[2:])
