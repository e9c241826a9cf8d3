"""A match: one policy, one partner and some levels, which have been checked to fit together."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ocued_kit.arguments import whole
from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, Player
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.errors import KitError
from ocued_kit.evaluation.functions import StandIn, view_named_by
from ocued_kit.evaluation.levels import fitted, named_levels, required_size, reusable
from ocued_kit.evaluation.partners import SELF, Resolved, partner_for, player_for
from ocued_kit.models.policy import Policy

MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Match:
    """Checked and ready to play: who, with whom, and where."""

    env: Environment
    player: Player
    partner: Player | None
    who: tuple[Resolved, ...]  # By seat, when the policy is in seat 0.
    levels: dict[str, Any]
    seen: set[str]  # Test levels among them, if the policy was trained on any test level.
    columns: dict[str, Any] = field(default_factory=dict)  # Its labels in a frame of episodes.
    best: dict[str, Any] = field(default_factory=dict)  # A best response's returns, by level.

    @property
    def has_function(self) -> bool:
        """Whether a Python function plays in it, so that it cannot be compiled whole."""
        return any(map(callable, self.who))

    @classmethod
    def arrange(
        cls, first: Resolved, levels: Any, second: Resolved, seed: int = 0, env: Any = None
    ) -> "Match":
        """Raise a `KitError` for anything wrong with the arguments, before anything compiles.

        `env` is the one that a whole table shares. Without it, the players bring their own.
        """
        whole("seed", seed, 0, MAX_SEED)
        size, levels = required_size([first, second]), reusable(levels)
        trained = (who.env.for_evaluation() for who in (first, second) if isinstance(who, Policy))
        if env := env or next(trained, None):
            sized = size and "test_{}x{}".format(*size)  # A fixed view may have its own test.
            usual = sized if sized in env.level_sets() else "test"
            named = named_levels(env, usual if levels is None else levels)
        else:
            env, named = _wherever_read([first, second], "test" if levels is None else levels)
        players = player_for(env, first), partner_for(env, second)
        if any(isinstance(player, StandIn) and player.view.fixed_size for player in players):
            size = size or max(map(env.size_of, named.values()))  # As the adapters pad them.
        marked = isinstance(first, Policy) and first.card.saw_test_levels
        seen = {name for name, level in named.items() if marked and env.is_test_level(level)}
        who = (first,) * env.agents if second == SELF else (first, second)
        return cls(env, *players, who, fitted(env, named, size), seen)


def _wherever_read(players: list[Resolved], levels: Any) -> tuple[Environment, dict[str, Any]]:
    """Baselines and functions come from no environment, so a view or else the levels choose one."""
    views = filter(None, map(view_named_by, filter(callable, players)))
    likely = next(filter(None, (VIEWS[view].env_name for view in views)), EnvSettings().name)

    def read_in(name: str) -> tuple[Environment, dict[str, Any]]:
        env = EnvSettings(name=name).build().for_evaluation()
        return env, named_levels(env, levels)

    for name in [likely, *(name for name in ENVIRONMENTS if ENVIRONMENTS[name].usual_view)]:
        with suppress(KitError):
            return read_in(name)
    return read_in(likely)  # This raises the most helpful of the refusals.
