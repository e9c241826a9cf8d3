"""Episodes beside a partner whose role is known to us and hidden from the chef."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from ocued_kit.arguments import whole
from ocued_kit.envs.contract import Environment, Player
from ocued_kit.errors import KitError, unknown
from ocued_kit.evaluation.crossplay import in_batches
from ocued_kit.evaluation.matches import Match
from ocued_kit.evaluation.partners import Who
from ocued_kit.labs.roles.network import IDRL, as_policy, cooks, verdicts
from ocued_kit.labs.roles.training import Either
from ocued_kit.learning.rollout import play, side_by_side
from ocued_kit.models.building import refuse_joint

ROLES = ("helper", "saboteur")
CHEFS = ("judging", "always trusting", "never trusting", "knowing")
MAX_GAMES = 10_000


def meet(
    policy: Who,
    helper: Who,
    saboteur: Who,
    levels: Any = None,
    *,
    role: str,
    changes_at: int | None = None,
    chef: str = "judging",
    episodes: int = 8,
    seed: int = 0,
) -> pd.DataFrame:
    """Play `episodes` episodes on each level, in alternate seats, and give a row for each step.

    The partner starts in `role`, and takes the other from step `changes_at`. `policy` comes from
    `friend-or-foe`. As `chef` it is `judging`, `always trusting`, `never trusting`, or `knowing`
    the role. The columns are `level`, `episode`, `step`, `role`, `confidence`, `risk`, `trusts`
    and `reward`.
    """
    for kind, name, known in (("role", role, ROLES), ("chef", chef, CHEFS)):
        if name not in known:
            raise unknown(kind, name, known)
    policy, helper, saboteur = as_policy(policy), as_policy(helper), as_policy(saboteur)
    refuse_joint(helper.player, saboteur.player)
    if not isinstance(policy.player.network, IDRL):
        raise KitError("The policy has no judge. Make it with assemble, and friend-or-foe.")
    if helper.player.view != saboteur.player.view:
        raise KitError("The helper and the saboteur share a seat, so they need the same view.")
    match = Match.arrange(policy, levels, helper, seed)
    whole("episodes times levels", episodes * len(match.levels), 1, MAX_GAMES)
    steps = np.arange(match.env.time_limit)
    is_saboteur = (role == "saboteur") ^ (steps >= (np.inf if changes_at is None else changes_at))
    is_wary = {"always trusting": steps < 0, "never trusting": steps >= 0, "knowing": is_saboteur}

    partner = Either(helper.player.view, [helper.player, saboteur.player], is_saboteur[:, None])
    cook: Player = policy.player
    if chef in is_wary:
        cook = Either(cook.view, cooks(policy.player), is_wary[chef][:, None])
    games = [level for level in match.levels.values() for _ in range(episodes)]
    record = partial(_played, match.env, (policy.player, cook, partner))
    played = list(in_batches(record, jax.random.key(seed), games, np.arange(len(games)) % 2))

    axes = {"level": list(match.levels), "episode": range(episodes), "step": steps}
    frame = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    frame["role"] = np.take(ROLES, np.tile(is_saboteur, len(games)))
    frame = frame.assign(**jax.tree.map(lambda *each: np.concatenate(each), *played))
    trusts = frame["confidence"] > frame["risk"]
    return frame.assign(trusts=~np.tile(is_wary[chef], len(games)) if chef in is_wary else trusts)


@partial(jax.jit, static_argnums=0)
def _played(env: Environment, players: Any, key: Array, levels: Any, agent: Array) -> Any:
    """Play a game on each level. Returns the confidence, risk and reward, [env, time] each."""
    judge, chef, partner = players
    rollout = play(env, key, levels, side_by_side(chef, partner, agent, learns=True))
    verdict = verdicts(judge, rollout.learner.observation)
    judged = {"confidence": verdict.confidence[..., 0], "risk": verdict.risk[..., 0]}
    return jax.tree.map(jnp.transpose, judged | {"reward": rollout.outcome.reward})
