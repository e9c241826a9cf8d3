"""What the level buffer costs, beside jaxued's and beside a round of training."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import pandas as pd

from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import count_of, take
from ocued_kit.experiment.benchmark import median_seconds
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners.buffer import Buffer, fingerprints

SIZES = (4_000, 40_000)
TEMPERATURE, STALENESS = 0.3, 0.3


def buffer_times(sizes: tuple[int, ...] = SIZES) -> pd.DataFrame:
    """A row for each library and size, and a first one for a whole round of `quick` under DR.

    A full buffer of kitchens draws a level for each of `quick`'s envs, overwrites their scores, and
    is offered as many new levels, which it checks against those that it holds.
    """
    runner, key = make_plan("quick", {}).runner(1), jax.random.key(0)
    work = {("a round of quick", 0): partial(jax.jit(runner.update), jax.jit(runner.init)(key))}
    keys = jax.random.split(key, max(sizes) + runner.envs)
    levels = jax.lax.map(kitchen.random_level, keys, batch_size=1000)
    scored = levels, jax.random.uniform(key, (len(keys),))
    libraries = {"ocued-kit": _ours} | ({"jaxued": _jaxued} if find_spec("jaxued") else {})
    for library, prepare in libraries.items():
        for size in sizes:
            held, new = take(scored, slice(size)), take(scored, slice(-runner.envs, None))
            work[library, size] = partial(prepare(*held), key, *new)
    table = pd.DataFrame(list(work), columns=["work", "levels"])
    table["milliseconds"] = 1000 * median_seconds(list(work.values()))
    return table.assign(share_of_round=table["milliseconds"] / table["milliseconds"][0])


def _ours(levels: Any, scores: jax.Array) -> Callable[..., Any]:
    @jax.jit
    def work(buffer: Buffer, key: jax.Array, new: Any, scores: jax.Array) -> Any:
        buffer, slots = buffer.draw(key, buffer.weights(TEMPERATURE, STALENESS), count_of(new))
        drawn = take(buffer.tasks, slots)
        buffer = buffer.rescore(drawn, scores, jnp.maximum(buffer.best_return(drawn), scores))
        weights = buffer.weights(TEMPERATURE, STALENESS)
        return buffer.admit(new, scores, scores, buffer.edits[slots], weights), drawn

    full = {"tasks": levels, "prints": fingerprints(levels), "count": jnp.int32(len(scores))}
    return partial(work, Buffer.empty(levels, len(scores)).replace(scores=scores, **full))


def _jaxued(levels: Any, scores: jax.Array) -> Callable[..., Any]:
    from jaxued.level_sampler import LevelSampler

    vars(jax).setdefault("tree_map", jax.tree.map)  # jaxued 0.0.1 calls it by this removed name.
    peer = LevelSampler(
        len(scores),
        staleness_coeff=STALENESS,
        prioritization_params={"temperature": TEMPERATURE},
        duplicate_check=True,
    )

    @jax.jit
    def work(sampler: Any, key: jax.Array, new: Any, scores: jax.Array) -> Any:
        sampler, (slots, drawn) = peer.sample_replay_levels(sampler, key, count_of(new))
        return peer.insert_batch(peer.update_batch(sampler, slots, scores), new, scores)[0], drawn

    full = {"levels": levels, "scores": scores, "size": jnp.int32(len(scores))}
    return partial(work, peer.initialize(take(levels, 0)) | full)
