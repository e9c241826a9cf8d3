"""What the level buffer costs, beside jaxued's and beside a round of training."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp

import ocued_kit.lazy_pandas as pd
from ocued_kit.benchmarks.measuring import a_round, median_seconds
from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import count_of, take
from ocued_kit.runners.buffer import Buffer, fingerprints

SIZES = (4_000, 40_000)
TEMPERATURE, STALENESS, BATCH = 0.3, 0.3, 128


def buffer_times() -> "pd.DataFrame":
    """A row for each library and size, and a first one for a whole round of `quick` under DR."""
    work = {("a round of quick", 0): a_round("quick")}
    libraries = ["ocued-kit"] + ["jaxued"] * bool(find_spec("jaxued"))
    work |= {(library, size): job(library, size) for library in libraries for size in SIZES}
    table = pd.DataFrame(list(work), columns=["work", "levels"])
    table["milliseconds"] = times = 1000 * median_seconds(list(work.values()))
    table["share_of_round"] = times / times[0]
    if "jaxued" in libraries:
        peer = dict(zip(SIZES, times[-len(SIZES) :], strict=True))
        table["times_jaxued"] = table["levels"].map(peer) / times
    return table


def job(library: str, size: int) -> partial[Any]:
    """A function in which a full buffer draws and rescores a batch, and is offered a new one."""
    key = jax.random.key(0)
    levels = jax.lax.map(kitchen.random_level, jax.random.split(key, size + BATCH), batch_size=1000)
    scored = levels, jax.random.uniform(key, (size + BATCH,))
    prepare = _jaxued if library == "jaxued" else _ours
    return partial(prepare(*take(scored, slice(size))), key, *take(scored, slice(size, None)))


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
