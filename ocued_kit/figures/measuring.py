"""From runs to the figures' tables."""

from collections.abc import Callable, Sequence
from functools import partial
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
from ocued_kit.plots.style import learning_rounds

TIME_LIMIT = kitchen.Kitchen().time_limit  # For every row of a figure, however its run trained.
CURVE_POINTS = 40
LEVELS_SHOWN = 3  # Of each stage of training.
WALK_LEVELS, WALKS = 128, 4  # Kitchens to choose from, and episodes in each.
ENV_COUNTS = (1, 4, 16, 64, 256, 1024, 4096)
CURVES = ["steps_learned", "train_return", "test_return"]


def measure(name: str, label: str, runs: Sequence[Run], episodes: int) -> pd.DataFrame:
    """The rows of one table for the seeds of one setting. Pictures are of the first seed alone."""
    runs = runs[:1] if name in ("levels", "walks") else runs
    rows = [OF_RUNS[name](run, episodes).assign(seed=run.config.seed) for run in runs]
    return pd.concat(rows).assign(runs=label)


def network(card: PolicyCard) -> dict[str, Any]:
    """A network's name, such as CNN-LSTM, and its parameters. A shared trunk is the actor's."""
    encoder = {"dense": "MLP", "cnn": "CNN", "softmoe": "SoftMoE"}[card.network.encoder]
    if card.network.architecture != "actor-critic":
        encoder = card.network.architecture
    counts = dict.fromkeys(("actor", "critic"), 0)
    for name, layers in weight_shapes(card).items():
        counts[name.partition("_")[0]] += sum(array.size for array in jax.tree.leaves(layers))
    return {"network": f"{encoder}-{card.network.memory.upper()}".removesuffix("-NONE")} | counts


def described(run: Run) -> pd.DataFrame:
    """What a reported figure must name about a run."""
    config, card = run.config, run.policy.card
    generator = "none" if config.levels else config.env.model_dump()["generator"]
    names = {"curriculum": config.curriculum, "view": config.view, "generator": generator}
    steps = {"steps_learned": card.steps, "steps_played": run.steps_played}
    return pd.DataFrame([names | steps | network(card) | {"fingerprint": run.policy.fingerprint()}])


def curves(run: Run) -> pd.DataFrame:
    """The log, thinned. A training return is the mean since the point before."""
    log = learning_rounds({"": [run]}).reindex(columns=CURVES)
    stride = max(len(log) // CURVE_POINTS, 1)
    log["train_return"] = log["train_return"].rolling(stride, min_periods=1).mean()
    return log[((log.index + 1) % stride == 0) | log["test_return"].notna()]


def levels(run: Run) -> pd.DataFrame:
    """Levels that a run learned from, taken evenly from a batch and not chosen."""
    if run.snapshots.empty:
        return pd.DataFrame()
    times, half = snapshots_by_round(run.snapshots), run.policy.card.own_steps / 2
    middle = min(times, key=lambda table: abs(table["steps_learned"].iloc[0] - half))
    return pd.concat(
        table.iloc[np.arange(LEVELS_SHOWN) * len(table) // LEVELS_SHOWN].assign(stage=stage)
        for stage, table in {"middle": middle, "end": times[-1]}.items()
    )


def returns(run: Run, partner: str, episodes: int, levels: Any = None) -> pd.DataFrame:
    """A run beside `partner`, by default in those test kitchens that its view can hold."""
    if levels is None and partner != SELF:
        levels = list(Match.arrange(run.policy, None, SELF).levels)
    env = run.policy.card.env.model_copy(update={"time_limit": TIME_LIMIT})
    policy = Policy(run.policy.card.model_copy(update={"env": env}), run.policy.params)
    return _means(evaluate(policy, levels, partner, episodes), ["level"])


def in_a_set(name: str, run: Run, episodes: int) -> pd.DataFrame:
    """A run with itself in a set of generated kitchens, unless its view is too small for them."""
    size = kitchen.Kitchen().generated_size()
    fits = np.greater_equal(required_size([run.policy]) or size, size).all()
    return returns(run, SELF, episodes, name) if fits else pd.DataFrame()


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
OF_RUNS: dict[str, Callable[[Run, int], pd.DataFrame]] = {
    "curves": lambda run, _: curves(run),
    "levels": lambda run, _: levels(run),
    "self_play": lambda run, episodes: returns(run, SELF, 2 * episodes),
    "validation": partial(in_a_set, "validation"),
    "suite": partial(in_a_set, "suite"),
    "with_partners": lambda run, episodes: returns(run, HELD_OUT, episodes),
    "with_proxy": lambda run, episodes: returns(run, "human-proxy", 2 * episodes),
    "walks": lambda run, _: walks(run.policy),
    "runs": lambda run, _: described(run),  # It is written last, and so says the rest are done.
}
OF_NO_RUN: dict[str, Callable[[int], pd.DataFrame]] = {
    "baselines": baselines,
    "partners": partners,
    "speed": lambda _: kitchen_rates(ENV_COUNTS, ["steps"]).assign(machine=describe_machine()),
}
