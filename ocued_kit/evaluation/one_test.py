"""A table holds one test: all its rows play by the same rules, on the same levels."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, replace

from ocued_kit.envs.contract import Environment
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.matches import Match
from ocued_kit.models.player import observation_shape
from ocued_kit.models.policy import Policy


def shared_env(policies: Sequence[Policy]) -> Environment | None:
    """The environment in which all these policies are tested, or None if there are no policies.

    A rule on which they disagree, such as the time limit, takes the environment's default.
    """
    if not policies:
        return None
    names = list(dict.fromkeys(policy.card.env.name for policy in policies))
    if len(names) > 1:
        raise KitError(f"A table holds one test, so not both the {names[0]} and the {names[1]}.")
    # The smallest comes first, because it knows which test levels fit its size.
    envs = sorted((policy.env for policy in policies), key=lambda env: env.generated_size())
    first, *others = (asdict(env.for_evaluation()) for env in envs)
    rules = [key for key in first if key not in envs[0].level_settings]
    disputed = [key for key in rules if any(other[key] != first[key] for other in others)]
    if not disputed:
        return envs[0].for_evaluation()
    agreed = {key: value for key, value in first.items() if key not in disputed}
    env = EnvSettings(name=names[0], **agreed).build().for_evaluation()
    shown = ", ".join(f"env.{key}={getattr(env, key)}" for key in disputed)
    if not all(_can_play(policy, env) for policy in policies):
        raise KitError(f"These policies cannot take one test: not all can play with {shown}.")
    print(f"These policies trained under different rules. All play with {shown}.", file=sys.stderr)
    return env


def check_seeds(name: str, seeds: Sequence[object]) -> None:
    """Refuse as the seeds of one policy a copy, or policies that were trained in different ways."""
    policies = [seed for seed in seeds if isinstance(seed, Policy)]
    with about(name):
        if len({policy.card.recipe for policy in policies} - {None}) > 1:
            raise KitError(
                "These were trained with different settings, so they are not seeds of one policy. "
                "Give each a row of its own, in cross_play or compare."
            )
        if len(policies) > 1 and len({policy.fingerprint() for policy in policies}) < len(policies):
            raise KitError("One of these seeds is a copy of another. Give each seed once.")


def _can_play(policy: Policy, env: Environment) -> bool:
    """Whether its network fits the observations and the actions of `env`."""
    own, view = policy.env, policy.player.view
    env = replace(env, **{key: getattr(own, key) for key in own.level_settings})
    seen_alike = observation_shape(env, view) == observation_shape(own, view)
    return seen_alike and env.actions == own.actions


def on_common_levels(rows: Sequence[list[Match]]) -> list[list[Match]]:
    """Each row's matches, less the levels that another row lacks, as one with a small view does."""
    played = [{name for match in row for name in match.levels} for row in rows]
    common = set.intersection(*played)

    def cut(match: Match) -> Match:
        return replace(match, levels={n: x for n, x in match.levels.items() if n in common})

    if not common:
        raise KitError("These policies have no level in common. Name the levels to play.")
    return [[match for match in map(cut, row) if match.levels] for row in rows]
