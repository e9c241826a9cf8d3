"""From the ways in which users name a policy or a partner to a player that can fill a seat."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.arguments import is_list, listed
from ocued_kit.envs.contract import Decision, Environment, Observation, Player, View
from ocued_kit.errors import KitError, unknown
from ocued_kit.evaluation.functions import Function, name_of, stand_in
from ocued_kit.evaluation.population import HELD_OUT, Population, load_population, population_files
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.policy import SHIPPED, HasPolicy, Policy, load_policy, locate, refuse_edits
from ocued_kit.source_hash import drop_stale_programs
from ocued_kit.storage.places import POLICY_FILE, run_folders

Who = str | Path | Policy | HasPolicy | Function
Seeds = Who | Iterable[Who]  # One policy, or several seeds of one: their folder, or a list.
Resolved = str | Policy | Function  # A name here is a baseline's, or a word such as `self`.
Partners = Resolved | list[Population]  # Several populations are for a level each.
BASELINES = ("random", "stay", "scripted")
SELF, DESIGN, SEEDS, SPECIALIST = "self", "partner-design", "seeds", "specialist"


class NoView(View):
    """For players who look at nothing."""

    def observe(self, context: Any, state: Any, seat: Array) -> None:
        return None


class BlindPlayer(Player):
    """Picks evenly from some of the environment's actions."""

    choices: tuple[int, ...] = struct.field(pytree_node=False)

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        action = jax.random.choice(key, jnp.array(self.choices), observation.first.shape)
        return memory, Decision(action)


def resolve(who: Who, names: tuple[str, ...], role: str) -> Resolved:
    """One of `names`, a function, or the policy that `who` is or points to.

    With no `names`, only a trained policy will do.
    """
    if not names:
        refuse_functions(who, role)
    if callable(who):
        return who
    if isinstance(who, Policy | HasPolicy):
        return load_policy(who)
    if not isinstance(who, str | Path):
        kinds = "a policy, a run, a function, a path" if names else "a policy, a run, a path"
        raise KitError(f"The {role} must be {kinds} or a name, not {type(who).__name__}.")
    if isinstance(who, str) and who.lower() in names:
        return who.lower()
    if inside := population_files(who):
        raise KitError(
            f"The {role} must be one policy, and {who} is a population. "
            f"Name one of the members that {inside[0].name} lists."
        )
    if isinstance(who, str) and who.replace("-", "_").isidentifier() and not locate(who).exists():
        advice = "It is not a run folder or a policy file either."
        raise unknown(role, who, [*names, *SHIPPED], advice)
    return load_policy(who)


def refuse_functions(entry: Any, role: str) -> None:
    """Raise a `KitError` if `entry` is a function, or a list that holds one."""
    for function in filter(callable, listed(entry)):
        raise KitError(
            f"The {role} cannot be a Python function, such as {name_of(function)}. A function "
            "plays in evaluate, cross_play, watch, the widgets and the Gymnasium adapter."
        )


def seeds_of(entry: Any) -> list[Any]:
    """The seeds in a list or in a folder of them. Anything else is its own only seed."""
    if is_list(entry):
        if not (seeds := [seed for each in listed(entry) for seed in seeds_of(each)]):
            raise KitError("A list of seeds needs at least one policy.")
        return seeds
    if not isinstance(entry, str | Path) or str(entry).lower() in (SELF, DESIGN, *BASELINES):
        return [entry]
    folders = run_folders(locate(entry))
    settings = {folder.parent if folder.name.startswith("seed-") else folder for folder in folders}
    if len(settings) > 1:
        advice = f"Name one of its folders, such as {min(settings)}, or use compare."
        raise KitError(f"{entry} holds a sweep. {advice}")
    return folders if len(folders) > 1 else [entry]


def resolve_seeds(entry: Seeds) -> list[Resolved]:
    """Each seed of a policy that is to be tested. It may also be a baseline or `specialist`."""
    is_own = Path(SPECIALIST).is_file() or Path(SPECIALIST, POLICY_FILE).is_file()
    names = BASELINES if is_own else (*BASELINES, SPECIALIST)
    return [resolve(seed, names, "policy") for seed in seeds_of(entry)]


def resolve_partner(partner: Seeds | Population, also: tuple[str, ...] = ()) -> Partners:
    """`self`, a baseline's name or one of `also`, a policy, or populations. Seeds become one."""
    names = (SELF, *BASELINES, *also)
    is_listed = isinstance(partner, str | Path) and population_files(partner)  # Beside its seeds.
    seeds: list[Any] = [partner] if is_listed else seeds_of(partner)
    who = seeds[0]
    if len(seeds) > 1:
        seeds = [s if callable(s) else resolve(s, (), "seed of a partner") for s in seeds]
        return [Population.of(seeds)]
    if isinstance(who, Population):
        return [who]
    if isinstance(who, str | Path) and str(who).lower() not in names:
        if who == HELD_OUT and locate(who) != SHIPPED[HELD_OUT]:
            print(f"{HELD_OUT} is your own folder of that name, not the kit's.", file=sys.stderr)
        if files := population_files(who):
            return [load_population(file) for file in files]
    return resolve(who, names, "partner")


def means_seeds(partner: Any) -> bool:
    """Whether `partner` is the word for a policy's other seeds, and not a folder of that name."""
    is_word = isinstance(partner, str) and partner.lower() == SEEDS
    return is_word and not run_folders(Path(partner)) and not population_files(partner)


def baselines_for(partners: Iterable[str]) -> list[str]:
    """The baselines that a result beside these partners is read against."""
    if any(map(means_seeds, partners)):
        return []  # A baseline has no seeds.
    found = [resolve_partner(partner) for partner in partners]
    has_one = all(isinstance(each, list) and all(p.specialist for p in each) for each in found)
    return [SPECIALIST] * has_one + ["random", "stay"]


def label(who: object) -> str:
    """What a table calls a policy or a partner that was given no name."""
    if callable(who):
        return name_of(who)
    return str(who) if isinstance(who, str | Path) else type(who).__name__.lower()


def as_recorded(players: Iterable[Resolved]) -> tuple[str | Policy, ...]:
    """The players as an episode keeps them. Of a function it keeps only the name."""
    return tuple(name_of(who) if callable(who) else who for who in players)


def trained_player(env: Environment, policy: Policy) -> NetworkPlayer:
    """The policy's player, if `env` is the kind of environment that it was trained in."""
    if type(policy.env) is not type(env):
        raise KitError(f"A policy for the {policy.card.env.name} cannot play this environment.")
    refuse_edits(policy.card)  # In a notebook, a policy outlives the cell that it was trained with.
    drop_stale_programs(type(env), *policy.card.code())
    return policy.player


def player_for(env: Environment, who: Resolved) -> Player:
    """The player that a resolved policy, function or baseline stands for."""
    if isinstance(who, Policy):
        return trained_player(env, who)
    drop_stale_programs(type(env))
    if callable(who):
        return stand_in(env, who)
    if who == "scripted":
        return env.scripted()
    return BlindPlayer(NoView(), (env.stay_action,) if who == "stay" else (*range(env.actions),))


def partner_for(env: Environment, who: Resolved) -> Player | None:
    """Like `player_for`, with None for self-play."""
    if who == SELF:
        return None
    if env.agents != 2:
        raise KitError(f"A partner needs an environment of two agents, not {env.agents}.")
    return player_for(env, who)
