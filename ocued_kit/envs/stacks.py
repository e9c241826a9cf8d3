"""A stack is many levels (or states, or students) as one pytree with a leading axis."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def stack(levels: Sequence[Any]) -> Any:
    """Levels of one size as a single level with a leading axis, ready for `vmap`."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *levels)


def unstack(batch: Any) -> list[Any]:
    """The levels or states along the leading axis of `batch`."""
    leaves, structure = jax.tree.flatten(jax.device_get(batch))
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]


def count_of(batch: Any) -> int:
    """How many a stack holds."""
    return len(jax.tree.leaves(batch)[0])


def take(batch: Any, index: Any) -> Any:
    """`batch[index]`, as if the stack were one array."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], batch)


def join_stacks(*batches: Any) -> Any:
    """One stack after another."""
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *batches)


def where(flag: Array, first: Any, second: Any) -> Any:
    """All of `first` if the one `flag` is set, and otherwise all of `second`."""
    return jax.tree.map(lambda a, b: jnp.where(flag, a, b), first, second)


def look_up(table: ArrayLike, *index: ArrayLike) -> Array:
    """`table[index]`, but faster, for an index that is known to be in range."""
    rows = jnp.asarray(table).at[index]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)
