"""A trained policy, and its file, which alone is enough to play."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

from ocued_kit import tensor_file
from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, EnvSettings
from ocued_kit.errors import KitError, about
from ocued_kit.models.network import ActorCritic
from ocued_kit.models.player import NetworkPlayer, initial_params, observation_shape
from ocued_kit.models.settings import NetworkSettings
from ocued_kit.settings import Settings

POLICY_FILE = "policy.safetensors"
POLICY_FORMAT = 2
SHIPPED = {
    path.parent.name: path.parent for path in Path(__file__).parents[1].glob("shipped/*/*.json")
}


class PolicyCard(Settings):
    """All that there is to a policy besides its weights."""

    env: EnvSettings
    view: str
    network: NetworkSettings
    steps: int = 0  # Environment steps learned from, in the run that made it.
    saw_test_levels: bool = False  # If so, its returns on the test levels show no generalisation.
    view_hash: str | None = None  # Of the source of a user's own view.


@dataclass(frozen=True, eq=False)
class Policy:
    """Weights, with the view and the network that they belong to."""

    card: PolicyCard
    params: Any = field(repr=False)

    @property
    def env(self) -> Environment:
        """The environment that it was trained in."""
        return self.card.env.build()

    @property
    def player(self) -> NetworkPlayer:
        """The policy in the form that fills a seat."""
        network = ActorCritic(self.card.network, ENVIRONMENTS[self.card.env.name].actions)
        return NetworkPlayer(VIEWS[self.card.view](), network, self.params)

    def fingerprint(self) -> str:
        """A hash that two policies share only if they play alike."""
        return tensor_file.digest(tensor_file.flatten(self.params), self.card.view)[:16]

    def save(self, path: str | Path) -> None:
        """Write a safetensors file that `load_policy` reads."""
        header, arrays = self.card.model_dump(mode="json"), tensor_file.flatten(self.params)
        tensor_file.save(Path(path).expanduser(), "policy", POLICY_FORMAT, header, arrays)


def locate(source: str | Path) -> Path:
    """The path of a policy or a run. One of the user's own beats a shipped one of the same name."""
    path = Path(source).expanduser()
    is_shipped = isinstance(source, str) and source.lower() in SHIPPED
    if not is_shipped or path.is_file() or any(path.rglob(POLICY_FILE)):
        return path
    return SHIPPED[str(source).lower()]


def load_policy(source: str | Path) -> Policy:
    """The policy in a run folder or a policy file, or a shipped one such as `chef`."""
    path = locate(source)
    if path.is_dir():
        path /= POLICY_FILE
    with about(path):
        if not path.is_file():
            raise KitError("There is no such policy file or run folder.")
        return stored_policy(*tensor_file.load(path, "policy", POLICY_FORMAT))


def stored_policy(header: dict[str, Any], arrays: tensor_file.Arrays) -> Policy:
    """The policy with this card and these flattened weights."""
    card = PolicyCard.checked(header)
    if card.view_hash not in (None, VIEWS.source_hash(card.view)):
        raise KitError(
            f"The view {card.view!r} has been edited since this policy was trained with it. "
            "Restore its code, or train again."
        )
    blank = Policy(card, None)
    network, observation = blank.player.network, observation_shape(blank.env, blank.player.view)
    shapes = jax.eval_shape(lambda: initial_params(jax.random.key(0), network, observation))
    return Policy(card, tensor_file.unflatten(arrays, shapes))
