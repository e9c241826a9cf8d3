"""The settings that name an environment and its wrappers."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ocued_kit.envs.contract import ENVIRONMENTS, Environment
from ocued_kit.envs.wrappers import WRAPPERS, Wrapper
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.settings import Settings, explain, refuse_misread

_adapter = lru_cache(16)(TypeAdapter)  # To make one takes far longer than to use it.


class EnvSettings(Settings):
    """The `env.*` settings: a registered name, and any fields of that environment's class."""

    model_config = ConfigDict(extra="allow")

    name: str = "kitchen"

    @classmethod
    def of(cls, env: Environment) -> "EnvSettings":
        """The settings that build `env`."""
        for name in ENVIRONMENTS:
            if ENVIRONMENTS[name] is type(env):
                return cls(name=name, **asdict(env))
        raise KitError(f"This {type(env).__name__} is not a registered environment.")

    def build(self) -> Environment:
        """The environment itself."""
        kind = ENVIRONMENTS[self.name]
        keys = [f"env.{field.name}" for field in fields(kind)]
        options = self.model_extra or {}
        for key in options:
            if f"env.{key}" not in keys:
                raise unknown("setting", f"env.{key}", keys)
        try:
            env = _adapter(kind).validate_python(options)
        except ValidationError as error:
            raise explain(error, keys, prefix="env.") from None
        for key, given in options.items():
            refuse_misread(f"env.{key}", given, getattr(env, key))
        return env

    def spelled_out(self) -> "EnvSettings":
        """With every default written down, so that equal environments have equal settings."""
        return EnvSettings(name=self.name, **asdict(self.build()))


class WrapperSettings(Settings):
    """The `wrappers.*` settings: registered names, each with its amount."""

    model_config = ConfigDict(extra="allow")

    def amounts(self, kind: type[Wrapper] = Wrapper) -> Iterator[tuple[str, Any]]:
        """Those of one kind, from the innermost."""
        given = self.model_extra or {}
        for name in sorted(given, key=lambda name: (WRAPPERS[name].rank, name)):
            if issubclass(WRAPPERS[name], kind):
                yield name, given[name]

    def only(self, kind: type[Wrapper]) -> Self:
        """The settings of one kind of wrapper."""
        return type(self)(**dict(self.amounts(kind)))

    def spelled_out(self) -> Self:
        """Checked, and with each amount in its own type, so that equal runs have equal settings."""
        checked = {}
        for name, amount in self.amounts():
            with about(key := f"wrappers.{name}", [key]):
                checked[name] = WRAPPERS[name](None, amount).amount
            refuse_misread(key, amount, checked[name])
        return type(self)(**checked)

    def around(self, inner: Any, kind: type[Wrapper]) -> Any:
        """An environment or a view, inside the wrappers of its kind."""
        for name, amount in self.amounts(kind):
            inner = WRAPPERS[name](inner, amount)
        return inner
