"""Who plays with whom, and where: from a user's arguments to matches that are ready to play."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from ocued_kit.arguments import whole
from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, Player
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.errors import KitError
from ocued_kit.evaluation.functions import StandIn, view_named_by
from ocued_kit.evaluation.levels import fitted, named_levels, required_size
from ocued_kit.evaluation.partners import (
    BASELINES,
    SELF,
    Partners,
    Resolved,
    Who,
    means_seeds,
    partner_for,
    player_for,
    resolve,
    resolve_partner,
)
from ocued_kit.evaluation.population import HELD_OUT, Member, Population
from ocued_kit.models.policy import POLICY_FILE, Policy

MAX_SEED = 2**32 - 1
SPECIALIST = "specialist"


@dataclass(frozen=True)
class Match:
    """Checked and ready to play: who, with whom, and where."""

    env: Environment
    player: Player
    partner: Player | None
    who: tuple[Resolved, ...]  # By seat, when the policy is in seat 0.
    levels: dict[str, Any]
    seen: set[str]  # Test levels among them, if the policy was trained on any test level.
    member: dict[str, Any] = field(default_factory=dict)  # Columns on a population's member.

    @property
    def has_function(self) -> bool:
        """Whether a Python function plays in it, so that it cannot be compiled whole."""
        return any(map(callable, self.who))

    @classmethod
    def arrange(
        cls,
        first: Resolved,
        levels: Any,
        second: Resolved,
        seed: int,
        env: Environment | None = None,
    ) -> "Match":
        """Raise a `KitError` for anything wrong with the arguments, before anything compiles.

        `env` is the one that a whole table shares. Without it, the players bring their own.
        """
        whole("seed", seed, 0, MAX_SEED)
        is_given = env is not None or isinstance(first, Policy) or isinstance(second, Policy)
        env, size = env or _env_of([first, second]), required_size([first, second])
        if levels is None:  # A view of a fixed size may have a test of that size.
            sized = size and "test_{}x{}".format(*size)
            levels = sized if sized in env.level_sets() else "test"
        try:
            named = named_levels(env, levels)
        except KitError as error:
            if is_given:
                raise
            env, named = _wherever_read(levels, error)
        marked = isinstance(first, Policy) and first.card.saw_test_levels
        players = player_for(env, first), partner_for(env, second)
        if any(isinstance(player, StandIn) and player.view.fixed_size for player in players):
            size = size or max(map(env.size_of, named.values()))  # As the adapters pad them.
        return cls(
            env,
            *players,
            (first,) * env.agents if second == SELF else (first, second),
            fitted(env, named, size),
            {name for name, level in named.items() if marked and env.is_test_level(level)},
        )


def _wherever_read(levels: Any, refusal: KitError) -> tuple[Environment, dict[str, Any]]:
    """Baselines and functions come from no environment, so the levels decide where they play."""
    for name in (name for name in ENVIRONMENTS if ENVIRONMENTS[name].usual_view):
        with suppress(KitError):
            env = EnvSettings(name=name).build().for_evaluation()
            return env, named_levels(env, levels)
    raise refusal from None


def baselines_for(partners: Sequence[str]) -> list[str]:
    """Those that a result is read against. A specialist needs populations that have one."""
    if any(map(means_seeds, partners)):
        return []  # A baseline has no seeds.
    found = [resolve_partner(partner) for partner in partners]
    has_one = all(isinstance(each, list) and all(p.specialist for p in each) for each in found)
    return [SPECIALIST] * has_one + ["random", "stay"]


def matches(
    policy: Who, levels: Any, partner: Partners, seed: int, env: Environment | None = None
) -> list[Match]:
    """One match; or with populations, one for each member on the levels that it is for."""
    if is_specialist(policy):
        homes = _homes(partner if isinstance(partner, list) else _held_out(), levels)
        return [
            match
            for home, own in homes
            for match in matches(
                _specialist_of(home),
                own,
                [home] if isinstance(partner, list) else partner,
                seed,
                env,
            )
        ]
    chef = resolve(policy, BASELINES, "policy")
    if not isinstance(partner, list):
        return [Match.arrange(chef, levels, partner, seed, env)]
    return [
        replace(Match.arrange(chef, own, member.policy, seed, env), member=columns)
        for population, own in _homes(partner, levels)
        for member, columns in _with_columns(population)
    ]


def _with_columns(population: Population) -> Iterator[tuple[Member, dict[str, Any]]]:
    """A member that states no seed counts as a run of its own."""
    stated = {member.meta.seed for member in population.members.values()}
    unused = (number for number in count() if number not in stated)
    for name, member in population.members.items():
        run = next(unused) if member.meta.seed is None else member.meta.seed
        yield member, {"member": name, "skill": member.meta.skill, "partner_seed": run}


def is_specialist(who: Who) -> bool:
    """Whether `who` names the populations' specialists, and no policy of the user's own."""
    if not isinstance(who, str) or who.lower() != SPECIALIST:
        return False
    return not (Path(who).is_file() or (Path(who) / POLICY_FILE).is_file())


def _specialist_of(population: Population) -> Policy:
    if population.specialist is None:
        raise KitError("This population has no specialist. `ocued population` trains one.")
    return population.specialist.policy


def _held_out() -> list[Population]:
    found = resolve_partner(HELD_OUT)
    if not isinstance(found, list):
        raise KitError(f"A specialist comes with a population, and your {HELD_OUT} is a policy.")
    return found


def _homes(populations: Sequence[Population], levels: Any) -> list[tuple[Population, Any]]:
    """Each population with its levels. One alone plays anywhere; of several, each plays at home."""
    if len(populations) == 1:
        return [(populations[0], (populations[0].home or None) if levels is None else levels)]
    env = _env_of(list(populations[0].policies().values()))

    def text(level: Any) -> str:
        return env.write_level(env.fit(level, env.size_of(level)))

    homes = {name: p for p in populations for name in p.home}
    if len(homes) < len(populations):
        raise KitError("Each of these populations must be for a level of its own. Name just one.")
    own = named_levels(env, {name: population.home[name] for name, population in homes.items()})
    by_text = {text(level): homes[name] for name, level in own.items()}
    if levels is None:  # Test levels keep their usual order.
        levels = {name: own[name] for name in env.level_sets().get("test", {}) if name in own} | own
    shared_out: dict[Population, dict[str, Any]] = {}
    for name, level in named_levels(env, levels).items():
        if text(level) not in by_text:
            raise KitError(
                f"These partners are for {', '.join(homes)} only, and not for {name}. Make "
                "some for it with `ocued population`, or name the folder of just one population."
            )
        shared_out.setdefault(by_text[text(level)], {})[name] = level
    return list(shared_out.items())


def _env_of(players: Sequence[Resolved]) -> Environment:
    """That of the first policy, or else of a view that a function asks for, or else the default."""
    if policies := [who for who in players if isinstance(who, Policy)]:
        return policies[0].env.for_evaluation()
    views = filter(None, map(view_named_by, filter(callable, players)))
    names = filter(None, (VIEWS[view].env_name for view in views))
    return EnvSettings(name=next(names, EnvSettings().name)).build().for_evaluation()
