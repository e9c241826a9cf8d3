"""Playing policies on chosen levels, with themselves or with partners in both seats."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import ocued_kit.lazy_pandas as pd
from ocued_kit.arguments import listed, whole
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.stacks import join_stacks, stack, take, unstack
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.levels import reusable
from ocued_kit.evaluation.matches import MAX_SEED, Match
from ocued_kit.evaluation.partners import SELF, Seeds, label, means_seeds, resolve_seeds
from ocued_kit.evaluation.population import HELD_OUT, Population
from ocued_kit.evaluation.schedule import Policies, schedule
from ocued_kit.evaluation.stepping import first_episodes, stepped_episodes
from ocued_kit.learning.parallel import THREADS
from ocued_kit.learning.rollout import Rollout
from ocued_kit.models.building import is_recurrent
from ocued_kit.models.policy import Policy

MAX_EPISODES = 10_000
STALL = 100  # A game has stalled if so many steps at its end bring no reward.
MAX_BATCH = 256
BATCH_CELL_PAIRS = 2**24  # The route view keeps a number for each pair of cells of each game.

Reader = Callable[[Environment, Any, Rollout, Array], Any]  # Of first states, play and agents.


def evaluate(
    policy: Seeds,
    levels: Any = None,
    partner: Seeds | Population = "self",
    episodes: int = 32,
    seed: int = 0,
    seat: int | None = None,
) -> "pd.DataFrame":
    """Play `episodes` episodes on each level; with a partner, that many in each seat.

    `policy` is a policy, a run, their file or folder, or `random`, `stay`, `scripted` or
    `specialist`. Several seeds go in as their folder or as a list, and all of them play.
    `partner` is a policy or baseline, `self`, or a population such as `held-out`, whose members
    are met one by one. With `seeds`, each of the policy's seeds meets the others.
    `levels` is a level, a name, a file or a text, or a list or dict of these,
    or a set such as `validation`; the default is the five test kitchens, or a population's own.
    `seat` keeps the policy to seat 0 or 1 beside a partner. Actions are sampled.

    A policy or a partner may also be any function from a NumPy observation to an action. It sees
    the view that its attribute `view` names, by default `grid`, or `ahead` in the maze. Games are
    played side by side, so give an agent with memory as a class: each game and seat gets an
    instance of its own.

    The frame has one row an episode, with `level`, `partner`, `seat` (the policy's, or `both`),
    `episode`, `return`, `solved`, and `seen` (a test level, for a policy trained on test levels).
    A population adds `member`, `skill` and `partner_seed`. Several seeds add `seed`, the
    policy's place among them. The partner `seeds` adds `self_play`, that seed's mean return with
    itself on the level.
    """
    played = cross_play({"": policy}, levels, {label(partner): partner}, episodes, seed, seat)
    kept = played.drop(
        columns=played.filter(regex="^(own_|their_|(policy|seed|group|stalled|best)$)")
    )
    kept = kept[list(dict.fromkeys(["level", "partner", *kept]))]
    return kept.assign(seed=played["seed"]) if played["seed"].any() else kept


def cross_play(
    policies: Any,
    levels: Any = None,
    partners: Any = HELD_OUT,
    episodes: int = 32,
    seed: int = 0,
    seat: int | None = None,
) -> "pd.DataFrame":
    """Play every policy beside every partner, `episodes` times on each level in each seat.

    `policies` and `partners` are as to `evaluate`, alone or in a list or a dict by label.
    Several seeds of a policy or partner go in as their folder, or as a list in that list or dict.
    `specialist` is the one that comes with the population played beside, or else with `held-out`.
    All play by the same rules, and beside each partner on the same levels.

    The frame is that of `evaluate`, with `policy`, `seed` (its place among its seeds), `group` (the
    level's name without its number), `stalled` (no reward in the last 100 steps), and counts of
    work such as `own_onions` and `their_onions`. `best` is what a best response to that member
    earns there, if its population says.
    """
    seeds = {name: resolve_seeds(entry) for name, entry in _by_label(policies, "policy").items()}
    for name, own in seeds.items():
        with about(name):
            _check_seeds([who for who in own if isinstance(who, Policy)])
    return tournament(seeds, levels, _by_label(partners, "partner"), episodes, seed, seat)


def tournament(
    policies: Policies, levels: Any, partners: Any, episodes: int, seed: int = 0, seat: Any = None
) -> "pd.DataFrame":
    """The frame of `cross_play`, for policies and partners that have their labels already."""
    levels, keys = reusable(levels), ["policy", "seed", "partner", "level"]
    games = play_matches(schedule(policies, levels, partners), episodes, seed, seat)
    if selves := {name: SELF for name, who in partners.items() if means_seeds(who)}:
        alone = play_matches(schedule(policies, levels, selves), episodes, seed)
        games = games.join(alone.groupby(keys)["return"].mean().rename("self_play"), on=keys)
    games["group"] = games["level"].str.replace(r"-\d+$", "", regex=True)
    return games[list(dict.fromkeys([*keys, *games]))]


def _by_label(entries: Any, role: str) -> dict[str, Any]:
    """Policies or partners by their labels. Those that would share a label are numbered."""
    if not isinstance(entries, Mapping):
        names = [*map(label, each := listed(entries))]
        labels = [x if names.count(x) == 1 else f"{x} {n}" for n, x in enumerate(names, 1)]
        entries = dict(zip(labels, each, strict=True))
    if not entries:
        raise KitError(f"No {role} was given.")
    return {str(name): entry for name, entry in entries.items()}


def _check_seeds(seeds: Sequence[Policy]) -> None:
    """Refuse as the seeds of one policy a copy, or policies that were trained in different ways."""
    if len({policy.card.recipe for policy in seeds} - {None}) > 1:
        raise KitError(
            "These were trained with different settings, so they are not seeds of one policy. "
            "Give each a row of its own, in cross_play or compare."
        )
    if len(seeds) > 1 and len({policy.fingerprint() for policy in seeds}) < len(seeds):
        raise KitError("Two of these seeds have the same weights, so one is a copy. Leave it out.")


def play_matches(
    matches: Sequence[Match], episodes: int, seed: int, seat: int | None = None
) -> "pd.DataFrame":
    """A row for each episode. Matches with the same networks share one compiled program."""
    episodes, seed = whole("episodes", episodes, 1, MAX_EPISODES), whole("seed", seed, 0, MAX_SEED)
    taken = [0, 1] if seat is None else [whole("seat", seat, 0, 1)]

    def begun(match: Match) -> tuple[Any, ...]:
        rows = product(match.levels, ["both"] if match.partner is None else taken, range(episodes))
        names, seats, numbers = zip(*rows, strict=True)
        agents, key = np.array([each == 1 for each in seats], np.int32), jax.random.key(seed)
        if member := match.columns.get("member"):  # So that the members' luck is independent.
            key = jax.random.fold_in(key, zlib.crc32(member.encode()))
        games = play_games(match, _scores, key, [match.levels[n] for n in names], agents, pool)
        return match, names, seats, numbers, games

    def frame(match: Match, names: Any, seats: Any, numbers: Any, games: Any) -> "pd.DataFrame":
        games = list(games)
        scores = {name: np.array([game[name] for game in games], float) for name in games[0]}
        marks: dict[str, Any] = {"solved": scores["return"] > match.env.solved_above}
        marks["seen"] = np.isin(names, list(match.seen))
        marks["stalled"] = scores["stalled"] > 0
        if match.best:
            unknown = np.nan, np.nan
            marks["best"] = [
                match.best.get(n, unknown)[x] for n, x in zip(names, seats, strict=True)
            ]
        where = {"level": names, "seat": seats, "episode": numbers}
        return pd.DataFrame(where | scores | marks | match.columns)

    pool = ThreadPoolExecutor(THREADS)
    try:
        # Every batch is handed to the pool first, so that it plays while the frames are made.
        playing = [begun(match) for match in matches]
        return pd.concat([frame(*each) for each in playing], ignore_index=True)
    finally:
        pool.shutdown(cancel_futures=True)  # After an interrupt, no new batch begins.


def play_games(
    match: Match, read: Reader, key: Array, levels: Sequence[Any], agents: Any, pool: Any = None
) -> Iterator[Any]:
    """What `read` makes of one episode on each of `levels`, with the policy as its `agents`."""
    if not match.has_function:
        play = partial(_read_episodes, read, match.env, match.player, match.partner)
        return in_batches(play, key, levels, agents, pool)

    def step_by_step(key: Array, batch: Any, games: Any) -> Any:
        count = len(set(games))  # A batch is filled up with repeats.
        first, played = stepped_episodes(match, key, batch, agents[games], count)
        return read(match.env, first, played, agents[games])

    # A function stays in this thread, where the user's own settings and interrupts reach it.
    return in_batches(step_by_step, key, levels, np.arange(len(levels)))


def _read_episodes(read: Reader, env: Environment, *game: Any) -> Any:
    """`game` is the rest of the arguments of `first_episodes`: two players, and last the agents."""
    return _reader(jax.jit if any(map(is_recurrent, game[:2])) else quick_jit)(read, env, *game)


@cache
def _reader(jit: Any) -> Any:
    def episodes(read: Reader, env: Environment, *game: Any) -> Any:
        return read(env, *first_episodes(env, *game), game[-1])

    return jit(episodes, static_argnames=("read", "env"))


@partial(jax.jit, static_argnames="env")
def _scores(env: Environment, first: Any, played: Rollout, agent: Array) -> dict[str, Array]:
    """[env] each: the return, whether the game stalled, and each side's counts of work.

    Only the first episode on each level counts. Later ones would favour short ones.
    """
    end, games = played.outcome.done.argmax(0), jnp.arange(len(agent))
    to_end = end - jnp.arange(len(played.actions))[:, None]
    earns_late = (played.outcome.reward > 0) & (to_end >= 0) & (to_end < STALL)
    scores = {"return": played.episode_return[end, games], "stalled": ~earns_late.any(0)}
    before = join_stacks(take(first, None), take(played.state, slice(-1)))
    for name, did in jax.vmap(jax.vmap(env.work))(before, played.state).items():
        counts = jnp.sum(did * (to_end >= 0)[..., None], axis=0)
        own = counts[games, agent]
        scores |= {f"own_{name}": own, f"their_{name}": counts.sum(-1) - own}
    return scores


episode_scores = partial(_read_episodes, _scores)


def in_batches(
    function: Callable[..., Any], key: Array, levels: Sequence[Any], agents: Any, pool: Any = None
) -> Iterator[Any]:
    """`function(key, levels, agents)` for each game, run in batches of a few fixed shapes.

    With a `pool` of threads they run side by side, and only to read the results waits for them.
    """
    by_shape: dict[Any, list[int]] = {}
    for index, level in enumerate(levels):
        by_shape.setdefault(np.shape(jax.tree.leaves(level)[0]), []).append(index)
    batches = []
    for shape, games in by_shape.items():
        room = max(BATCH_CELL_PAIRS // int(np.prod(shape)) ** 2, 1)
        # A batch is a power of two or a multiple of 32, so that few sizes need compiling.
        enough = min(1 << (len(games) - 1).bit_length(), 32 * math.ceil(len(games) / 32))
        size = min(enough, MAX_BATCH, 1 << room.bit_length() - 1)
        batches += [(games[begin : begin + size], size) for begin in range(0, len(games), size)]

    def played(batch: list[int], size: int) -> dict[int, Any]:
        padded, own_key = np.resize(batch, size), jax.random.fold_in(key, batch[0])
        output = function(own_key, stack([levels[i] for i in padded]), np.asarray(agents)[padded])
        return dict(zip(batch, unstack(output), strict=False))

    def in_order(outputs: Iterable[dict[int, Any]]) -> Iterator[Any]:
        results = {index: game for output in outputs for index, game in output.items()}
        yield from (results[index] for index in range(len(levels)))

    if pool:
        return in_order(pool.map(played, *zip(*batches, strict=True)))
    return in_order([played(*each) for each in batches])
