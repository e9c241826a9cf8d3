"""Table look-ups, which are most of the work of a view."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def look_up(table: ArrayLike, *index: ArrayLike) -> Array:
    """`table[index]`, for an index that is known to be in range."""
    rows = jnp.asarray(table).at[index]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)


def look_up_bytes(table: np.ndarray, index: Array) -> Array:
    """The same for uint8[row, byte]. XLA copies a row entry by entry, so make each four bytes."""
    length = table.shape[1]
    words = look_up(np.pad(table, [(0, 0), (0, -length % 4)]).view(np.uint32), index)
    return jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(*index.shape, -1)[..., :length]
