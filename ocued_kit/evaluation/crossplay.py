"""Playing policies on chosen levels, with themselves or with partners in both seats."""

import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from ocued_kit.arguments import listed, whole
from ocued_kit.envs.contract import Environment, Player
from ocued_kit.envs.stacks import join_stacks, stack, take, unstack
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import lasting
from ocued_kit.evaluation.matches import MAX_SEED, Match, is_specialist, matches
from ocued_kit.evaluation.one_test import check_seeds, on_common_levels, shared_env
from ocued_kit.evaluation.partners import (
    BASELINES,
    SEEDS,
    SELF,
    Partners,
    Seeds,
    label,
    means_seeds,
    other_seeds,
    resolve,
    resolve_partner,
    seeds_of,
)
from ocued_kit.evaluation.population import HELD_OUT, Population
from ocued_kit.evaluation.stepping import first_episodes, stepped_episodes
from ocued_kit.learning.parallel import THREADS
from ocued_kit.learning.rollout import Rollout
from ocued_kit.models.policy import Policy

MAX_EPISODES = 10_000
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
) -> pd.DataFrame:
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
    kept = played.drop(columns=["policy", "seed", "group", *played.filter(regex="^(own|their)_")])
    kept = kept[list(dict.fromkeys(["level", "partner", *kept]))]
    return kept.assign(seed=played["seed"]) if played["seed"].any() else kept


def cross_play(
    policies: Any,
    levels: Any = None,
    partners: Any = HELD_OUT,
    episodes: int = 32,
    seed: int = 0,
    seat: int | None = None,
) -> pd.DataFrame:
    """Play every policy beside every partner, `episodes` times on each level in each seat.

    `policies` and `partners` are as to `evaluate`, alone or in a list or a dict by label.
    Several seeds of a policy or partner go in as their folder, or as a list in that list or dict.
    `specialist` is the one that comes with the population played beside, or else with `held-out`.
    All play by the same rules, and beside each partner on the same levels.

    The frame is that of `evaluate`, with `policy`, `seed` (its place among its seeds), `group` (the
    level's name without its number), and counts of work such as `own_onions` and `their_onions`.
    """
    levels, rows = lasting(levels), dict[tuple[str, int], Any]()
    for name, entry in _by_label(policies, "policy"):
        seeds = [
            s if is_specialist(s) else resolve(s, BASELINES, "policy") for s in seeds_of(entry)
        ]
        check_seeds(name, seeds)
        rows |= {(name, number): who for number, who in enumerate(seeds)}
    beside = {
        name: SEEDS if means_seeds(who) else resolve_partner(who)
        for name, who in _by_label(partners, "partner")
    }
    env = shared_env(_trained(rows.values()) or _trained(beside.values()))

    def arranged(partner: Partners) -> list[list[Match]]:
        """For each row, its matches beside `partner`."""
        found = []
        for (name, number), who in rows.items():
            seeds = [other for (method, _), other in rows.items() if method == name]
            own = other_seeds(seeds, number) if partner == SEEDS else partner
            found.append(matches(who, levels, own, seed, env))
        return on_common_levels(found)

    def played(by_partner: Mapping[str, list[list[Match]]]) -> pd.DataFrame:
        fixtures = [
            ({"policy": name, "seed": number, "partner": other}, match)
            for place, (name, number) in enumerate(rows)
            for other in by_partner
            for match in by_partner[other][place]
        ]
        labels, all_matches = zip(*fixtures, strict=True)
        frames = zip(labels, play_matches(all_matches, episodes, seed, seat), strict=True)
        return pd.concat([frame.assign(**names) for names, frame in frames], ignore_index=True)

    games = played({name: arranged(partner) for name, partner in beside.items()})
    if with_seeds := [name for name, partner in beside.items() if partner == SEEDS]:
        alone = played(dict.fromkeys(with_seeds, arranged(SELF)))
        keys = ["policy", "seed", "partner", "level"]
        games = games.join(alone.groupby(keys)["return"].mean().rename("self_play"), on=keys)
    games["group"] = games["level"].str.replace(r"-\d+$", "", regex=True)
    return games[list(dict.fromkeys(["policy", "seed", "partner", *games]))]


def _trained(players: Collection[Any]) -> list[Policy]:
    """The policies among some resolved players, the members of populations included."""
    populations = [each for who in players if isinstance(who, list) for each in who]
    members = [policy for each in populations for policy in each.policies().values()]
    return [who for who in [*players, *members] if isinstance(who, Policy)]


def _by_label(entries: Any, role: str) -> list[tuple[str, Any]]:
    """Those that have no name of their own, or the same one, are numbered."""
    if isinstance(entries, Mapping):
        labelled = [(str(name), entry) for name, entry in entries.items()]
    else:
        entries = listed(entries)
        names = [label(entry) for entry in entries]
        labelled = [
            (name if names.count(name) == 1 else f"{name} {number}", entry)
            for number, (name, entry) in enumerate(zip(names, entries, strict=True), 1)
        ]
    if not labelled:
        raise KitError(f"No {role} was given.")
    return labelled


def play_matches(
    arranged: Sequence[Match], episodes: int, seed: int, seat: int | None = None
) -> list[pd.DataFrame]:
    """The episodes of each match. Matches with the same networks share one compiled program."""
    episodes, seed = whole("episodes", episodes, 1, MAX_EPISODES), whole("seed", seed, 0, MAX_SEED)
    taken, ended = [0, 1] if seat is None else [whole("seat", seat, 0, 1)], Event()

    def played(match: Match) -> pd.DataFrame:
        seats = ["both"] if match.partner is None else taken
        axes = {"level": list(match.levels), "seat": seats, "episode": range(episodes)}
        frame = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
        games = [match.levels[name] for name in frame["level"]]
        agents, key = (frame["seat"] == 1).to_numpy(np.int32), jax.random.key(seed)
        if match.member:  # So that the members' luck is independent.
            key = jax.random.fold_in(key, zlib.crc32(match.member["member"].encode()))
        frame = frame.join(
            pd.DataFrame(play_games(match, _scores, key, games, agents, ended), dtype=float)
        )
        solved = frame["return"] > match.env.solved_above
        return frame.assign(solved=solved, seen=frame["level"].isin(match.seen), **match.member)

    threads = ThreadPoolExecutor(THREADS)
    try:
        # A function stays in this thread, where the user's own settings and interrupts reach it.
        jobs = [None if match.has_function else threads.submit(played, match) for match in arranged]
        return [job.result() if job else played(m) for job, m in zip(jobs, arranged, strict=True)]
    finally:
        ended.set()  # After an interrupt, each thread stops at the end of its batch.
        threads.shutdown(cancel_futures=True)


def play_games(
    match: Match,
    read: Reader,
    key: Array,
    levels: Sequence[Any],
    agents: np.ndarray,
    ended: Event | None = None,
) -> list[Any]:
    """What `read` makes of one episode on each of `levels`, with the policy as its `agents`."""
    if not match.has_function:
        play = partial(_read_episodes, read, match.env, match.player, match.partner)
        return in_batches(play, key, levels, agents, ended)

    def step_by_step(key: Array, batch: Any, games: Any) -> Any:
        count = len(set(games))  # A batch is filled up with repeats.
        episodes = stepped_episodes(match, key, batch, agents[games], count)
        return read(match.env, *episodes, agents[games])

    return in_batches(step_by_step, key, levels, np.arange(len(levels)))


@partial(jax.jit, static_argnames=("read", "env"))
def _read_episodes(
    read: Reader,
    env: Environment,
    player: Player,
    partner: Player | None,
    key: Array,
    levels: Any,
    agent: Array,
) -> Any:
    return read(env, *first_episodes(env, player, partner, key, levels, agent), agent)


@partial(jax.jit, static_argnames="env")
def _scores(env: Environment, first: Any, played: Rollout, agent: Array) -> dict[str, Array]:
    """[env] each: the return, and how often the player and its partner did each piece of work.

    Only the first episode on each level counts. Later ones would favour short ones.
    """
    end, games = played.outcome.done.argmax(0), jnp.arange(len(agent))
    scores = {"return": played.episode_return[end, games]}
    before = join_stacks(take(first, None), take(played.state, slice(-1)))
    for name, did in jax.vmap(jax.vmap(env.work))(before, played.state).items():
        counts = jnp.sum(did * (jnp.arange(len(did))[:, None] <= end)[..., None], axis=0)
        own = counts[games, agent]
        scores |= {f"own_{name}": own, f"their_{name}": counts.sum(-1) - own}
    return scores


episode_scores = partial(_read_episodes, _scores)


def in_batches(
    function: Callable[[Array, Any, Array], Any],
    key: Array,
    levels: Sequence[Any],
    agents: Any,
    ended: Event | None = None,
) -> list[Any]:
    """`function(key, levels, agents)` for each game, run in batches of a few fixed shapes.

    Another thread can stop the work between two batches, by setting `ended`.
    """
    by_shape: dict[Any, list[int]] = {}
    for index, level in enumerate(levels):
        by_shape.setdefault(np.shape(jax.tree.leaves(level)[0]), []).append(index)
    results: dict[int, Any] = {}
    for shape, games in by_shape.items():
        room = max(BATCH_CELL_PAIRS // int(np.prod(shape)) ** 2, 1)
        size = min(1 << (len(games) - 1).bit_length(), MAX_BATCH, 1 << room.bit_length() - 1)
        for begin in range(0, len(games), size):
            if ended and ended.is_set():
                raise CancelledError
            batch = games[begin : begin + size]
            padded = np.resize(batch, size)
            stacked = stack([levels[index] for index in padded])
            output = function(
                jax.random.fold_in(key, batch[0]), stacked, np.asarray(agents)[padded]
            )
            results.update(zip(batch, unstack(output), strict=False))
    return [results[index] for index in range(len(levels))]
