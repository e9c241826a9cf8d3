"""Behaviour cloning: a policy that predicts what the players of some games did."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm.auto import trange

from ocued_kit.arguments import whole
from ocued_kit.compiler import quick_jit
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen.level import standard_size
from ocued_kit.envs.settings import EnvSettings, WrapperSettings
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.evaluation.matches import MAX_SEED
from ocued_kit.evaluation.population import HELD_OUT
from ocued_kit.models.building import initial_params, new_player, observation_shape
from ocued_kit.models.player import NetworkPlayer, chosen
from ocued_kit.models.policy import Policy, PolicyCard, code_hashes
from ocued_kit.people import demonstrations
from ocued_kit.people.demonstrations import LANES, OPTIMISER, WINDOW, Demonstration, descend
from ocued_kit.people.games import Games, RecordedGame
from ocued_kit.people.loading import load_games
from ocued_kit.people.practice import practise

# People stand still in spells and repeat their last move, which takes memory to predict.
NETWORK = {"hidden": [128], "memory": "gru", "shared_trunk": True}
PASSES, MIN_UPDATES = 8, 100
WEIGHT_DECAY = 0.1
MAX_ACTIONS = 500_000  # What was seen before each is kept in memory, twice.
HELD_OUT_PLAYERS = (HELD_OUT, "human-proxy")  # As games name them. A member's name begins so.


def clone(
    games: str | Path | Games,
    view: str = "detour",
    network: Mapping[str, Any] | None = None,
    *,
    player: str = PERSON,
    updates: int | None = None,
    practice: int = 0,
    held_out: bool | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Policy:
    """A compact policy that acts as `player` did in `games`, and in their mirror images.

    Args:
        games: As to `load_games`.
        view: What the policy sees.
        network: Changes to its `network.*` settings, such as `{"memory": "none"}`.
        player: Whose actions are learned: `person`, or another name among the games' players.
        updates: By default enough for eight passes over the games, and at least 100.
        practice: Rounds of play with itself afterwards, in which it unlearns freezing.
        held_out: Mark it as for testing only, so that no run may train with it. By default it is
            marked if a game has the split `test`. A clone of a held-out partner always is.
    """
    records = demonstrations.played_by(load_games(games), player)
    actions = sum(len(game.actions) * len(game.seats_of(player)) for game in records)
    if actions > MAX_ACTIONS:
        raise KitError(f"These games have {actions:,} actions, and the limit is {MAX_ACTIONS:,}.")
    usual = max(MIN_UPDATES, PASSES * 2 * actions // (LANES * WINDOW))
    updates = whole("updates", usual if updates is None else updates, 1)
    practice, seed = whole("practice", practice, 0), whole("seed", seed, 0, MAX_SEED)
    card = _card(records, view, network or {}, _is_held_out(records, player, held_out))

    env, model, rng = card.env.build(), Policy(card, None).player, np.random.default_rng(seed)
    like = observation_shape(env, model.view)
    initial = quick_jit(lambda key: initial_params(key, model.network, like))
    model = model.replace(params=initial(jax.random.key(seed)))
    # Most views turn with the chef, so a turned game would show nothing new.
    both_ways = [*records, *(game.mirrored() for game in records)]
    steps = demonstrations.end_to_end(model, both_ways, player, env.generated_size())

    state, memory = quick_jit(OPTIMISER.init)(model.params), model.blank_memory((LANES, 1))
    batches = demonstrations.minibatches(steps, LANES, rng)
    for update in trange(updates, desc="cloning", disable=not progress):
        model, state, memory = _imitate(model, state, memory, next(batches), 1 - update / updates)
        jax.block_until_ready(memory)  # Otherwise the bar runs ahead, and minibatches pile up.
    if practice:
        model = practise(env, model, records, player, steps, practice, rng, progress)
    return Policy(card, model.params).compact()


def _is_held_out(games: list[RecordedGame], player: str, asked: bool | None) -> bool:
    """Whether the clone is for testing only. If not, a run could train beside the proxy's twin."""
    if asked:
        return True
    if player.lower().startswith(HELD_OUT_PLAYERS):
        cause = "It is cloned from a held-out partner."
    elif asked is None and any(game.split.lower() == "test" for game in games):
        cause = 'It learns from test games. Select split="train", or give held_out=False.'
    else:
        return False
    print(f"No run will train with this clone. {cause}", file=sys.stderr)
    return True


def _card(games: list[RecordedGame], view: str, network: Any, held_out: bool) -> PolicyCard:
    """The clone's card. Its environment is large enough for the kitchen of every game."""
    if not isinstance(network, Mapping):
        raise KitError(f'network must be a dict such as {{"memory": "none"}}, not {network!r}.')
    height, width = max(standard_size(game.level) for game in games)
    env = kitchen.Kitchen(generator="rooms", height=height, width=width)
    changes = {str(key).removeprefix("network."): value for key, value in network.items()}
    model = new_player(env, view, **NETWORK | changes)
    model.network.check()
    if model.is_joint or model.plans:
        raise KitError(
            f"The network {model.network.settings.architecture} cannot be cloned into: it needs "
            "both chefs' actions or one level throughout. Use actor-critic."
        )
    return PolicyCard(
        env=EnvSettings.of(env),
        view=view.lower(),
        network=model.network.settings,
        steps=sum(len(game.actions) for game in games),
        **code_hashes(view, WrapperSettings(), model.network.settings),
        saw_test_levels=any(map(env.is_test_level, {game.level for game in games})),
        held_out=held_out,
    )


@jax.jit
def _imitate(
    model: NetworkPlayer, state: Any, memory: Any, shown: Demonstration, rate: float
) -> tuple[NetworkPlayer, Any, Any]:
    """One update that lowers the log-loss. Returns the model, the optimiser's state and memory."""

    def loss(params: Any) -> tuple[Any, Any]:
        after, log_probs, _ = model.replace(params=params).unroll(memory, shown.observation)
        return -chosen(log_probs, shown.action).mean(), after

    gradient, memory = jax.grad(loss, has_aux=True)(model.params)
    return *descend(model, state, gradient, rate, WEIGHT_DECAY), memory
