"""One recorded episode, and its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ocued_kit.arguments import as_path
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.envs.stacks import stack, unstack
from ocued_kit.errors import KitError, about
from ocued_kit.models.policy import Policy, stored_policy
from ocued_kit.storage import tensor_file

EPISODE_FORMAT = 6  # It holds policies' cards, so it rises when their format does.
PERSON = "person"  # Among an episode's players.


@dataclass(frozen=True, eq=False)
class Episode:
    """What happened in one game, and who played it."""

    states: list[Any] = field(repr=False)  # Before the first step, and after each.
    actions: np.ndarray = field(repr=False)  # [time, agent]
    rewards: np.ndarray = field(repr=False)  # [time]
    env: Environment
    players: tuple[str | Policy, ...]  # By seat: a policy, a baseline's name, or `person`.

    def save(self, path: str | Path) -> None:
        """Write a file that `load_episode` reads. It holds the policies too, for a replay."""
        path = as_path("path", path)
        policies = {seat: who for seat, who in enumerate(self.players) if isinstance(who, Policy)}
        header = {
            "env": EnvSettings.of(self.env).model_dump(mode="json"),
            "level": self.env.write_level(self.states[0].level),
            "players": [
                who.card.model_dump(mode="json") if isinstance(who, Policy) else who
                for who in self.players
            ],
        }
        arrays = {"states": stack(self.states), "actions": self.actions, "rewards": self.rewards}
        arrays |= {f"player-{seat}": policy.params for seat, policy in policies.items()}
        tensor_file.save(path, "episode", EPISODE_FORMAT, header, tensor_file.flatten(arrays))

    def __repr__(self) -> str:
        return f"Episode({len(self.rewards)} steps, return {self.rewards.sum():g})"


def load_episode(source: str | Path) -> Episode:
    """The episode in a file."""
    path = as_path("source", source)
    with about(path):
        if not path.is_file():
            raise KitError("There is no such episode file.")
        header, arrays = tensor_file.load(path, "episode", EPISODE_FORMAT)

        def under(prefix: str) -> tensor_file.Arrays:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        env, actions = EnvSettings.checked(header["env"]).build(), arrays["actions"]
        first = env.reset(jax.random.key(0), env.read_level(header["level"]))
        like = stack([jax.device_get(first)] * (len(actions) + 1))
        states = unstack(tensor_file.unflatten(under("states/"), like))
        players = [
            who if isinstance(who, str) else stored_policy(who, under(f"player-{seat}/"))
            for seat, who in enumerate(header["players"])
        ]
        return Episode(states, actions, arrays["rewards"], env, tuple(players))
