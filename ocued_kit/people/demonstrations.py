"""Learning from recorded games: what a policy would have seen, minibatches, and the log-loss."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ocued_kit.compiler import quick_jit
from ocued_kit.envs.contract import Observation, Size
from ocued_kit.envs.kitchen.level import standard_size
from ocued_kit.envs.stacks import take
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.evaluation.levels import required_size
from ocued_kit.evaluation.partners import trained_player
from ocued_kit.learning.rollout import look, self_play
from ocued_kit.models.building import refuse_joint
from ocued_kit.models.player import NetworkPlayer, chosen
from ocued_kit.models.policy import HasPolicy, Policy, load_policy
from ocued_kit.people.games import KITCHEN, SEATS, Games, RecordedGame
from ocued_kit.people.loading import load_games

CHUNK = 256  # Steps that are observed at once, so that games of any length share one program.
LANES, WINDOW = 64, 32  # A minibatch is this many stretches of play, of this many steps.
# Memory is wiped at a step with this chance. Otherwise a blank memory would always mean the start
# of a recording, where people are still finding the keys.
FORGETTING = 0.01
# Muon reaches a much lower log-loss than Adam in the same number of updates.
OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.contrib.muon(1.0))
LEARNING_RATE = 0.01


class Demonstration(NamedTuple):
    """What a player saw, and its action in the frame of the policy's view."""

    observation: Observation
    action: Any


def log_loss(
    policy: str | Path | Policy | HasPolicy, games: str | Path | Games, player: str = PERSON
) -> float:
    """The mean of -ln(the chance that `policy` gives to the action that `player` took).

    The policy's memory follows each game from its start. Lower is better, and guessing gives 1.79.
    """
    policy = load_policy(policy)
    model, size = trained_player(KITCHEN, policy), required_size([policy])
    refuse_joint(model)
    losses = []
    for game in played_by(load_games(games), player):
        memory, chances = model.blank_memory((1, len(SEATS))), []
        for chunk in chunks(model, game, size or standard_size(game.level)):
            memory, log_probs = _log_probs(model, memory, chunk)
            chances.append(log_probs)
        losses.append(-np.concatenate(chances)[: len(game.actions), 0, game.seats_of(player)])
    return float(np.concatenate(losses, axis=None).mean())


def played_by(games: Games, player: str) -> list[RecordedGame]:
    """The games in which `player` had a seat."""
    if not isinstance(player, str):
        raise KitError(f"player must be a name such as {PERSON!r}, not {player!r}.")
    if own := [game for game in games.records if game.seats_of(player)]:
        return own
    players = [who for game in games.records for who in game.players]
    raise unknown("player", player, players, "Name whose actions are meant with player=.")


def chunks(model: NetworkPlayer, game: RecordedGame, size: Size) -> Iterator[Demonstration]:
    """A game in pieces, [CHUNK, 1, seat] each. The last piece is padded with the last step."""
    with about(f"Game {game.name}"):
        states, steps = game.replay(size)[0], len(game.actions)
    for begin in range(0, steps, CHUNK):
        times = np.minimum(begin + np.arange(CHUNK), steps - 1)
        yield _observe(model, _rows(states, times), game.actions[times])


def end_to_end(
    model: NetworkPlayer, games: Sequence[RecordedGame], player: str, size: Size
) -> Demonstration:
    """All of the steps of `player`, as [step]. Each seat of each game follows the one before."""
    parts = []
    for game in games:
        whole = _joined(list(chunks(model, game, size)))
        parts += [_rows(whole, np.s_[: len(game.actions), 0, n]) for n in game.seats_of(player)]
    return _joined(parts)


def minibatches(
    steps: Demonstration, lanes: int, rng: np.random.Generator
) -> Iterator[Demonstration]:
    """Endless minibatches, [WINDOW, lane, 1]. A lane goes on where it stopped, with its memory."""
    count = len(steps.action)
    places = rng.integers(count) + np.arange(lanes) * count // lanes + np.arange(WINDOW)[:, None]
    while True:
        observation, action = _rows(steps, places[..., None] % count)
        forgets = rng.random(action.shape) < FORGETTING
        yield Demonstration(observation.replace(first=observation.first | forgets), action)
        places += WINDOW


def descend(model: NetworkPlayer, state: Any, gradient: Any, rate: Any, decay: float) -> Any:
    """The model and the optimiser's state after one update, at `rate` times `LEARNING_RATE`."""
    updates, state = OPTIMISER.update(gradient, state, model.params)
    step = rate * LEARNING_RATE
    params = jax.tree.map(lambda x, update: x + step * (update - decay * x), model.params, updates)
    return model.replace(params=params), state


def _rows(arrays: Any, index: Any) -> Any:
    return jax.tree.map(lambda x: x[index], arrays)


def _joined(parts: Sequence[Demonstration]) -> Demonstration:
    return jax.tree.map(lambda *each: np.concatenate(each), *parts)


@quick_jit
def _observe(model: NetworkPlayer, states: Any, actions: Array) -> Demonstration:
    """What both chefs saw, and their actions in the numbering of the model's view."""
    (seat,), view = self_play(KITCHEN, model, 1), model.view
    context = jax.vmap(view.prepare)(take(states.level, slice(1)))

    def at(state: Any, taken: Array) -> Demonstration:
        meanings = jax.vmap(jax.vmap(view.to_env_action, (None, None, 0)), (None, 0, None))
        meant = meanings(state, jnp.array(SEATS), jnp.arange(KITCHEN.actions))  # [seat, action]
        observation = look(seat, context, take(state, None), state.time[None] == 0)
        return Demonstration(observation, (meant == taken[:, None]).argmax(-1)[None])

    return jax.vmap(at)(states, actions)


@jax.jit
def _log_probs(model: NetworkPlayer, memory: Any, shown: Demonstration) -> tuple[Any, Array]:
    memory, log_probs, _ = model.unroll(memory, shown.observation)
    return memory, chosen(log_probs, shown.action)
