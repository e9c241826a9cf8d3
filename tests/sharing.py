"""Runs with equal settings share their programs, so that each is traced and lowered only once.

The kit cannot do this for its users, whose code may read a variable that they have since changed.
"""

import sys
from collections import deque
from dataclasses import fields

import jax
import numpy as np

from ocued_kit.experiment import engine, training
from ocued_kit.learning.ppo import PPO
from ocued_kit.runners.scores import SCORES
from ocued_kit.settings import is_built_in


def share_programs():
    engine.jit_play, training.jit_init = shared(engine.jit_play), shared(training.jit_init)


def shared(jit):
    kept = deque(maxlen=40)

    def find_or_jit(runner, *arguments):
        if not is_built_in(type(runner)):  # A test's own curriculum may count its traces.
            return jit(runner, *arguments)
        wanted = contents(runner), arguments, jax.config.read("jax_disable_most_optimizations")
        now = kits_code()
        for key, then, program in kept:
            if key == wanted and all(identical(then[name], now.get(name, [])) for name in then):
                return program
        kept.appendleft((wanted, now, jit(runner, *arguments)))
        return kept[0][-1]

    return find_or_jit


def contents(runner):
    """What is equal for two runners that do the same."""
    leaves, structure = jax.tree.flatten([getattr(runner, each.name) for each in fields(runner)])
    score = SCORES[runner.plr.score] if hasattr(runner, "plr") else None
    return type(runner), score, structure, [comparable(leaf) for leaf in leaves]


def comparable(leaf):
    if isinstance(leaf, np.ndarray | jax.Array):
        return leaf.shape, leaf.dtype, leaf.tobytes()
    return type(leaf), vars(leaf) if isinstance(leaf, PPO) else leaf


def kits_code():
    """The members of each module and class of the kit. Patching one leads to new programs."""
    modules = [each for name, each in list(sys.modules.items()) if name.startswith("ocued_kit.")]
    classes = {each for module in modules for each in members(module) if isinstance(each, type)}
    return {owner: members(owner) for owner in [*modules, *filter(is_built_in, classes)]}


def members(owner):
    return [member for name, member in list(vars(owner).items()) if not name.startswith("__")]


def identical(first, second):
    return list(map(id, first)) == list(map(id, second))
