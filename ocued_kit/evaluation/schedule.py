"""Who meets whom in a table of results. All its rows play by the same rules, on the same levels."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain, count
from typing import Any

from ocued_kit.envs.contract import Environment
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import named_levels, reusable
from ocued_kit.evaluation.matches import Match
from ocued_kit.evaluation.partners import SEEDS, SPECIALIST, Partners, means_seeds, resolve_partner
from ocued_kit.evaluation.population import HELD_OUT, Member, Population
from ocued_kit.models.building import observation_shape
from ocued_kit.models.policy import Policy

Policies = Mapping[str, Sequence[Any]]  # The resolved seeds of each policy, by its label.


def schedule(policies: Policies, levels: Any, partners: Mapping[str, Any]) -> list[Match]:
    """The matches of each seed of each policy beside each partner, checked but not yet played."""
    beside = {name: SEEDS if means_seeds(x) else resolve_partner(x) for name, x in partners.items()}
    env = _shared_env([*chain(*policies.values())]) or _shared_env([*beside.values()])
    levels = reusable(levels)

    def row(name: str, seed: int, other: str) -> list[Match]:
        partner = _other_seeds(policies[name], seed) if beside[other] == SEEDS else beside[other]
        labels = {"policy": name, "seed": seed, "partner": other}
        found = _matches(policies[name][seed], levels, partner, env)
        return [replace(match, columns=labels | match.columns) for match in found]

    rows = [(name, seed) for name in policies for seed in range(len(policies[name]))]
    by_partner = [_on_common_levels([row(*each, other) for each in rows]) for other in beside]
    return [match for by_row in zip(*by_partner, strict=True) for match in chain(*by_row)]


def _matches(who: Any, levels: Any, partner: Partners, env: Any) -> Iterator[Match]:
    """One match; or with populations, one for each member on the levels that it is for."""
    if who == SPECIALIST:
        populations = partner if isinstance(partner, list) else resolve_partner(HELD_OUT)
        if not isinstance(populations, list):
            raise KitError(f"A specialist needs a population, and your {HELD_OUT} is a policy.")
        for home, own in _homes(populations, levels):
            if home.specialist is None:
                raise KitError("This population has no specialist. `ocued population` trains one.")
            other = [home] if populations is partner else partner
            yield from _matches(home.specialist.policy, own, other, env)
    elif isinstance(partner, list):
        for population, own in _homes(partner, levels):
            stated = {member.meta.seed for member in population.members.values()}
            unused = (number for number in count() if number not in stated)
            for name, member in population.members.items():
                # A member that states no seed counts as a run of its own.
                run = next(unused) if member.meta.seed is None else member.meta.seed
                columns = {"member": name, "skill": member.meta.skill, "partner_seed": run}
                match = Match.arrange(who, own, member.policy, env=env)
                yield replace(match, columns=columns, best=_best(match, population, member))
    else:
        yield Match.arrange(who, levels, partner, env=env)


def _best(match: Match, population: Population, member: Member) -> dict[str, Any]:
    """What a best response to `member` earns on each of the match's levels, where that is known."""
    env, known = match.env, member.meta.best
    if not known or env.time_limit != member.policy.env.time_limit:
        return {}
    rated = named_levels(env, population.home or "test")
    by_text = {_text(env, rated[name]): best for name, best in known.items() if name in rated}
    texts = {name: _text(env, level) for name, level in match.levels.items()}
    return {name: by_text[text] for name, text in texts.items() if text in by_text}


def _text(env: Environment, level: Any) -> str:
    """The same for a level under any name, and however it was padded."""
    return env.write_level(env.fit(level, env.size_of(level)))


def _other_seeds(seeds: Sequence[Any], own: int) -> list[Population]:
    """All of a policy's seeds but the one in the place `own`, as a population."""
    if len(seeds) < 2 or not all(isinstance(seed, Policy) for seed in seeds):
        raise KitError(f"The partner {SEEDS} is for a policy with two or more trained seeds.")
    return [Population.of(seeds, without=own)]


def _homes(populations: Sequence[Population], levels: Any) -> list[tuple[Population, Any]]:
    """Each population with its levels. One alone plays anywhere; of several, each plays at home."""
    if len(populations) == 1:
        return [(populations[0], (populations[0].home or None) if levels is None else levels)]
    env = next(iter(populations[0].policies().values())).env.for_evaluation()

    homes = {name: p for p in populations for name in p.home}
    if len(homes) < len(populations):
        raise KitError("Each of these populations must be for a level of its own. Name just one.")
    own = named_levels(env, {name: population.home[name] for name, population in homes.items()})
    by_text = {_text(env, level): homes[name] for name, level in own.items()}
    if levels is None:  # Test levels keep their usual order.
        levels = {name: own[name] for name in env.level_sets().get("test", {}) if name in own} | own
    shared_out: dict[Population, dict[str, Any]] = {}
    for name, level in named_levels(env, levels).items():
        if (text := _text(env, level)) not in by_text:
            raise KitError(
                f"These partners are for {', '.join(homes)} only, and not for {name}. Make "
                "some for it with `ocued population`, or name the folder of just one population."
            )
        shared_out.setdefault(by_text[text], {})[name] = level
    return list(shared_out.items())


def _shared_env(entries: Sequence[Partners]) -> Environment | None:
    """The environment that tests all these policies and populations. None if nobody was trained.

    A rule on which they disagree, such as the time limit, takes the environment's default.
    """
    populations = chain(*(entry for entry in entries if isinstance(entry, list)))
    members = chain(*(population.policies().values() for population in populations))
    if not (policies := [who for who in [*entries, *members] if isinstance(who, Policy)]):
        return None
    names = list(dict.fromkeys(policy.card.env.name for policy in policies))
    if len(names) > 1:
        raise KitError(f"A table holds one test, so not both the {names[0]} and the {names[1]}.")
    # The smallest comes first, because it knows which test levels fit its size.
    envs = sorted((policy.env for policy in policies), key=lambda env: env.generated_size())
    first, *others = (asdict(env.for_evaluation()) for env in envs)
    rules = [key for key in first if key not in envs[0].level_settings]
    if not (disputed := [key for key in rules if any(x[key] != first[key] for x in others)]):
        return envs[0].for_evaluation()
    agreed = {key: value for key, value in first.items() if key not in disputed}
    env = EnvSettings(name=names[0], **agreed).build().for_evaluation()
    shown = ", ".join(f"env.{key}={getattr(env, key)}" for key in disputed)
    if not all(_can_play(policy, env) for policy in policies):
        raise KitError(f"These policies cannot take one test: not all can play with {shown}.")
    print(f"These policies trained under different rules. All play with {shown}.", file=sys.stderr)
    return env


def _can_play(policy: Policy, env: Environment) -> bool:
    """Whether the policy's network fits the observations and the actions of `env`."""
    own, view = policy.env, policy.player.view
    env = replace(env, **{key: getattr(own, key) for key in own.level_settings})
    seen_alike = observation_shape(env, view) == observation_shape(own, view)
    return seen_alike and env.actions == own.actions


def _on_common_levels(rows: Sequence[list[Match]]) -> list[list[Match]]:
    """Each row's matches, less the levels that another row lacks, as one with a small view does."""
    common = set.intersection(*({name for match in row for name in match.levels} for row in rows))
    if not common:
        raise KitError("These policies have no level in common. Name the levels to play.")

    def cut(match: Match) -> Match:
        return replace(match, levels={n: x for n, x in match.levels.items() if n in common})

    return [[match for match in map(cut, row) if match.levels] for row in rows]
