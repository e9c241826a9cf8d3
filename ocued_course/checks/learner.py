"""The checks of notebook 13. Their right answers come from plain loops."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ocued_course.checks import checked, compare, compiles

REWARDS = np.array([1.0, 0.0, 4.0, 2.0, 0.0, 8.0, 3.0])
DONE = np.arange(7) == 2
BY_STEP = "Give one number for each step."


def _sums(amounts, done, factor):
    sums, later = np.zeros(len(amounts)), 0.0
    for step in reversed(range(len(amounts))):
        sums[step] = later = amounts[step] + factor * later * (not done[step])
    return sums


@checked
def discounted(discounted):
    right, given = _sums(REWARDS, DONE, 0.5), (jnp.array(REWARDS), jnp.array(DONE), 0.5)
    forwards = _sums(REWARDS[::-1], DONE[::-1], 0.5)[::-1]
    mistakes = {
        "This runs forwards in time. A return adds up the rewards that come later.": forwards,
        "The returns are right, but the last comes first.": right[::-1],
        "This adds rewards from the next episode. Use `done`.": _sums(REWARDS, 0 * DONE, 0.5),
        "`done` is used the wrong way round.": _sums(REWARDS, ~DONE, 0.5),
        "This leaves out the discount.": _sums(REWARDS, DONE, 1),
        "This discounts the step's own reward too.": _sums(0.5 * REWARDS, DONE, 0.5),
        "This drops an episode's last reward.": _sums(REWARDS * ~DONE, DONE, 0.5),
        "Each output is the return of the next step. Give out the new value.": [*right[1:], 0],
        "This looks only one step ahead. Carry the return, and not the reward.": (
            REWARDS + 0.5 * ~DONE * np.append(REWARDS[1:], 0)
        ),
    }
    compare(discounted(*given), right, mistakes, BY_STEP, f"the rewards {REWARDS}")
    other = discounted(*given[:2], 0.9)
    compare(other, _sums(REWARDS, DONE, 0.9), {}, BY_STEP, "a discount of 0.9")
    compiles(discounted, *given)
    return "Right."


@checked
def gae(gae):
    values = np.array([2.0, 3.0, 1.0, 5.0, 4.0, 6.0, 2.5])
    following, discount, lam = np.append(values[1:], 7) * ~DONE, 0.8, 0.5
    errors = REWARDS + discount * following - values

    def summed(errors, factor=discount * lam, done=DONE):
        return _sums(errors, done, factor)

    mistakes = {
        "These are the TD errors. Add up the later ones too.": errors,
        "This leaves out lambda.": summed(errors, discount),
        "Later errors count less by the discount times lambda.": summed(errors, lam),
        "The next value must be discounted.": summed(REWARDS + following - values),
        "Lambda is no part of the TD error.": summed(REWARDS + discount * lam * following - values),
        "The value and the next value are swapped.": (
            summed(REWARDS + discount * values - following)
        ),
        "The sign is wrong. Subtract what the critic predicted.": summed(-errors),
        "Subtract the value of the step's own state.": summed(errors + values),
        "This adds errors from the next episode. Use `done`.": summed(errors, done=0 * DONE),
        "This is the critic's target. The advantage has no value added.": summed(errors) + values,
    }
    given = *map(jnp.array, (REWARDS, values, following, DONE)), discount, lam
    compare(gae(*given), summed(errors), mistakes, BY_STEP, f"the TD errors {errors.round(1)}")
    compiles(gae, *given)
    return "Right."


@checked
def for_all(for_all):
    def function(rewards, values, next_values, done):
        shapes = [jnp.shape(each) for each in (rewards, values, next_values, done)]
        assert shapes == 4 * [(5,)], (
            f"The function must get four arrays with the time axis alone, which has 5 steps here. "
            f"It gets the shapes {shapes}. Map over the games and over the chefs, and never time."
        )
        return jnp.cumsum(rewards) + 10 * values + 100 * next_values + 1000 * done

    random = np.random.default_rng(0)
    rewards, values, following = random.random((3, 5, 3, 2))
    done = random.random((5, 3)) < 0.4
    given = tuple(map(jnp.array, (rewards, values, following, done)))
    try:
        found = for_all(function, *given)
    except ValueError as error:
        assert "vmap" not in str(error), (
            "`in_axes` does not fit the arrays. Time is axis 0, and `done` has no axis of chefs."
        )
        raise
    rest = rewards.cumsum(0) + 1000 * done[..., None]
    mistakes = {"The value and the next value are swapped.": rest + 10 * following + 100 * values}
    shape = "The result must be [time, game, chef], here (5, 3, 2). Look at `out_axes`."
    compare(found, rest + 10 * values + 100 * following, mistakes, shape, "our example")
    compiles(lambda *arrays: for_all(function, *arrays), *given)
    return "Right."


@checked
def clipped_loss(clipped_loss):
    ratios = np.array([[0.4, 0.9, 1.9], [0.5, 1.1, 2.6]])
    advantages = np.array([[2.0, -1.0, 3.0], [-4.0, 0.5, -1.5]])
    old, clipped = np.log([[0.5, 0.3, 0.2], [0.6, 0.1, 0.3]]), ratios.clip(0.7, 1.3)
    new = old + np.log(ratios)

    def loss(ratios, least=0.7, most=1.3, choose=np.minimum):
        return -choose(ratios * advantages, ratios.clip(least, most) * advantages).mean()

    mistakes = {
        "This is the objective, which must rise. A loss must fall: change the sign.": -loss(ratios),
        "This takes the larger term. Take the smaller.": loss(ratios, choose=np.maximum),
        "This does not clip.": -(ratios * advantages).mean(),
        "This always clips. Take the smaller of the two terms.": -(clipped * advantages).mean(),
        "Multiply by the advantage before you take the minimum. It can be negative.": (
            -(np.minimum(ratios, clipped) * advantages).mean()
        ),
        "The ratio is upside down. The new probability goes on top.": loss(1 / ratios),
        "These are logarithms. The ratio is `exp` of their difference.": loss(new / old),
        "This is the logarithm of the ratio. Use `jnp.exp`.": loss(new - old),
        "Clip around 1: from 1 - epsilon to 1 + epsilon.": loss(ratios, -0.3, 0.3),
        "Use the `epsilon` that is given.": loss(ratios, 0.8, 1.2),
        "This is the sum. Use the mean.": ratios.size * loss(ratios),
        "Take the minimum for each step, before the mean.": (
            -min((ratios * advantages).mean(), (clipped * advantages).mean())
        ),
    }
    given = *map(jnp.array, (new, old, advantages)), 0.3
    shape = "Give one number: the mean over all steps."
    compare(clipped_loss(*given), loss(ratios), mistakes, shape, f"the ratios\n{ratios}\n")
    compiles(clipped_loss, *given)
    return "Right."


@checked
def improve(improve):
    # Each game has a weight of its own, and this optimiser's n-th step is n times as long as its
    # first. So the weights that come back tell in which minibatch each game was.
    def loss(weights, minibatch):
        assert isinstance(minibatch, dict), "`loss` takes the weights, and then a minibatch."
        assert "game" in minibatch, "`loss` takes the weights first, and the minibatch second."
        shapes = [each.shape for each in jax.tree.leaves(minibatch)]
        assert shapes != [(5, 12), (5, 12, 2)], "Each step must use one minibatch, not the batch."
        assert shapes == [(5, 4), (5, 4, 2)], (
            f"3 minibatches of 12 games have 4 games each, on axis 1. Your shapes are {shapes}."
        )
        return -weights["by game"][minibatch["game"][0]].sum()

    def after(key):
        results = improve(key, loss, optimiser, weights, optimiser.init(weights), batch, 3)
        assert isinstance(results, tuple) and isinstance(results[0], dict), (
            "Return the new weights, and then the optimiser's new moments."
        )
        return results[0]["by game"], results[1]

    optimiser = optax.scale_by_schedule(lambda count: -(count + 1.0))
    weights = {"by game": jnp.full(12, 100.0)}
    batch = {"game": jnp.tile(jnp.arange(12), (5, 1)), "seen": jnp.zeros((5, 12, 2))}
    (found, moments), (other, _) = after(jax.random.key(0)), after(jax.random.key(1))
    steps = np.asarray(found) - 100
    assert steps.any(), "The weights do not change. Apply the change, and carry the new weights."
    assert steps.min() > -50, "This keeps the change in place of the weights. Add it to them."
    assert steps.max() > 0, "This goes uphill. The optimiser's change already has its minus sign."
    assert moments.count == 3, "Carry the optimiser's new moments from each step to the next."
    assert sorted(steps) == 4 * [1] + 4 * [2] + 4 * [3], (
        "Every game must be in exactly one minibatch. Use a permutation."
    )
    assert not np.array_equal(found, other), "The minibatches are always the same. Use the key."
    compiles(lambda key: after(key)[0], jax.random.key(0))
    # Here each step halves the weights.
    sgd, squares = optax.sgd(0.25), lambda weights, _: (weights["by game"] ** 2).sum()
    left = improve(jax.random.key(0), squares, sgd, weights, sgd.init(weights), batch, 2)[0]
    assert left["by game"][0] > 0, "Take each gradient at the newest weights, those of the carry."
    assert left["by game"][0] == 25, "Make `count` minibatches, and one step for each."
    return "Right."
