from collections import Counter

import jax
import numpy as np
import pytest
from helpers import ENV, KEY, level, same

import ocued_kit as ok
from ocued_kit.envs import maze
from ocued_kit.envs.kitchen.codes import COUNTER
from ocued_kit.envs.kitchen.starts import MessyStart, RandomStart

LEVEL = level("WWPWW", "OA AO", "W   W", "WBWXW")
KEYS = jax.random.split(KEY, 4800)


def starts(env):
    return jax.device_get(jax.jit(jax.vmap(env.reset, (0, None)))(KEYS, LEVEL))


def test_hands_and_pots_are_drawn_as_in_the_original_and_nothing_else_changes():
    drawn, usual = starts(RandomStart(ENV, 1)).inner, starts(ENV)
    pots = Counter(zip(drawn.onions[:, 0, 2].tolist(), drawn.timers[:, 0, 2].tolist(), strict=True))
    # Its 24 statuses: 23 to 21 are 0 to 2 onions, and the rest a full pot's timer.
    statuses = [(23 - n, 0) if n > 20 else (3, min(n, 19)) for n in range(24)]
    assert pots == pytest.approx(Counter(statuses * 200), rel=0.25)
    assert np.bincount(drawn.holding @ [4, 1]) == pytest.approx([300] * 16, rel=0.2)
    assert drawn.onions.sum() == drawn.onions[:, 0, 2].sum()
    assert drawn.timers.sum() == drawn.timers[:, 0, 2].sum()
    assert same(drawn.replace(holding=usual.holding, onions=usual.items, timers=usual.items), usual)


def test_the_amount_is_the_share_of_episodes():
    drawn = starts(RandomStart(ENV, 0.25)).inner
    is_changed = drawn.holding.any(1) | drawn.onions.any((1, 2))
    assert is_changed.mean() == pytest.approx(0.25, abs=0.02)


def test_a_messy_start_also_leaves_things_on_counters_in_the_same_episodes():
    messy, plain = starts(MessyStart(ENV, 0.5)).inner, starts(RandomStart(ENV, 0.5)).inner
    assert same(messy.replace(items=plain.items), plain)
    assert not messy.items[:, LEVEL.cells != COUNTER].any()
    is_usual = ~(plain.holding.any(1) | plain.onions.any((1, 2)))
    assert messy.items[is_usual].any((1, 2)).mean() < 0.01  # A random start can look like that.
    # A third of the counters hold something: the mean of a uniform number's square.
    shares = np.bincount(messy.items[~is_usual][:, 0, 1], minlength=4) / (~is_usual).sum()
    assert shares == pytest.approx([2 / 3, 0.6 / 3, 0.37 / 3, 0.01], abs=0.025)


def test_a_maze_has_no_hands_or_pots():
    with pytest.raises(ok.KitError, match="for the kitchen"):
        RandomStart(maze.Maze(), 1)
