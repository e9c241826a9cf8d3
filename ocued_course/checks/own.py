"""The checks of notebook 7."""

import jax
import jax.numpy as jnp

from ocued_course.checks import checked
from ocued_kit import runners


def on_six_levels(function):
    """Compile `function`, and call it on a trial of two steps in six invented levels."""
    soups = jnp.array([8.0, 0, 0, 2, 4, 1])
    shaped = jnp.array([1.0, 0, 0.3, 0.5, 1, 0.2])
    in_step = jnp.array([[1.0], [0.0]])  # Everything is earned in the first step.
    reward = jnp.stack([in_step * (soups + shaped)] * 2, axis=-1)
    done = jnp.array([[False] * 6, [True] * 6])
    trial = runners.Trial(
        reward, reward[..., None], reward, done, jnp.zeros(6), env_reward=20 * in_step * soups
    )
    try:
        return jnp.asarray(jax.jit(function)(trial))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        raise AssertionError(
            "JAX cannot compile this. Use jnp.where in place of `if`, NumPy or a boolean index."
        ) from None


@checked
def score(score):
    scores = on_six_levels(score)
    assert scores.shape == (6,), f"Give one number for each level, not the shape {scores.shape}."
    assert jnp.isfinite(scores).all(), "A score is infinite or NaN. Do you divide by 0?"
    highest, nothing, _, low, high, lowest = scores.tolist()  # Named for the levels' returns.
    assert nothing == 0, "A level where nothing was earned must get 0. It may be impossible."
    others = [lowest, low, high, highest]
    assert min(others) > 0, "Every level with a return must score above 0."
    assert not lowest < low < high < highest, "This prefers easy levels. Reverse the order."
    assert lowest > low > high > highest, "A lower return must always get a higher score."
    return "Right."


@checked
def kept(to_keep):
    kept = on_six_levels(lambda trial: to_keep(trial, 2))
    assert kept.shape == (2,), f"Give `count` indices. For 2, this gives the shape {kept.shape}."
    assert jnp.issubdtype(kept.dtype, jnp.integer), "Give the levels' indices, not their returns."
    kept = set(kept.tolist())
    assert 1 not in kept, "This keeps a level where nothing was earned."
    assert 2 not in kept, "This keeps a level with shaped reward but no soup. It may be impossible."
    assert kept != {0, 4}, "This keeps the highest returns. Keep the lowest."
    assert kept == {3, 5}, "Another level has a soup and a lower return."
    assert on_six_levels(lambda trial: to_keep(trial, 3)).shape == (3,), "Give `count` indices."
    return "Right."
