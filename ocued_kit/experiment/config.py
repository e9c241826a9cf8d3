"""A run's settings, and how a preset, a file and overrides combine into them."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import Field

from ocued_kit.envs.contract import EnvSettings
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.evaluation.crossplay import MAX_SEED
from ocued_kit.evaluation.partners import BASELINES, SELF
from ocued_kit.files import read_text
from ocued_kit.learning.advantages import RewardSettings
from ocued_kit.learning.ppo import PPOSettings
from ocued_kit.models.network import NetworkSettings
from ocued_kit.runners.accel import ACCELSettings
from ocued_kit.runners.paired import TeacherSettings
from ocued_kit.runners.plr import PLRSettings
from ocued_kit.runners.runner import CURRICULA
from ocued_kit.runners.sfl import SFLSettings
from ocued_kit.settings import Settings
from ocued_kit.tensor_file import check_format

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
RESERVED = (SELF, *BASELINES, "test", "validation")  # Names, even beside a file of that name.
CURRICULUM_GROUPS = ("plr", "accel", "teacher", "sfl")
RUN_FORMAT = 1
MAX_CONFIG_BYTES = 10_000_000
MAX_STEPS = 4_000_000_000  # The student counts its steps in 32 bits.


class Config(Settings):
    """Everything that decides what a run does. docs/settings.md explains each key."""

    curriculum: str = "dr"
    view: str = "grid"
    seed: int = Field(0, ge=0, le=MAX_SEED)
    steps: int = Field(ge=1, le=MAX_STEPS)
    fade_steps: int | None = Field(None, ge=1)
    envs: int = Field(32, ge=1, le=65_536)
    rollout_steps: int = Field(400, ge=1)
    levels: tuple[str, ...] = ()
    partner: str = "self"
    init: str | None = None
    evaluate_every: int = Field(ge=0)
    checkpoint_every: int = Field(ge=1)
    keep_checkpoints: int = Field(2, ge=1)
    snapshot_every: int = Field(0, ge=0)
    env: EnvSettings = EnvSettings()
    network: NetworkSettings = NetworkSettings()
    ppo: PPOSettings = PPOSettings()
    reward: RewardSettings = RewardSettings()
    # Each of these is None unless the run's curriculum uses it.
    plr: PLRSettings | None = None
    accel: ACCELSettings | None = None
    teacher: TeacherSettings | None = None
    sfl: SFLSettings | None = None


class RunRecord(Settings):
    """The contents of a run's `config.json`."""

    format: int = RUN_FORMAT
    packages: dict[str, str]  # Versions, for the record.
    config: Config
    hashes: dict[str, str]  # Of the policies and the user's own code that the run rests on.

    @classmethod
    def read(cls, path: Path) -> "RunRecord":
        """Read and check a `config.json`."""
        with about(path):
            try:
                record = json.loads(read_text(path, MAX_CONFIG_BYTES))
            except json.JSONDecodeError as error:
                raise KitError(f"The file is not valid JSON: {error}.") from None
            version = record.get("format") if isinstance(record, dict) else None
            check_format("run configuration", version, RUN_FORMAT)
            return cls.checked(record)


def read_settings(source: str | Path) -> dict[str, Any]:
    """The settings of a preset, a TOML file or a run's `config.json`, by dotted key."""
    path = PRESETS.get(str(source).lower(), Path(source).expanduser())
    if not path.suffix and not path.is_file():
        raise unknown("preset", str(source), PRESETS, "It is not a settings file either.")
    if path.suffix.lower() == ".json":
        return _beside(path, _to_repeat(RunRecord.read(path).config))
    with about(path):
        try:
            values = dotted(tomllib.loads(read_text(path, MAX_CONFIG_BYTES)))
        except tomllib.TOMLDecodeError as error:
            raise KitError(f"The file is not valid TOML: {error}.") from None
        if not values:
            raise KitError("The file holds no settings.")
        if path == PRESETS["quick"]:
            return values
        base = str(values.pop("preset", "quick"))
        if base.lower() not in PRESETS:
            raise unknown("preset", base, PRESETS)
    return override(read_settings(base), _beside(path, values))


def override(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with `changes` laid over them. Another environment drops the old one's settings."""
    if changes.get("env.name", values.get("env.name")) != values.get("env.name"):
        values = {key: value for key, value in values.items() if not key.startswith("env.")}
    # What `changes` set for all curricula beats what `values` set for one.
    kept = {key: value for key, value in values.items() if _for_whom(key)[1] not in changes}
    return {**kept, **changes}


def for_curriculum(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with the chosen curriculum's `curricula.NAME.*` in force, and the others' gone."""
    chosen, general, special = values.get("curriculum", "dr"), {}, {}
    for key, value in values.items():
        curriculum, setting = _for_whom(key)
        if curriculum is None:
            general[setting] = value
        elif curriculum == chosen:
            special[setting] = value
        else:
            CURRICULA[curriculum]  # A misspelt name would otherwise pass unnoticed.
    return general | special


def groups_of(curriculum: str) -> list[str]:
    """The groups of settings that a curriculum's class has as fields."""
    return [
        field.name for field in fields(CURRICULA[curriculum]) if field.name in CURRICULUM_GROUPS
    ]


def dotted(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"ppo": {"epochs": 2}}` as `{"ppo.epochs": 2}`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + str(key).strip().lower()
        flat |= dotted(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def to_config(values: Mapping[str, Any]) -> Config:
    """Check settings given by dotted key."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        group, _, name = key.partition(".")
        if not name:
            nested[key] = value
        elif isinstance(nested.setdefault(group, {}), dict):
            nested[group][name] = value
        else:
            raise unknown("setting", key, Config.dotted_keys())
    env = nested.get("env", {})
    env_keys = EnvSettings.checked(env).spelled_out().model_dump() if isinstance(env, dict) else {}
    config = Config.checked(nested, also=[f"env.{key}" for key in env_keys])
    used = groups_of(config.curriculum)
    config = Config.checked({group: {} for group in used} | nested)
    _refuse_unused(config, used)
    return config.model_copy(update={"env": config.env.spelled_out()})


def _refuse_unused(config: Config, used: list[str]) -> None:
    name = config.curriculum
    for group in CURRICULUM_GROUPS:
        if group not in used and getattr(config, group) is not None:
            users = ", ".join(other for other in CURRICULA if group in groups_of(other))
            raise KitError(f"The {group}.* settings do nothing under {name}. They are for {users}.")
    for key, reason in CURRICULA[name].ignores.items():
        group, setting = key.split(".")
        values = getattr(config, group)
        if getattr(values, setting) != type(values).model_fields[setting].default:
            raise KitError(f"{key} does nothing under {name}, because {reason}.")


def _for_whom(key: str) -> tuple[str | None, str]:
    """The one curriculum that `key` is for, if any, and the setting itself."""
    parts = key.split(".", 2)
    return (parts[1], parts[2]) if parts[0] == "curricula" and len(parts) == 3 else (None, key)


def _to_repeat(config: Config) -> dict[str, Any]:
    """A stored run's settings. Those of its curriculum lapse if another is chosen."""
    values = dotted(config.model_dump(exclude=set(CURRICULUM_GROUPS)))
    if values["fade_steps"] == values["steps"]:
        del values["fade_steps"]  # So that a longer repeat of the run fades for longer too.
    own = config.model_dump(include=set(CURRICULUM_GROUPS), exclude_none=True)
    return values | {f"curricula.{config.curriculum}.{k}": v for k, v in dotted(own).items()}


def _beside(path: Path, values: dict[str, Any]) -> dict[str, Any]:
    """Files that a settings file names are looked for next to it."""

    def locate(name: Any) -> Any:
        if isinstance(name, list | tuple):
            return [locate(item) for item in name]
        is_name = isinstance(name, str) and name and len(name.splitlines()) == 1
        is_file = is_name and name.lower() not in RESERVED and (path.parent / name).exists()
        return str(path.parent / name) if is_file else name

    files = {key: locate(values[key]) for key in ("levels", "partner", "init") if key in values}
    return values | files
