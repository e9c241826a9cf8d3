"""Who a policy can be paired with."""

import sys
from collections.abc import Iterable, Sequence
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
from ocued_kit.evaluation.population import (
    HELD_OUT,
    Member,
    Meta,
    Population,
    load_population,
    population_files,
)
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.policy import SHIPPED, HasPolicy, Policy, load_policy, locate, run_folders

Who = str | Path | Policy | HasPolicy | Function
Seeds = Who | Iterable[Who]  # One policy, or several seeds of one: their folder, or a list.
Resolved = str | Policy | Function  # A name here is a baseline's, or a word such as `self`.
Partners = Resolved | list[Population]  # Several populations are for a level each.
BASELINES = ("random", "stay", "scripted")
SELF, DESIGN, SEEDS = "self", "partner-design", "seeds"


class NoView(View):
    """For players who look at nothing."""

    def observe(self, context: Any, state: Any, seat: Array) -> None:
        return None


class BlindPlayer(Player):
    """Picks evenly from some of the environment's actions."""

    choices: tuple[int, ...] = struct.field(pytree_node=False)

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        return memory, Decision(
            jax.random.choice(key, jnp.array(self.choices), observation.first.shape)
        )


class Told(Player):
    """Does what it is told, by a person or by another library."""

    action: Array

    def act(self, key: Array, memory: Any, observation: Observation) -> tuple[Any, Decision]:
        return memory, Decision(jnp.broadcast_to(self.action, observation.first.shape))


def resolve(who: Who, names: tuple[str, ...], role: str) -> Resolved:
    """One of `names`, a function, or the policy that `who` is or points to.

    With no `names`, only a trained policy will do.
    """
    if callable(who):
        if not names:
            refuse_functions(who, role)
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
        raise unknown(
            role, who, [*names, *SHIPPED], "It is not a run folder or a policy file either."
        )
    return load_policy(who)


def refuse_functions(entry: Any, role: str) -> None:
    """Raise a `KitError` if `entry` is a function, or a list that holds one."""
    for each in listed(entry):
        if callable(each):
            raise KitError(
                f"The {role} cannot be a Python function, such as {name_of(each)}. A function "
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
        raise KitError(
            f"{entry} holds a sweep. Name one of its folders, such as {min(settings)}, "
            "or use compare."
        )
    return folders if len(folders) > 1 else [entry]


def resolve_partner(partner: Seeds | Population, also: tuple[str, ...] = ()) -> Partners:
    """`self`, a baseline's name or one of `also`, a policy, or populations. Seeds make one."""
    names = (SELF, *BASELINES, *also)
    is_listed = isinstance(partner, str | Path) and population_files(partner)  # Beside its seeds.
    seeds: list[Any] = [partner] if is_listed else seeds_of(partner)
    who = seeds[0]
    if len(seeds) > 1:
        seeds = [s if callable(s) else resolve(s, (), "seed of a partner") for s in seeds]
        return [Population({str(n): Member(policy, Meta()) for n, policy in enumerate(seeds)})]
    if isinstance(who, Population):
        return [who]
    if isinstance(who, str | Path) and str(who).lower() not in names:
        if who == HELD_OUT and locate(who) != SHIPPED[HELD_OUT]:
            print(f"{HELD_OUT} is your own folder of that name, not the kit's.", file=sys.stderr)
        if files := population_files(who):
            return [load_population(file) for file in files]
    return resolve(who, names, "partner")


def means_seeds(partner: Any) -> bool:
    """Whether it is the word for a policy's other seeds. The user's folder of that name is not."""
    is_word = isinstance(partner, str) and partner.lower() == SEEDS
    return is_word and not run_folders(Path(partner)) and not population_files(partner)


def other_seeds(seeds: Sequence[Any], own: int) -> list[Population]:
    """All of a policy's seeds but the one in the place `own`, as a population."""
    if len(seeds) < 2 or not all(isinstance(seed, Policy) for seed in seeds):
        raise KitError(f"The partner {SEEDS} is for a policy with two or more trained seeds.")
    members = {str(n): Member(seed, Meta(seed=n)) for n, seed in enumerate(seeds) if n != own}
    return [Population(members)]


def label(who: object) -> str:
    """What a table calls a policy or a partner that was given no name."""
    if callable(who):
        return name_of(who)
    return str(who) if isinstance(who, str | Path) else type(who).__name__.lower()


def as_recorded(players: Iterable[Resolved]) -> tuple[str | Policy, ...]:
    """As an episode keeps them: of a function, only the name."""
    return tuple(name_of(who) if callable(who) else who for who in players)


def trained_player(env: Environment, policy: Policy) -> NetworkPlayer:
    """The policy's player, if `env` is the kind of environment that it was trained in."""
    if type(policy.env) is not type(env):
        raise KitError(f"A policy for the {policy.card.env.name} cannot play this environment.")
    return policy.player


def player_for(env: Environment, who: Resolved) -> Player:
    """The player that a resolved policy, function or baseline stands for."""
    if callable(who):
        return stand_in(env, who)
    if isinstance(who, Policy):
        return trained_player(env, who)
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
