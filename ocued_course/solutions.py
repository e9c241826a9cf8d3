"""The solutions with which a student who is stuck can go on. The notebooks show the same code."""

import jax.numpy as jnp

# Notebook 6.


def variation(returns, shaped):
    earned = returns + shaped
    return (jnp.var(earned, axis=0) + 1) / (jnp.mean(earned, axis=0) + 3) ** 2
