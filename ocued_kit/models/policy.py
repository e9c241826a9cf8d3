"""A trained policy, and its file, which alone is enough to play."""

import shlex
import sys
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from pydantic import ConfigDict

from ocued_kit.arguments import as_path
from ocued_kit.envs.contract import VIEWS, Environment, View
from ocued_kit.envs.settings import EnvSettings, WrapperSettings
from ocued_kit.envs.wrappers import WRAPPERS, ViewWrapper
from ocued_kit.errors import KitError, about
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.network import NETWORKS, ActorCritic
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.settings import NetworkSettings
from ocued_kit.settings import Settings, groups_for
from ocued_kit.storage import migrations, tensor_file
from ocued_kit.storage.places import CODE, POLICY_COPIES, POLICY_FILE, POPULATION_FILE, only_run

POLICY_FORMAT = 6
SHIPPED = {path.name: path for path in sorted(Path(__file__).parents[1].glob("shipped/*/"))}
SHIPPED_GAMES = SHIPPED.pop("people")  # The one folder there that holds no policy.


class PolicyCard(Settings):
    """All that there is to a policy besides its weights, with any groups of its network's own."""

    model_config = ConfigDict(extra="allow")

    env: EnvSettings
    view: str
    network: NetworkSettings
    wrappers: WrapperSettings = WrapperSettings()  # Those of its view.
    steps: int = 0  # Environment steps learned from, in its own run and in all its ancestors'.
    inherited_steps: int = 0  # The part of those that came with the policy which its run began as.
    steps_played: int | None = None  # Ancestors included. Formats before 6 did not record it.
    recipe: str | None = None  # A hash of its run's settings, by which its other seeds are known.
    saw_test_levels: bool = False  # If so, its returns on the test levels show no generalisation.
    view_hash: str | None = None  # Of the source of a user's own view, and its wrappers.
    network_hash: str | None = None  # Of the source of a user's own network.
    compact: bool = False  # It has no critic, and its weights are stored as float16.
    held_out: bool = False  # It is kept for testing, and no run may train with it.

    @property
    def own_steps(self) -> int:
        """The steps that it learned from in the run that made it."""
        return self.steps - self.inherited_steps

    def code(self) -> list[Any]:
        """The classes that play the policy: its view, that view's wrappers, and its network."""
        wrappers = [WRAPPERS[name] for name, _ in self.wrappers.amounts()]
        return [VIEWS[self.view], *wrappers, NETWORKS[self.network.architecture]]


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
        card, kind = self.card, NETWORKS[self.card.network.architecture]
        view = card.wrappers.around(VIEWS[card.view](), ViewWrapper)
        groups = groups_for(kind, dict(card))
        network = kind(card.network, self.env.actions, has_critic=not card.compact, **groups)
        return NetworkPlayer(view, network, self.params, held_out=card.held_out)

    def compact(self) -> "Policy":
        """The actor alone, rounded to float16: enough to play, in half the space or less."""
        actor = {name: layers for name, layers in self.params.items() if name.startswith("actor")}
        rounded = jax.tree.map(lambda x: np.asarray(x, np.float16).astype(np.float32), actor)
        return Policy(self.card.model_copy(update={"compact": True}), jax.device_put(rounded))

    def params_for(self, card: PolicyCard) -> Any:
        """Its weights, for a card with more inputs at the end. Those start with no effect."""
        if (card.view, card.network) == (self.card.view, self.card.network):
            return self.params

        def padded(weights: Any, like: Any) -> Any:
            return np.pad(weights, [(0, more) for more in np.subtract(like.shape, weights.shape)])

        shapes = weight_shapes(card.model_copy(update={"compact": self.card.compact}))
        return jax.tree.map(padded, self.params, shapes)

    def fingerprint(self) -> str:
        """A hash that two policies share only if they play alike."""
        return tensor_file.digest(tensor_file.flatten(self.params), self.card.view)[:16]

    def save(self, path: str | Path) -> None:
        """Write a safetensors file that `load_policy` reads."""
        header, arrays = self.card.model_dump(mode="json"), tensor_file.flatten(self.params)
        if self.card.compact:
            arrays = {name: array.astype(np.float16) for name, array in arrays.items()}
        tensor_file.save(as_path("The file", path), "policy", POLICY_FORMAT, header, arrays)


class AwaitingCode(Policy):
    """A stored policy whose user's code is missing or edited. Only to play it is an error."""

    def __init__(self, header: dict[str, Any], arrays: tensor_file.Arrays, folder: Path) -> None:
        vars(self).update(card=PolicyCard.checked(header), _stored=(header, arrays, folder))

    @cached_property
    def params(self) -> Any:
        return _with_advice(*vars(self)["_stored"]).params


@runtime_checkable
class HasPolicy(Protocol):
    """A `Run`, or a member of a population. It goes wherever its policy does."""

    @property
    def policy(self) -> Policy: ...


def locate(source: str | Path) -> Path:
    """The path of a policy, a run or a population. The user's own beats a shipped namesake."""
    path = as_path("A policy, a run or a population", source)
    name, *inside = path.parts or [""]
    is_shipped = isinstance(source, str) and source.lower().startswith(tuple(SHIPPED))
    if not is_shipped or name.lower() not in SHIPPED or path.is_file():
        return path
    shipped = Path(SHIPPED[name.lower()], *inside)
    is_own = any(path.rglob(POLICY_FILE)) or any(path.rglob(POPULATION_FILE))
    return shipped if shipped.exists() and not is_own else path


def load_policy(source: str | Path | Policy | HasPolicy) -> Policy:
    """The policy of a run, in a run folder or a policy file, or a shipped one such as `chef`."""
    if isinstance(source, Policy | HasPolicy):
        return source if isinstance(source, Policy) else source.policy
    path = locate(source)
    return read_policy(only_run(path) / POLICY_FILE if path.is_dir() else path)


def read_policy(path: Path, needs_code: bool = True) -> Policy:
    """The policy in a file. To read a run's logs, nobody needs the code that plays it."""
    with about(path):
        if not path.is_file():
            tensor_file.refuse_pickle(path)
            raise KitError("There is no such policy file or run folder.")
        header, arrays = tensor_file.load(path, "policy", POLICY_FORMAT)
        parent = path.with_name(POLICY_COPIES["init"]) if path.name == POLICY_FILE else None
        header = migrations.policy_card(header, parent, POLICY_FORMAT)
        try:
            return _with_advice(header, arrays, path.parent)
        except KitError:
            if needs_code:
                raise
            return AwaitingCode(header, arrays, path.parent)


def _with_advice(header: dict[str, Any], arrays: tensor_file.Arrays, folder: Path) -> Policy:
    """`stored_policy`, whose refusal says how to use the code that a run keeps."""
    try:
        return stored_policy(header, arrays, folder.is_relative_to(SHIPPED_GAMES.parent))
    except KitError as error:
        if not (folder / CODE).is_dir():
            raise
        raise KitError(
            f"{error} The run keeps its author's code in {folder / CODE}. If you trust it, run it "
            f"by ok.import_code({str(folder)!r}), or by --import {shlex.quote(str(folder))}."
        ) from None


def stored_policy(
    header: dict[str, Any], arrays: tensor_file.Arrays, is_shipped: bool = False
) -> Policy:
    """The policy with this card and these flattened weights, unless its code has changed."""
    card = PolicyCard.checked(header)
    card = card.model_copy(update=groups_for(NETWORKS[card.network.architecture], header))
    for part in refuse_edits(card):
        note = f"This policy is from an earlier release. Edits to its {part} go unseen."
        print(note, file=sys.stderr)
    wide = {name: array.astype(np.float32) for name, array in arrays.items()}
    if is_shipped:  # A test checks their shapes, which takes far longer than to read them.
        return Policy(card, jax.device_put(unflatten_dict(wide, sep="/")))
    return Policy(card, tensor_file.unflatten(wide, weight_shapes(card)))


def refuse_edits(card: PolicyCard) -> list[str]:
    """Refuse a policy whose user's code has changed. Returns the parts that cannot be checked."""
    parts, unchecked = [f"view {card.view!r}", f"network {card.network.architecture!r}"], []
    hashes = code_hashes(card.view, card.wrappers, card.network)
    for part, (key, now) in zip(parts, hashes.items(), strict=True):
        if now and not migrations.can_compare(getattr(card, key)):
            unchecked.append(part)
        elif getattr(card, key) not in (None, now):
            raise KitError(
                f"The {part} has been edited since this policy was trained with it. "
                "Restore its code, or train again."
            )
    return unchecked


def code_hashes(view: str, wrappers: WrapperSettings, network: NetworkSettings) -> dict[str, Any]:
    """For a card: hashes of a user's own code in the view with its wrappers, and in the network."""
    own = [WRAPPERS.source_hash(name) for name, _ in wrappers.amounts(ViewWrapper)]
    return {
        "view_hash": " ".join(filter(None, [VIEWS.source_hash(view), *own])) or None,
        "network_hash": NETWORKS.source_hash(network.architecture),
    }


def weight_shapes(card: PolicyCard) -> Any:
    """The shape of each of such a policy's weights."""
    blank = Policy(card, None)
    return _shapes(blank.env, blank.player.view, blank.player.network)


@lru_cache(16)
def _shapes(env: Environment, view: View, network: ActorCritic) -> Any:
    """A population's members share theirs, and working them out takes longer than reading."""
    observation = observation_shape(env, view)
    return jax.eval_shape(lambda: initial_params(jax.random.key(0), network, observation))
