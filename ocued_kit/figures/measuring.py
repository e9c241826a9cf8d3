"""From runs to small tables. Each function takes the seeds of one setting."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import jax
import numpy as np
import pandas as pd

from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import unstack
from ocued_kit.evaluation.crossplay import cross_play, evaluate
from ocued_kit.evaluation.levels import required_size
from ocued_kit.evaluation.matches import matches
from ocued_kit.evaluation.partners import SELF, Who
from ocued_kit.evaluation.population import HELD_OUT, load_population
from ocued_kit.evaluation.watching import watch
from ocued_kit.experiment.folder import Run
from ocued_kit.experiment.level_log import snapshots_by_round
from ocued_kit.models.policy import Policy, PolicyCard, weight_shapes

CURVE_POINTS = 40
LEVELS_SHOWN = 3  # Of each stage of training.
WALK_LEVELS, WALK_EPISODES = 128, 4
HUMAN_PROXY = "human-proxy"
CURVES = ["steps_learned", "train_return", "test_return"]


def network(card: PolicyCard) -> dict[str, Any]:
    """Its name, such as CNN-LSTM, and its parameters. A shared trunk counts as the actor's."""
    encoder = {"dense": "MLP", "cnn": "CNN", "softmoe": "SoftMoE"}[card.network.encoder]
    if card.network.architecture != "actor-critic":
        encoder = card.network.architecture
    counts = dict.fromkeys(("actor", "critic"), 0)
    for name, layers in weight_shapes(card).items():
        counts[name.partition("_")[0]] += sum(array.size for array in jax.tree.leaves(layers))
    return {"network": f"{encoder}-{card.network.memory.upper()}".removesuffix("-NONE")} | counts


def described(runs: Sequence[Run]) -> pd.DataFrame:
    """What a reported figure must name about each run."""
    return pd.DataFrame(
        {
            "seed": run.config.seed,
            "curriculum": run.config.curriculum,
            "view": run.config.view,
            "generator": "none" if run.config.levels else run.config.env.model_dump()["generator"],
            "steps_learned": run.policy.card.steps,
            "steps_played": run.steps_played,
            **network(run.policy.card),
            "fingerprint": run.policy.fingerprint(),
        }
        for run in runs
    )


def curves(runs: Sequence[Run]) -> pd.DataFrame:
    """The logs, thinned. A training return is the mean since the point before."""
    thinned = []
    for run in runs:
        log = run.logs[run.logs["steps_learned"] > 0].drop_duplicates("steps_learned")
        log = log.reindex(columns=CURVES).reset_index(drop=True)
        stride = max(len(log) // CURVE_POINTS, 1)
        log["train_return"] = log["train_return"].rolling(stride, min_periods=1).mean()
        kept = ((log.index + 1) % stride == 0) | log["test_return"].notna()
        thinned.append(log[kept].assign(seed=run.config.seed))
    return pd.concat(thinned)


def levels(runs: Sequence[Run]) -> pd.DataFrame:
    """Levels that the first seed learned from, taken evenly from a batch and not chosen."""
    snapshots = runs[0].snapshots
    if snapshots.empty:
        return pd.DataFrame()
    times, half = snapshots_by_round(snapshots), runs[0].policy.card.own_steps / 2
    middle = min(times, key=lambda table: abs(table["steps_learned"].iloc[0] - half))
    return pd.concat(
        table.iloc[np.arange(LEVELS_SHOWN) * len(table) // LEVELS_SHOWN].assign(stage=stage)
        for stage, table in {"middle": middle, "end": times[-1]}.items()
    )


def self_play(runs: Sequence[Run], episodes: int, levels: str | None = None) -> pd.DataFrame:
    """Each seed with itself, by default in the test kitchens."""
    played = (
        evaluate(_tested(run), levels, SELF, episodes).assign(seed=run.config.seed) for run in runs
    )
    return _means(pd.concat(played), ["seed", "level"])


def validation(runs: Sequence[Run], episodes: int) -> pd.DataFrame:
    """The same in the validation kitchens, unless its view is too small for them."""
    size = kitchen.Kitchen().generated_size()
    if np.less(required_size([runs[0].policy]) or size, size).any():
        return pd.DataFrame()
    return self_play(runs, episodes, "validation")


def with_partners(runs: Sequence[Run], episodes: int) -> pd.DataFrame:
    """Each seed beside the held-out partners, in those test kitchens that its view can hold."""
    names = _test_kitchens(runs[0])
    return pd.concat(_held_out(_tested(run), names, episodes, run.config.seed) for run in runs)


def with_proxy(runs: Sequence[Run], episodes: int) -> pd.DataFrame:
    """The same beside the model of people."""
    played = (
        evaluate(_tested(run), _test_kitchens(run), HUMAN_PROXY, episodes).assign(
            seed=run.config.seed
        )
        for run in runs
    )
    return _means(pd.concat(played), ["seed", "level"])


def baselines(episodes: int) -> pd.DataFrame:
    """The same for those that a result is read against."""
    names = ("specialist", "random", "stay")
    return pd.concat(_held_out(name, None, episodes, 0).assign(runs=name) for name in names)


def partners(episodes: int) -> pd.DataFrame:
    """Each test kitchen's best held-out partners beside one another."""
    played = []
    for name in kitchen.test_levels():
        best = load_population(f"{HELD_OUT}/{name}").policies("high").values()
        by_seed = {str(seed): policy for seed, policy in enumerate(best)}
        played.append(cross_play(by_seed, name, by_seed, episodes))
    return _means(pd.concat(played), ["level", "policy", "partner"])


def walks(runs: Sequence[Run]) -> pd.DataFrame:
    """Where the first seed's chefs stand, in its best and worst of some new, solvable kitchens."""
    policy, keys = runs[0].policy, jax.random.split(jax.random.key(1), WALK_LEVELS)
    drawn = jax.jit(jax.vmap(policy.env.random_level))(keys)
    solvable = jax.jit(jax.vmap(kitchen.analyse))(drawn).solvable
    named = {level.to_text(): level for level in compress(unstack(drawn), solvable.tolist())}
    returns = evaluate(policy, named, episodes=WALK_EPISODES).groupby("level")["return"].mean()
    visits = []
    for rank, text in {"best": returns.idxmax(), "worst": returns.idxmin()}.items():
        games = [watch(policy, {rank: named[text]}, seed=n) for n in range(WALK_EPISODES)]
        episodes = [game.episodes[rank] for game in games]
        places = [
            (seat, *cell)
            for episode in episodes
            for state in episode.states
            for seat, cell in enumerate(state.position.tolist())
        ]
        cells = pd.DataFrame(places, columns=["seat", "row", "column"]).groupby("seat")
        shares = cells.value_counts(normalize=True).rename("share").reset_index()
        mean = np.mean([episode.rewards.sum() for episode in episodes])
        visits.append(shares.assign(rank=rank, level=text, mean_return=mean))
    return pd.concat(visits)


def _tested(run: Run) -> Policy:
    """Its policy with the usual time limit, which the other rows of a figure have too."""
    card = run.policy.card
    env = card.env.model_copy(update={"time_limit": kitchen.Kitchen().time_limit})
    return Policy(card.model_copy(update={"env": env}), run.policy.params)


def _test_kitchens(run: Run) -> list[str]:
    return list(matches(run.policy, None, SELF, 0)[0].levels)


def _held_out(policy: Who, names: list[str] | None, episodes: int, seed: int) -> pd.DataFrame:
    played = evaluate(policy, names, HELD_OUT, episodes).assign(seed=seed)
    both = pd.concat([played.assign(partners="all"), played.assign(partners=played["skill"])])
    return _means(both, ["seed", "level", "partners"])


def _means(played: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = played.groupby(by, sort=False, as_index=False)
    return groups.agg(mean_return=("return", "mean"), solved_rate=("solved", "mean"))
