"""From a user's request to a run that is checked and ready. Nothing here compiles or writes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import jax
import jax.numpy as jnp

from ocued_kit.envs.contract import VIEWS, Environment, Player
from ocued_kit.envs.stacks import stack
from ocued_kit.envs.wrappers import WRAPPERS, EnvWrapper, ViewWrapper
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import fitted, named_levels, required_size
from ocued_kit.evaluation.partners import (
    DESIGN,
    SELF,
    partner_for,
    refuse_functions,
    resolve,
    resolve_partner,
    trained_player,
)
from ocued_kit.evaluation.population import Population
from ocued_kit.experiment.config import Config, dotted, known_groups, registries, to_config
from ocued_kit.experiment.engine import mesh_for
from ocued_kit.experiment.given import Layer, given, naming_sources
from ocued_kit.experiment.sources import read_layers, settle
from ocued_kit.learning.partners import DesignedPartner, FrozenPopulation
from ocued_kit.learning.ppo import LEARNERS
from ocued_kit.models.building import check_view, observation_shape, refuse_held_out, refuse_joint
from ocued_kit.models.network import NETWORKS
from ocued_kit.models.policy import Policy, PolicyCard, code_hashes
from ocued_kit.models.settings import Layers
from ocued_kit.registry import Registry
from ocued_kit.runners.fitting import check_sizes
from ocued_kit.runners.runner import CURRICULA, Runner
from ocued_kit.settings import declared_by, is_built_in
from ocued_kit.storage.places import POLICY_COPIES

PARTNERS = "partners"  # The folder in which a run keeps its copy of a population.


@dataclass(frozen=True, eq=False)
class Plan:
    """A run's config, with the policies and levels that it names loaded."""

    config: Config  # Its levels are text, and its policies are the file names in `policies`.
    policies: dict[str, Policy]  # By role: `init` and `partner`, where there are any.
    population: Population | None
    given_levels: Any
    card: PolicyCard
    notes: list[str]  # For the user, on keys that go unused.
    names: dict[str, str]  # By role: what the user called `init` and `partner`.
    sources: Layer  # Each setting as it was given.

    @property
    def program_key(self) -> "Plan | None":
        """None if the run and its partners use the kit's own code alone, and so may share programs.

        A user's code is traced for each plan, because it may read a value that has since changed.
        """
        members = self.population.policies().values() if self.population else ()
        cards = [policy.card for policy in (*self.policies.values(), *members)]
        own = [registry[name] for registry, name in self.named().values()]
        own += [part for card in cards for part in card.code()]
        return None if all(map(is_built_in, own)) else self

    def hashes(self) -> dict[str, str]:
        """What makes a run another run, although its settings are the same."""
        hashes = {role: policy.fingerprint() for role, policy in self.policies.items()}
        if self.population:
            members = self.population.policies().values()
            hashes[PARTNERS] = " ".join(member.fingerprint() for member in members)
        for label, (registry, name) in self.named().items():
            if source := registry.source_hash(name):
                hashes[f"{label} code"] = source
        return hashes

    def named(self) -> dict[str, tuple[Registry[Any], str]]:
        """All the registered code that the run uses. Each has its registry and its name."""
        config = self.config
        keys = {**Config.registries, **registries(config.groups)}
        named = {each.kind: (each, attrgetter(key)(config)) for key, each in keys.items()}
        return named | {name: (WRAPPERS, name) for name, _ in config.wrappers.amounts()}

    def runner(self, anneal_steps: int) -> Runner:
        """The curriculum, set up."""
        config, env = self.config, self.config.env.build()
        init = self.policies.get("init")
        start = Policy(self.card, init and init.params_for(self.card))
        groups = _handed(CURRICULA[config.curriculum], config)
        for key, registry in registries(groups).items():  # As `score_settings` for `plr.score`.
            if own := _handed(registry[attrgetter(key)(config)], config):
                groups[f"{registry.kind}_settings"] = own
        return CURRICULA[config.curriculum](
            env=config.wrappers.around(env, EnvWrapper),
            player=trained_player(env, start),
            learner=LEARNERS[config.learner](**_handed(LEARNERS[config.learner], config)),
            ppo=config.ppo,
            reward=config.reward,
            envs=config.envs,
            rollout_steps=config.rollout_steps,
            anneal_steps=float(anneal_steps),
            given_levels=self.given_levels,
            joint=config.pairing.joint,
            partner=self._partner(env, start),
            **groups,
        )

    def _partner(self, env: Environment, start: Policy) -> Player | None:
        if self.population:
            members: list[Any] = [partner_for(env, p) for p in self.population.policies().values()]
            return FrozenPopulation(members[0].view, stack(members))
        if self.config.partner == DESIGN:
            return DesignedPartner.of(partner_for(env, start), self.config.pairing, env)
        return partner_for(env, self.policies.get("partner", self.config.partner))


def make_plan(source: str | Path, changes: Mapping[str, Any]) -> Plan:
    """The run that a preset or a file asks for, with `changes` laid over it."""
    return plan_of([*read_layers(source), given(changes)])


def plan_of(layers: Sequence[Layer]) -> Plan:
    """Merge layers of settings, load what they name, and check that it all fits."""
    values, notes = settle(layers)
    plain = {key: each.value for key, each in values.items()}
    names = {role: name for role in ("init", "partner") if (name := _name_of(plain.get(role)))}
    levels, init = plain.pop("levels", None), plain.pop("init", None)
    with naming_sources(values, "partner"):
        refuse_functions(plain.get("partner"), "partner in training")
        partner = resolve_partner(plain.pop("partner", SELF), also=(DESIGN,))
        population = _to_train_beside(partner) if isinstance(partner, list) else None
    policies = {"partner": partner} if isinstance(partner, Policy) else {}
    if init is not None:
        with naming_sources(values, "init"):
            policies["init"] = start = cast(Policy, resolve(init, (), "policy to start from"))
        with naming_sources(values):
            inherited = _inherited(start, values, notes)
        plain |= inherited
        values |= {k: replace(values["init"], value=x, by="run") for k, x in inherited.items()}
    plain["partner"] = PARTNERS if population else partner
    plain |= {role: POLICY_COPIES[role] for role in policies}
    asked_for = {key.partition(".")[0] for key, each in values.items() if each.by == "user"}
    with naming_sources(values):
        config = to_config(plain, optional=known_groups().keys() - asked_for)
        env = config.env.build()
        _check_fit(config, env)
    others = [*policies.values(), *(population.policies().values() if population else ())]
    with naming_sources(values, "partner", "init"):
        card = _card(config, env, policies.get("init"), others)
        size = required_size([Policy(card, None), *others])

    stacked = None
    if levels is not None:
        with naming_sources(values, "levels"):
            named = named_levels(env, levels)
            size = size or max(env.size_of(level) for level in named.values())
            stacked = stack(list(fitted(env, named, size).values()))
            texts = tuple(map(env.write_level, named.values()))
        config = config.model_copy(update={"levels": texts})
        if any(env.is_test_level(level) for level in named.values()):
            card = card.model_copy(update={"saw_test_levels": True})
    elif isinstance(partner, list) and partner[0].home:
        notes.append(
            f"The partners know {', '.join(partner[0].home)} only, but this run's levels are "
            "generated. To train in theirs, give it as --level."
        )
    card = card.model_copy(update={"recipe": config.recipe()})
    plan = Plan(config, policies, population, stacked, card, notes, names, values)
    with naming_sources(values, suspects=("curriculum", "partner", "wrappers.")):
        if levels is None and size not in (None, env.generated_size()):
            raise KitError(
                f"The partner's view is fixed at {size}. Set env.height and env.width to it.",
                keys=["partner", "env.height", "env.width"],
            )
        runner = plan.runner(config.steps)
        _check_runner(runner, config)
    notes += _unused(config, runner, values) + runner.notes()
    return plan


def _name_of(who: Any) -> str | None:
    """The last two parts of a policy's path, which are enough to know it by in a table."""
    source = getattr(who, "folder", who)  # A `Run` goes by its folder.
    return "/".join(Path(source).parts[-2:]) if isinstance(source, str | Path) else None


def _handed(owner: Any, config: Config) -> dict[str, Any]:
    return {name: config.groups[name] for name in declared_by(owner)}


def _card(
    config: Config, env: Environment, start: Policy | None, others: list[Policy]
) -> PolicyCard:
    """Build the policy's card, after checking that `init` and the partners fit this run."""
    refuse_held_out(*(policy.player for policy in others))
    wrappers = config.wrappers.only(ViewWrapper)
    if start and (known := trained_player(env, start).network.actions) != env.actions:
        raise KitError(f"The policy to start from has {known} actions, not {env.actions}.")
    if start and start.card.wrappers != wrappers:
        raise KitError(
            "The policy to start from has its own view, so no wrapper can be added to it."
        )
    return PolicyCard(
        env=config.env,
        view=config.view,
        network=config.network,
        wrappers=wrappers,
        steps=start.card.steps if start else 0,
        inherited_steps=start.card.steps if start else 0,
        steps_played=start.card.steps_played if start else 0,
        **code_hashes(config.view, config.wrappers, config.network),
        saw_test_levels=any(policy.card.saw_test_levels for policy in others),
        **_handed(NETWORKS[config.network.architecture], config),
    )


def _check_runner(runner: Runner, config: Config) -> None:
    """A fault in the sizes, the curriculum, the network, a wrapper or the partner shows now."""
    check_sizes(runner)
    mesh_for(config)
    needed = getattr(runner.player.network, "needs_view", config.view)
    if not issubclass(VIEWS[config.view], VIEWS[needed]):
        message = f"The network {config.network.architecture!r} reads one view. Set view={needed}."
        raise KitError(message, keys=["view", "network.architecture"])
    try:
        runner.check()
        runner.player.network.check()
    except KitError as error:  # A user's `check` need only name the keys, as the docs promise.
        named = dotted(config.model_dump()).keys() & re.findall(r"\w+(?:\.\w+)*", str(error))
        raise KitError(error, keys=error.keys or named) from None
    if isinstance(runner.player.view, ViewWrapper):
        observation_shape(runner.env, runner.player.view)
    if runner.partner is not None:
        refuse_joint(runner.player, runner.partner)


def _to_train_beside(populations: list[Population]) -> Population:
    """Its members are numbered, because their names become those of files in the run's folder."""
    if len(populations) > 1:
        raise KitError(
            "That is a population for each of several levels. Train beside just one, and never "
            "beside held-out, which is for testing."
        )
    members = populations[0].members
    refuse_joint(*(member.policy.player for member in members.values()))
    if any(member.policy.card.compact for member in members.values()):  # They are stacked.
        members = {name: replace(m, policy=m.policy.compact()) for name, m in members.items()}
    builds = {name: jax.tree.map(jnp.shape, m.policy.player) for name, m in members.items()}
    first = next(iter(builds))
    for name, build in builds.items():
        if build != builds[first]:
            raise KitError(
                f"To be trained beside, all members need one view and network. {name} and "
                f"{first} differ."
            )
    return Population({str(n): member for n, member in enumerate(members.values(), 1)})


def _inherited(start: Policy, values: Layer, notes: list[str]) -> dict[str, Any]:
    """The view and the network that come with `init`'s weights. Nobody may have asked for others.

    The values of `quick`, and the network of `local`, are only what is usual. A stored run's
    `config.json` holds every value, wanted or not. A view or a network may give way to one that
    only adds inputs, which says so in its `grows_from`.
    """
    own = {"view", "wrappers", "network", *(start.card.model_extra or {})}
    inherited = dotted(start.card.model_dump(include=own, mode="json"))
    del inherited["network.precision"]  # The same weights serve either.
    kinds: dict[str, Any] = {"view": VIEWS, "network.architecture": NETWORKS}
    if start.card.network.critic == "mappo":
        kinds = {}  # That critic reads two views end to end, so new inputs would not come last.
    for key, registry in kinds.items():
        name = values[key].value if key in values else None
        if name in list(registry) and inherited[key] in vars(registry[name]).get("grows_from", ()):
            del inherited[key]
    for key, value in inherited.items():
        usual = ("the preset quick", "the preset local" * (key != "view"))
        if (asked := values.get(key)) and asked.value != value and asked.source not in usual:
            conflict = f"The policy to start from has {key}={value!r}, so not {asked.value!r}."
            if asked.by != "run":
                raise KitError(conflict, keys=[key])
            notes.append(conflict)
    return inherited


def _unused(config: Config, runner: Runner, values: Layer) -> list[str]:
    """Sentences on the settings that the user gave, and that do nothing in this run."""
    networks = {name: group for name, group in config if isinstance(group, Layers)}
    lacking = [f"{name}.{key}" for name, group in networks.items() for key in group.unused()]
    unused = {"the network has no such part": lacking} | runner.unused_keys()
    asked = {key for key, each in values.items() if each.by == "user"}
    found = {why: ", ".join(key for key in keys if key in asked) for why, keys in unused.items()}
    return [f"Not used, because {why}: {keys}." for why, keys in found.items() if keys]


def _check_fit(config: Config, env: Environment) -> None:
    check_view(env, config.view)
    if config.network.critic == "mappo" and env.agents != 2:
        message = f"network.critic=mappo needs two agents, not {env.agents}. Use ippo."
        raise KitError(message, keys=["network.critic"])
    for key in config.pairing.model_dump(exclude_defaults=True):
        if config.partner not in ((DESIGN, PARTNERS) if key == "joint" else (DESIGN,)):
            also = " or a population" if key == "joint" else ""
            message = f"pairing.{key} does nothing unless partner is {DESIGN}{also}."
            raise KitError(message, keys=[f"pairing.{key}", "partner"])
    if config.pairing.misperceives and (
        any(config.wrappers.amounts(ViewWrapper)) or not hasattr(VIEWS[config.view], "overlook")
    ):
        message = "pairing.blind_spots and pairing.selfish need view=team, with no wrapper."
        raise KitError(message, keys=["pairing.blind_spots", "pairing.selfish", "view"])
