"""Set the models of people beside the people, for the tables in docs/people.md.

    python scripts/clones.py

It writes figures/data/clones.csv, with a row for each kind of player.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.evaluation.episode import Episode

FILE = Path(__file__).parents[1] / "figures/data/clones.csv"
IDLE = 20  # A step is stalled once no hand has changed for more steps than this.


def manner(episodes: Iterable[Episode]) -> dict[str, float]:
    """The shares of actions that are `stay`, and of steps that are stalled."""
    stays, stalls = [], []
    for episode in episodes:
        hands = np.array([state.holding for state in episode.states])
        steps = np.arange(1, len(hands))
        last_change = np.maximum.accumulate(steps * (hands[1:] != hands[:-1]).any(-1))
        stays.append(episode.actions == kitchen.STAY)
        stalls.append(steps - last_change > IDLE)
    return {"stay": np.concatenate(stays).mean(), "stalled": np.concatenate(stalls).mean()}


def played(policy: ok.Policy, halves: dict[str, ok.Games]) -> dict[str, float]:
    """How a model plays with itself, and its log-loss on each half of the games."""
    row = ok.evaluate(policy, episodes=64).groupby("level")["return"].mean().to_dict()
    row |= manner(x for seed in range(16) for x in ok.watch(policy, seed=seed).episodes.values())
    row["generated"] = ok.evaluate(policy, "validation", episodes=2)["return"].mean()
    return row | {half: ok.log_loss(policy, games) for half, games in halves.items()}


def guessed(halves: dict[str, ok.Games]) -> dict[str, float]:
    """The log-loss of a guess by how often each action is taken in the train half."""
    actions = {half: np.concatenate([x.actions for x in games]) for half, games in halves.items()}
    chances = np.bincount(actions["train"].ravel()) / actions["train"].size
    return {half: -np.log(chances[taken]).mean() for half, taken in actions.items()}


if __name__ == "__main__":
    games = ok.load_games("people")
    halves = {half: games.select(split=half) for half in ("train", "test")}
    means = games.summary().groupby("kitchen")[["first_400", "return_per_400"]].mean()
    rows = {
        "Two people, in their first 400 steps": means["first_400"].to_dict(),
        "Their whole games, scaled to 400 steps": means["return_per_400"].to_dict() | manner(games),
        "`human-proxy`": played(ok.load_policy("human-proxy"), halves),
        "`human-clone`": played(ok.load_policy("human-clone"), halves),
        "The train half, with no practice": played(ok.clone(halves["train"]), halves),
        "The train half's action frequencies": guessed(halves),
    }
    pd.DataFrame(rows).T.round(3).to_csv(FILE, index_label="who")
