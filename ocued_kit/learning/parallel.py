"""What lets one update, written for one seed on one device, run for many seeds or on many."""

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import PartitionSpec

from ocued_kit.envs.stacks import where

ENVS = "envs"  # The axis of the device mesh.
THREADS = min(os.cpu_count() or 1, 8)  # Seeds or matches at once. Each needs its own memory.


def spread(batch: Any, axis: int = 0) -> Any:
    """Ask for this axis of every array to be shared out among the run's devices, if it has several.

    No number changes. XLA works out from this where the rest of the computation goes.
    """
    devices = jax.sharding.get_abstract_mesh().shape.get(ENVS, 1)

    def place(array: Array) -> Array:
        if devices == 1 or array.shape[axis] % devices:
            return array
        return jax.lax.with_sharding_constraint(array, PartitionSpec(*[None] * axis, ENVS))

    return jax.tree.map(place, batch)


def only_if(flag: Array | bool, work: Callable[[], Any], otherwise: Any) -> Any:
    """`work()` if `flag` is set, and else `otherwise`, which may leave parts out as in `either`.

    Under `vmap` a plain `cond` would always do the work. This skips it when no seed needs it.
    """
    if flag is True:
        return work()
    work = jax.jit(work)  # So that it is traced only once.
    otherwise, own = _filled(otherwise, work), jnp.asarray(flag)
    return jax.lax.cond(_in_any(own), lambda: where(own, work(), otherwise), lambda: otherwise)


def either(flag: Array, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    """Like `jax.lax.cond`, but `second` may give None for a part that only `first` has.

    Both must have one shape once compiled, so that part comes back as NaN, 0 and False.
    """
    first = jax.jit(first)  # So that it is traced only once.
    return jax.lax.cond(flag, first, lambda: _filled(second(), first))


def _filled(result: Any, work: Callable[[], Any]) -> Any:
    """`result`, with each None in it filled out to the shape that `work()` has there."""

    def nothing(like: Array) -> Array:
        return jnp.full_like(like, jnp.nan if jnp.issubdtype(like.dtype, jnp.floating) else 0)

    def filled(own: Any, like: Any) -> Any:
        return jax.tree.map(nothing, like) if own is None else own

    return jax.tree.map(filled, result, jax.eval_shape(work), is_leaf=lambda part: part is None)


def skip_unless(needed: Array, work: Callable[[], Any], unchanged: Any) -> Any:
    """`work()`, for cheap work in the step loop that gives `unchanged` unless it is `needed`.

    A CPU skips it. A GPU always does it, because to choose a branch it would wait for the host.
    """
    return jax.lax.platform_dependent(cpu=lambda: only_if(needed, work, unchanged), default=work)


@jax.custom_batching.custom_vmap
def _in_any(flag: Array) -> Array:
    return flag


@_in_any.def_vmap
def _over_seeds(size: int, batched: Any, flags: Array) -> tuple[Array, bool]:
    return _in_any(flags.any()), False
