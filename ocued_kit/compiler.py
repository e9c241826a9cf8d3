"""Compiling in less than half of the time, for programs that compile for longer than they run."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

# XLA's older code generator for a CPU, with few optimisations.
QUICK = {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 1}


def quick_options() -> dict[str, Any]:
    """Options for `jax.jit`. An unknown one is an error, so only a known version gets them."""
    known = jax.default_backend() == "cpu" and jax.__version__.startswith("0.10.")
    return QUICK if known and not jax.config.values["jax_disable_most_optimizations"] else {}


def quick_jit(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit` with those options. The result takes no keywords, and no `jit` may call it."""
    # The options are chosen at the call, because an import must not start JAX's backend.
    jitted = cache(lambda **quick: jax.jit(function, compiler_options=quick, **options))
    return wraps(function)(lambda *arguments: jitted(**quick_options())(*arguments))
