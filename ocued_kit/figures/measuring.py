"""From runs to the figures' tables. Most functions take the seeds of one setting."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import jax
import numpy as np
import pandas as pd

from ocued_kit.benchmarks.measuring import describe_machine
from ocued_kit.benchmarks.steps import kitchen_rates
from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import unstack
from ocued_kit.evaluation.crossplay import cross_play, evaluate
from ocued_kit.evaluation.levels import required_size
from ocued_kit.evaluation.matches import Match
from ocued_kit.evaluation.partners import SELF, baselines_for
from ocued_kit.evaluation.population import HELD_OUT, load_population
from ocued_kit.evaluation.watching import watch
from ocued_kit.experiment.folder import Run
from ocued_kit.experiment.level_log import snapshots_by_round
from ocued_kit.models.policy import Policy, PolicyCard, weight_shapes

CURVE_POINTS = 40
LEVELS_SHOWN = 3  # Of each stage of training.
WALK_LEVELS, WALKS = 128, 4  # Kitchens to choose from, and episodes in each.
ENV_COUNTS = (1, 4, 16, 64, 256, 1024, 4096)
CURVES = ["steps_learned", "train_return", "test_return"]


def network(card: PolicyCard) -> dict[str, Any]:
    """A network's name, such as CNN-LSTM, and its parameters. A shared trunk is the actor's."""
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
    if runs[0].snapshots.empty:
        return pd.DataFrame()
    times, half = snapshots_by_round(runs[0].snapshots), runs[0].policy.card.own_steps / 2
    middle = min(times, key=lambda table: abs(table["steps_learned"].iloc[0] - half))
    return pd.concat(
        table.iloc[np.arange(LEVELS_SHOWN) * len(table) // LEVELS_SHOWN].assign(stage=stage)
        for stage, table in {"middle": middle, "end": times[-1]}.items()
    )


def returns(runs: Sequence[Run], partner: str, episodes: int, levels: Any = None) -> pd.DataFrame:
    """Each seed beside `partner`, by default in those test kitchens that its view can hold."""
    card, played = runs[0].policy.card, []
    if levels is None and partner != SELF:
        levels = list(Match.arrange(runs[0].policy, None, SELF).levels)
    # A figure compares its rows, so all play for the usual time, however they trained.
    env = card.env.model_copy(update={"time_limit": kitchen.Kitchen().time_limit})
    for run in runs:
        policy = Policy(card.model_copy(update={"env": env}), run.policy.params)
        played.append(evaluate(policy, levels, partner, episodes).assign(seed=run.config.seed))
    return _means(pd.concat(played), ["seed", "level"])


def validation(runs: Sequence[Run], episodes: int) -> pd.DataFrame:
    """Each seed with itself in the validation kitchens, unless its view is too small for them."""
    size = kitchen.Kitchen().generated_size()
    fits = np.greater_equal(required_size([runs[0].policy]) or size, size).all()
    return returns(runs, SELF, episodes, "validation") if fits else pd.DataFrame()


def baselines(episodes: int) -> pd.DataFrame:
    """The specialist and the baselines beside the held-out partners."""
    played = cross_play(baselines_for([HELD_OUT]), episodes=episodes)
    return _means(played.assign(runs=played["policy"]), ["runs", "seed", "level"])


def partners(episodes: int) -> pd.DataFrame:
    """Each test kitchen's best held-out partners beside one another."""
    played = []
    for name in kitchen.test_levels():
        best = load_population(f"{HELD_OUT}/{name}").policies("high").values()
        by_seed = {str(seed): policy for seed, policy in enumerate(best)}
        played.append(cross_play(by_seed, name, by_seed, episodes))
    return _means(pd.concat(played), ["level", "policy", "partner"])


def walks(policy: Policy) -> pd.DataFrame:
    """Where a policy's chefs stand, in its best and worst of some new, solvable kitchens."""
    keys = jax.random.split(jax.random.key(1), WALK_LEVELS)
    drawn = jax.jit(jax.vmap(policy.env.random_level))(keys)
    solvable = jax.jit(jax.vmap(kitchen.analyse))(drawn).solvable
    named = {level.to_text(): level for level in compress(unstack(drawn), solvable.tolist())}
    scores = evaluate(policy, named, episodes=WALKS).groupby("level")["return"].mean()
    visits = []
    for rank, text in {"best": scores.idxmax(), "worst": scores.idxmin()}.items():
        episodes = [watch(policy, {0: named[text]}, seed=n).episodes["0"] for n in range(WALKS)]
        states = [state for episode in episodes for state in episode.states]
        places = [(seat, *x.position[seat].tolist()) for x in states for seat in (0, 1)]
        cells = pd.DataFrame(places, columns=["seat", "row", "column"]).groupby("seat")
        shares = cells.value_counts(normalize=True).rename("share").reset_index()
        mean = np.mean([episode.rewards.sum() for episode in episodes])
        visits.append(shares.assign(rank=rank, level=text, mean_return=mean))
    return pd.concat(visits)


def _means(played: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The mean return and solved rate. Beside a population, those for each skill are added."""
    if "skill" in played:
        played = pd.concat([played.assign(partners="all"), played.assign(partners=played["skill"])])
    groups = played.groupby([*by, *played.filter(["partners"])], sort=False, as_index=False)
    return groups.agg(mean_return=("return", "mean"), solved_rate=("solved", "mean"))


# How each table is measured, given the episodes to play with each held-out partner in each seat.
OF_RUNS: dict[str, Callable[[Sequence[Run], int], pd.DataFrame]] = {
    "curves": lambda runs, _: curves(runs),
    "levels": lambda runs, _: levels(runs),
    "self_play": lambda runs, episodes: returns(runs, SELF, 2 * episodes),
    "validation": validation,
    "with_partners": lambda runs, episodes: returns(runs, HELD_OUT, episodes),
    "with_proxy": lambda runs, episodes: returns(runs, "human-proxy", 2 * episodes),
    "walks": lambda runs, _: walks(runs[0].policy),
    "runs": lambda runs, _: described(runs),  # It is written last, and so says the rest are done.
}
OF_NO_RUN: dict[str, Callable[[int], pd.DataFrame]] = {
    "baselines": baselines,
    "partners": partners,
    "speed": lambda _: kitchen_rates(ENV_COUNTS, ["steps"]).assign(machine=describe_machine()),
}
