"""A run's settings, and the file that records them."""

import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS
from ocued_kit.envs.settings import EnvSettings, WrapperSettings
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.evaluation.matches import MAX_SEED
from ocued_kit.learning.partners import PairingSettings
from ocued_kit.learning.ppo import LEARNERS, PPOSettings, RewardSettings
from ocued_kit.models.network import NETWORKS
from ocued_kit.models.policy import PolicyCard
from ocued_kit.models.settings import NetworkSettings
from ocued_kit.registry import Registry
from ocued_kit.runners import SCORES
from ocued_kit.runners.runner import CURRICULA
from ocued_kit.settings import Settings, declared_by, groups_for
from ocued_kit.storage import migrations
from ocued_kit.storage.files import read_json
from ocued_kit.storage.tensor_file import check_format

RUN_FORMAT = 7
MAX_STEPS = 4_000_000_000  # The student counts its steps in 32 bits.
WITH_GROUPS: list[Registry[Any]] = [CURRICULA, SCORES, NETWORKS, LEARNERS]  # They declare settings.
# Runs that differ only in these settings are seeds of one method.
NOT_A_DIFFERENCE = {
    "seed",
    "devices",
    "evaluate_every",
    "checkpoint_every",
    "keep_checkpoints",
    "snapshot_every",
    "archive_every",
}


class Config(Settings):
    """Everything that decides what a run does. docs/settings.md explains each key.

    Beside these fields it holds the groups that its curriculum, score, network and learner declare.
    """

    model_config = ConfigDict(extra="allow")
    registries: ClassVar = {
        "curriculum": CURRICULA,
        "learner": LEARNERS,
        "view": VIEWS,
        "env.name": ENVIRONMENTS,
        "network.architecture": NETWORKS,
    }

    curriculum: str = "dr"
    learner: str = "ppo"
    view: str = "grid"
    seed: int = Field(0, ge=0, le=MAX_SEED)
    steps: int = Field(ge=1, le=MAX_STEPS)
    anneal_steps: int | None = Field(None, ge=1)
    envs: int = Field(32, ge=1, le=65_536)
    rollout_steps: int = Field(400, ge=1)
    devices: Annotated[int, Field(ge=1)] | Literal["all"] = 1
    levels: tuple[str, ...] = ()
    partner: str = "self"
    init: str | None = None
    evaluate_every: int = Field(ge=0)
    checkpoint_every: int = Field(ge=1)
    keep_checkpoints: int = Field(2, ge=1)
    snapshot_every: int = Field(0, ge=0)
    archive_every: int = Field(0, ge=0)
    env: EnvSettings = EnvSettings()
    wrappers: WrapperSettings = WrapperSettings()
    network: NetworkSettings = NetworkSettings()
    ppo: PPOSettings = PPOSettings()
    reward: RewardSettings = RewardSettings()
    pairing: PairingSettings = PairingSettings()

    def __getattr__(self, name: str) -> Any:
        """A group that this run does not use is None."""
        try:
            return super().__getattr__(name)  # type: ignore[misc]
        except AttributeError:
            if name in known_groups():
                return None
            raise

    def recipe(self) -> str:
        """A hash that the seeds of one method share, however long each has trained."""
        left_out = {*NOT_A_DIFFERENCE, "steps", "anneal_steps"}
        values = self.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
        return f"{zlib.crc32(json.dumps(values, sort_keys=True).encode()):08x}"

    @property
    def groups(self) -> dict[str, Any]:
        """The groups that the curriculum, the score, the network and the learner declare."""
        return self.model_extra or {}


class Unchecked(Settings):
    """A stored group whose code has not been imported, or has changed."""

    model_config = ConfigDict(extra="allow")


class RunRecord(Settings):
    """The contents of a run's `config.json`."""

    format: int = RUN_FORMAT
    packages: dict[str, str]  # Versions, for the record.
    config: Config
    hashes: dict[str, str]  # Of the policies and the user's own code that the run rests on.
    names: dict[str, str] = Field(default_factory=dict)  # What `init` and `partner` were called.
    modules: tuple[str, ...] = ()  # In the folder `code`: those that register the user's names.

    @classmethod
    def read(cls, path: Path) -> "RunRecord":
        """Read and check a `config.json`."""
        with about(path):
            return cls.parse(read_json(path))

    @classmethod
    def parse(cls, record: Any) -> "RunRecord":
        """Check what a `config.json` holds. Settings that an older one lacks take defaults."""
        check_format("run configuration", record, RUN_FORMAT)
        if isinstance(values := record.get("config"), dict):
            record = record | {"config": migrations.run_config(values)}
        stored = cls.checked(record)
        try:
            config = with_groups(stored.config)
        except KitError:
            if not any(name.endswith(" code") for name in stored.hashes):
                raise
            groups = {k: Unchecked.checked(v, f"{k}.") for k, v in stored.config.groups.items()}
            config = stored.config.model_copy(update=groups)
        return stored.model_copy(update={"config": config})


def known_groups() -> dict[str, type[Settings]]:
    """The groups that any registered curriculum, score, network or learner declares."""
    owners = [registry[name] for registry in WITH_GROUPS for name in registry]
    return {name: kind for owner in owners for name, kind in declared_by(owner).items()}


def known_keys() -> list[str]:
    """Every dotted key, but for those of an environment or a wrapper."""
    own = [key for name, kind in known_groups().items() for key in kind.dotted_keys(f"{name}.")]
    return Config.dotted_keys() + own


def registries(groups: Mapping[str, Any]) -> dict[str, Registry[Any]]:
    """By dotted key, the registry of each setting of these groups that names something."""
    return {f"{g}.{key}": r for g, group in groups.items() for key, r in group.registries.items()}


def dotted(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"ppo": {"epochs": 2}}` as `{"ppo.epochs": 2}`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + str(key).strip().lower()
        flat |= dotted(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def to_config(values: Mapping[str, Any], optional: Collection[str]) -> Config:
    """Check settings given by dotted key. The groups in `optional` are dropped if unused."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *path, name = key.split(".")
        group = nested
        for part in path:
            if not isinstance(group := group.setdefault(part, {}), dict):
                raise KitError(f"{part} is given as one value, so {key} cannot be set.", keys=[key])
        group[name] = value
    if not isinstance(nested.get("wrappers", {}), dict):
        raise KitError(
            "wrappers is a group of settings. Set wrappers.NAME to an amount.", keys=["wrappers"]
        )
    env = EnvSettings.checked(nested.get("env", {}), "env.").spelled_out()
    keys = [*known_keys(), *(f"env.{key}" for key, _ in env)]
    config = with_groups(Config.checked(nested | {"env": env}, also=keys), optional, keys)
    for key, reason in CURRICULA[config.curriculum].ignores.items():
        name, setting = key.split(".")
        own = getattr(config, name)
        if getattr(own, setting) != type(own).model_fields[setting].default:
            message = f"{key} does nothing under {config.curriculum}, because {reason}."
            raise KitError(message, keys=[key])
    return config.model_copy(update={"wrappers": config.wrappers.spelled_out()})


def with_groups(config: Config, optional: Collection[str] = (), keys: Sequence[str] = ()) -> Config:
    """`config` with the groups that its code declares, and no others. `keys` are suggested."""
    given = {name: values for name, values in config.groups.items() if values is not None}
    groups = groups_for(CURRICULA[config.curriculum], given, keys)
    named = [r[getattr(g, key)] for g in groups.values() for key, r in g.registries.items()]
    for owner in [*named, NETWORKS[config.network.architecture], LEARNERS[config.learner]]:
        for name, group in groups_for(owner, given, keys).items():
            if type(groups.setdefault(name, group)) is not type(group):
                raise KitError(f"Two groups of settings are named {name}. Rename one.")
    taken = {*dir(Config), *Config.model_fields, *PolicyCard.model_fields}
    for name in groups:
        if name in taken | {"settings", "sweep", "curricula", "preset"} or name != name.lower():
            raise KitError(f"A group of settings needs a free name in lower case, not {name!r}.")
    for name in given:
        if name not in known_groups():
            raise unknown(
                "setting", min(dotted({name: given[name]}), default=name), keys or known_keys()
            )
        if name not in groups and name not in optional:
            raise _unused(name, config)
    return Config(**{key: getattr(config, key) for key in Config.model_fields}, **groups)


def _unused(group: str, config: Config) -> KitError:
    for registry in WITH_GROUPS:
        if users := ", ".join(name for name in registry if group in declared_by(registry[name])):
            break
    where = f"under {config.curriculum}" if registry is CURRICULA else f"with this {registry.kind}"
    return KitError(
        f"The {group}.* settings do nothing {where}. They are for {users}.", keys=[group]
    )
