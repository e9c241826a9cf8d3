"""The checks of the labs' exercises."""

import jax
import numpy as np
import pandas as pd

import ocued_kit as ok
from ocued_course.checks import checked
from ocued_kit.labs import subgoals


@checked
def joint(joint):
    first, *second = np.random.default_rng(0).dirichlet(np.ones(6), 7)
    second = np.array(second)
    found = np.asarray(joint(first.copy(), second.copy()))
    assert found.shape == (6, 6), f"Give a 6 by 6 table, not the shape {found.shape}."

    def equals(table):
        return np.allclose(found, table, atol=1e-4)

    assert not equals(second), "This is chef 2's table alone. Use chef 1's probabilities too."
    assert not equals(first * second), "This multiplies each column by `first`. Multiply each row."
    assert np.linalg.matrix_rank(found, 1e-5) > 1, "Here chef 2 ignores chef 1, as under IPPO."
    assert not equals(first * second.T), "Rows and columns are swapped. A row is one action a1."
    assert np.allclose(found.sum(1), first, atol=1e-4), "Row a1 must add up to first[a1]."
    assert np.allclose(found / first[:, None], second, atol=1e-2), "Row a1 must follow second[a1]."
    return "Right."


@checked
def doors(ippo, mat):
    ippo, mat = np.array(ippo, float), np.array(mat, float)
    for table in ippo, mat:
        assert table.shape == (2, 2), "Each table must be 2 by 2."
        assert table.min() >= 0 and np.isclose(table.sum(), 1, atol=0.011), "Each must add up to 1."
    first, second = ippo.sum(1), ippo.sum(0)
    assert np.allclose(ippo, np.outer(first, second), atol=0.01), "IPPO's chefs draw independently."
    assert np.allclose(first, second, atol=0.01), "One network and one view give both one policy."
    assert np.trace(ippo) < 0.501, "IPPO can choose different doors more often."
    assert np.trace(mat) < 0.001, "MAT can do better: chef 2 knows the choice of chef 1."
    return f"Right. Your IPPO earns {1 - np.trace(ippo):.2f}, and your MAT {1 - np.trace(mat):.2f}."


@checked
def patient(settings):
    now = {"ppo.discount": 0.95, "ppo.gae_lambda": 0.9}
    assert set(settings) <= set(now), "Change only ppo.discount and ppo.gae_lambda."
    discount, gae_lambda = (now | settings).values()
    assert 0 <= discount <= 1 and 0 <= gae_lambda <= 1, "Each must be from 0 to 1."
    weight = (discount * gae_lambda) ** 16
    assert discount**16 >= 0.5, f"The weight is {weight:.2f}. The discount is too low."
    assert gae_lambda**16 >= 0.5, f"The weight is {weight:.2f}. Lambda is too low."
    assert weight >= 0.5, f"The weight is {weight:.2f}. It is their product that counts."
    return f"Right. The weight is {weight:.2f}."


class Generous:
    """An environment that pays 1 in every step, and 1 as shaped reward."""

    agents = 1

    def reset(self, key, level):
        return 0

    def step(self, key, state, actions):
        return state, ok.Outcome(reward=1.0, shaped=np.ones(1), done=False, truncated=False)


@checked
def lossy(wrapper):
    def one_step(key, chance):
        lossy = wrapper(Generous(), chance)
        return lossy.step(key, lossy.reset(key, None), [0])[1]

    for chance in 0.2, 0.7:
        try:
            paid = jax.vmap(one_step, (0, None))(jax.random.split(jax.random.key(0), 2000), chance)
        except jax.errors.JAXTypeError:
            raise AssertionError("JAX cannot compile this. Use no `if` on an array.") from None
        taught, shaped = np.ravel(paid.taught), np.ravel(paid.shaped)
        assert not (taught == 1).all(), "Nothing is lost. Change `taught`, and draw from `key`."
        assert np.isin(taught, [0, 1]).all(), "This scales the reward. Keep all of it or none."
        assert abs(taught.mean() - chance) > 0.05, "`amount` is the chance to lose, not to keep."
        assert abs(1 - taught.mean() - chance) < 0.05, "It must lose the share `self.amount`."
        assert (shaped == taught).all(), "The shaped reward must be lost in the same steps."
    return "Right."


@checked
def threshold(threshold):
    def on(helper, saboteur):
        chefs = ["always trusting", "never trusting"]
        return threshold(pd.DataFrame({"helper": helper, "saboteur": saboteur}, index=chefs))

    found = on([200, 180], [20, 80])
    assert np.ndim(found) == 0 and found is not None, "Return one number."
    assert not np.isclose(found, 0.25), "The two regrets are swapped."
    assert not np.isclose(found, 0.5), "A half is right only if both mistakes cost the same."
    assert 0 <= found <= 1, "A confidence is from 0 to 1. Divide by the sum of the two regrets."
    is_right = np.allclose([found, on([150, 60], [30, 40])], [0.75, 0.1], atol=0.011)
    assert is_right, "Each regret is a difference between the two chefs, beside one role."
    return "Right."


@checked
def delay(delay):
    trusting = [0, 4, 4, 4, 3, 2, 1, 1, 1, 0]  # In how many of four episodes, at each step.
    rows = [(n, step, n < count) for n in range(4) for step, count in enumerate(trusting)]
    invented = pd.DataFrame(rows, columns=["episode", "step", "trusts"])
    found = delay(invented.copy(), 2)
    assert np.ndim(found) == 0 and found is not None, "Return one number."
    assert found > 0, "This uses the steps before `at`. Leave them out."
    assert found != 6, "This is the step itself. Subtract `at`."
    assert found != 2, "One wary episode is not enough. Take the mean of `trusts` at each step."
    assert found != 3, "Exactly half is not fewer than half."
    assert (found, delay(invented.copy(), 1)) == (4, 5), "Count from `at` to that first step."
    return "Right."


@checked
def clash(first, second):
    def graph_of(path):
        return subgoals.Graph.from_text(path) if isinstance(path, str) else subgoals.Graph([path])

    try:
        paths = graph_of(first).paths + graph_of(second).paths
    except ok.KitError as error:
        raise AssertionError(f"Each path must be valid alone. {error}") from None
    try:
        subgoals.Graph(paths)
    except ok.KitError as error:
        return f"Right. {error}"
    shared = set(paths[0]) & set(paths[1]) - {"Delivered"}
    assert len(shared) > 1, "These two merge well. They share too few predicates to disagree."
    raise AssertionError("These two merge well. Their shared predicates are in the same order.")


@checked
def wasted(wasted):
    def on(states, shares):
        rounds = {"steps_learned": [1, 1, 2, 2, 3, 3], "edge": ["a", "b"] * 3}
        return wasted(pd.DataFrame(rounds | {"state": states, "share": shares}))

    found = on(["open"] * 4 + ["learned", "dropped"], [0.5, 0.5, 0.9, 0.1, 1.0, 0.0])
    assert np.ndim(found) == 0 and found is not None, "Return one number."
    assert not np.isclose(found, 0.2), "This counts the rounds with no open edge. Leave them out."
    assert not np.isclose(found, 0.7), "This is the share of the edges that were learned."
    assert not np.isclose(found, 0.6), "This is a sum over rounds. Divide by the sum of all shares."
    assert 0 < found < 1, "First find the edges that are never `learned`. Then use all their rows."
    assert np.isclose(found, 0.3), "Add up the `share` of the edges that were never learned."
    found = on(["open"] * 4 + ["learned", "open"], [0.5, 0.5, 0.9, 0.1, 0.4, 0.6])
    assert np.isclose(found, 0.4), "An edge that is still open at the end was never learned either."
    return "Right."
