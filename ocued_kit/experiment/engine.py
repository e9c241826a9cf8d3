"""The device's part of training: many rounds in one dispatch, for all seeds, on all devices."""

import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ocued_kit.compiler import quick_options
from ocued_kit.envs.stacks import take
from ocued_kit.errors import KitError
from ocued_kit.experiment.compiling import program
from ocued_kit.experiment.config import Config
from ocued_kit.experiment.memory import least_bytes, require_memory
from ocued_kit.learning.parallel import ENVS, THREADS
from ocued_kit.learning.ppo import Metrics
from ocued_kit.models.building import is_recurrent
from ocued_kit.runners.fitting import repeat
from ocued_kit.runners.runner import Runner, RunnerState

SECONDS = 2.0  # About the longest that a dispatch lasts. Only then can an interrupt be heard.
MOST_ROUNDS, MOST_LEVELS = 128, 2**17  # The metrics of this many may wait on the device.
LONG_RUN = 10_000_000  # So many steps, or any convolutions, repay all of XLA's optimisations.


class Chunk(NamedTuple):
    """The rounds that one seed played in one dispatch, as the host keeps them."""

    state: RunnerState  # After the last of them.
    metrics: Metrics  # [round]


def mesh_for(config: Config) -> Mesh | None:
    """The devices that share the run's envs, or None if one does it all."""
    if config.devices == 1:
        return None
    found = jax.devices()
    count = len(found) if config.devices == "all" else config.devices
    if count > len(found) or (jax.process_count() > 1 and count < len(found)):
        raise KitError(
            f"devices is {count}, but JAX finds {len(found)} in {jax.process_count()} process(es). "
            "Set devices=all. To try it on a CPU, set the variable JAX_NUM_CPU_DEVICES.",
            keys=["devices"],
        )
    if config.envs % (config.ppo.minibatches * count):
        raise KitError(
            f"envs ({config.envs}) must be divisible by ppo.minibatches ({config.ppo.minibatches}) "
            f"times devices ({count}), because each device takes an equal share of a minibatch.",
            keys=["envs", "ppo.minibatches", "devices"],
        )
    return Mesh(np.array(found[:count]), (ENVS,)) if count > 1 else None


def batches_seeds() -> bool:
    """A GPU takes all seeds as one batch. A CPU is quicker with a seed on each of its cores."""
    return jax.default_backend() != "cpu"


def jit_init(runner_from: Callable[..., Runner]) -> Any:
    """The program that makes a seed's first state."""
    options = quick_options()
    return jax.jit(lambda given, key: runner_from(given).init(key), compiler_options=options)


def jit_play(runner_from: Callable[..., Runner], most: int, mesh: Mesh | None, quick: bool) -> Any:
    """The program that plays up to `most` rounds for a batch of seeds."""

    def play(variables: Any, batch: list[RunnerState], rounds: Any, stops: Any) -> list[Any]:
        def one(state: RunnerState, stop: Any) -> Any:
            return repeat(runner_from(variables).update, most, state, (rounds, stop))

        if len(batch) == 1:
            return [one(batch[0], stops[0])]
        results = jax.vmap(one)(jax.tree.map(lambda *seeds: jnp.stack(seeds), *batch), stops)
        return [take(results, seed) for seed in range(len(batch))]

    options = quick_options() if quick else None
    return jax.jit(
        play, out_shardings=_everywhere(mesh), donate_argnums=1, compiler_options=options
    )


def trace_play(runner: Runner, states: list[Any], mesh: Mesh | None, key: Hashable) -> Any:
    """`program` for `jit_play`, and for a batch of these states. Their shapes are enough."""
    batch = states if batches_seeds() else states[:1]
    arguments = batch, 1, np.zeros(len(batch), np.uint32)
    # A run keeps its `anneal_steps` when it is extended, and so it keeps its program too.
    quick = runner.anneal_steps < LONG_RUN and runner.player.network.settings.encoder == "dense"
    quick &= not is_recurrent(runner.player)
    options = {"most": _most_rounds(runner), "mesh": mesh, "quick": quick}
    return program(jit_play, runner, key, *arguments, **options)


class Engine:
    """It plays on threads of its own, so that the device need not wait for logs and files."""

    def __init__(
        self, runner: Runner, states: Sequence[RunnerState], config: Config, key: Hashable
    ) -> None:
        """Compile the rounds, and check that they fit in memory."""
        mesh = self._mesh = mesh_for(config)
        width = self._width = len(states) if batches_seeds() else 1
        at_once = 1 if mesh else min(len(states) // width, THREADS)
        require_memory(least_bytes(runner) * width // (mesh.size if mesh else 1), config)
        if mesh:
            _check_agreement(states)
        self._most = _most_rounds(runner)
        self.load(states)
        with self._on_devices():
            self._play, traced = trace_play(runner, self._states, mesh, key)
            plan = traced.lower().compile().memory_analysis()
        if plan:
            require_memory(at_once * (plan.temp_size_in_bytes + plan.output_size_in_bytes), config)
        self._threads = ThreadPoolExecutor(at_once)
        self.playing: list[Future[list[Chunk]]] = []

    def load(self, states: Sequence[RunnerState]) -> None:
        """Give the device a copy of the states to write over. It begins with a single round."""
        self.rounds, states = 1, jax.tree.map(_on_host, list(states))
        if self._mesh:
            place = jax.jit(lambda states: states, out_shardings=_everywhere(self._mesh))
            self._states = place(jax.device_get(states))
        else:
            self._states = jax.device_put(states, may_alias=False)

    def start(self, stops: Sequence[int]) -> None:
        """Begin a dispatch of `rounds` rounds. A seed ends sooner if its steps reach its stop."""

        def play(first: int) -> list[Chunk]:
            seeds, began = slice(first, first + self._width), time.perf_counter()
            with self._on_devices():
                own = np.array(stops[seeds], np.uint32)
                results = self._play(self._states[seeds], self.rounds, own)
            self._states[seeds] = [state for state, _ in results]
            chunks = [_trimmed(*result) for result in jax.tree.map(_on_host, results)]
            rounds = max(len(chunk.metrics["round"]) for chunk in chunks)
            self._seconds.append((time.perf_counter() - began) / max(rounds, 1))
            return chunks

        self._seconds: list[float] = []  # For each batch of seeds: how long a round took.
        firsts = range(0, len(stops), self._width) if any(stops) else []
        self.playing = [self._threads.submit(play, first) for first in firsts]

    def finish(self) -> list[Chunk]:
        """Wait for the dispatch, and return each seed's chunk."""
        return list(chain(*(batch.result() for batch in self.playing)))

    def speed_up(self, may: bool) -> None:
        """If it `may`, double the rounds of a dispatch, up to about `SECONDS` of play."""
        most = min(2 * self.rounds, self._most) if may else 1
        rounds = int(np.clip(SECONDS / sum(self._seconds), 1, most))
        # All processes follow the first, because their clocks differ and only it has the callback.
        self.rounds = int(multihost_utils.broadcast_one_to_all(rounds)) if self._mesh else rounds

    def close(self) -> None:
        """Wait for the seeds that are playing, and drop those that have yet to begin."""
        self._threads.shutdown(cancel_futures=True)

    def _on_devices(self) -> AbstractContextManager[Any]:
        return jax.set_mesh(self._mesh) if self._mesh else nullcontext()


def _most_rounds(runner: Runner) -> int:
    return int(np.clip(MOST_LEVELS // runner.envs, 1, MOST_ROUNDS))


def _everywhere(mesh: Mesh | None) -> NamedSharding | None:
    """Every device holds the whole state. Only the envs are shared out."""
    return NamedSharding(mesh, PartitionSpec()) if mesh else None


def _trimmed(state: RunnerState, metrics: Metrics) -> Chunk:
    """Drop the rows of the rounds that were not played."""
    return Chunk(state, jax.tree.map(lambda x: x[: metrics["round"].max()], metrics))


def _on_host(array: jax.Array) -> Any:
    """A copy, which outlives the donation of `array`."""
    if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
        return jax.random.wrap_key_data(jax.device_put(_on_host(jax.random.key_data(array))))
    return np.array(array)


def _check_agreement(states: Sequence[RunnerState]) -> None:
    """Every process waits here for the others, so none reads a folder that is being written."""
    keys = np.array([jax.random.key_data(state.key) for state in states])
    if (multihost_utils.process_allgather(keys) != keys).any():
        raise KitError(
            "The processes are at different points of the run. They all need the same command, "
            "and to resume they must all see the same folder."
        )
