"""Step through episodes. Everything is worked out at the start, so the page needs no kernel."""

import base64
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import traitlets
from jax import Array

from ocued_kit.compiler import quick_jit
from ocued_kit.envs.stacks import stack, take
from ocued_kit.envs.wrappers import ViewWrapper
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import Episode, load_episode
from ocued_kit.evaluation.watching import Recording
from ocued_kit.learning.rollout import Seat, look
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.policy import Policy
from ocued_kit.widgets.base import Reply, Sheet, Widget, script
from ocued_kit.widgets.panels import Panel, panels


class Replay(Widget):
    """Play, scrub and step through an episode, with each policy's choices, value and view.

    `episode` is what `ok.watch` returns, the `episode` of a `Play` or a `LevelEditor`, or a file
    that was saved from one.
    """

    _esm = script("replay.js")

    _data = traitlets.Dict().tag(sync=True)

    def __init__(self, episode: Recording | Episode | str | Path) -> None:
        episode = load_episode(episode) if isinstance(episode, str | Path) else episode
        if not isinstance(episode, Recording | Episode):
            raise KitError(
                "Replay needs an episode, such as ok.watch(policy) or games[0], not "
                f"{type(episode).__name__}."
            )
        named = episode.episodes if isinstance(episode, Recording) else {"episode": episode}
        super().__init__(_data=replay_data(named))


def replay_reply(title: str, episode: Episode) -> Reply:
    """A replay for another widget to show below itself."""
    return {"title": title, "replay": replay_data({title: episode})}


def replay_data(episodes: Mapping[str, Episode]) -> dict[str, Any]:
    """All that the page needs, as JSON."""
    env = next(iter(episodes.values())).env
    sheet, names = Sheet(env), env.action_names or tuple(map(str, range(env.actions)))
    shown = [
        {
            "name": name,
            "scenes": [sheet.scene(state) for state in episode.states],
            "scores": np.cumsum([0, *episode.rewards.tolist()]).round(3).tolist(),
            "seats": [_seat(episode, seat, len(names)) for seat in range(env.agents)],
        }
        for name, episode in episodes.items()
    ]
    return {"episodes": shown, "actions": names, "pictures": sheet.pictures()}


def _seat(episode: Episode, seat: int, actions: int) -> dict[str, Any]:
    who, steps = episode.players[seat], len(episode.states)
    title = episode.env.agent_name + (f" {seat + 1}" if episode.env.agents > 1 else "")
    taken = np.minimum(episode.actions[:, seat], actions - 1).tolist()
    if not isinstance(who, Policy):
        return {"title": f"{title}: {who}", "taken": taken}
    if who.player.is_joint:  # Its chances in one seat depend on what the other seat drew.
        return {"title": f"{title}: a joint policy", "taken": taken}
    if isinstance(who.player.view, ViewWrapper):  # What it saw had noise in it, which is not kept.
        return {"title": f"{title}: a policy on a wrapped view", "taken": taken}
    # Every episode is padded to one length, so that this compiles once.
    states = stack(episode.states + episode.states[-1:] * (episode.env.time_limit + 1 - steps))
    outputs = jax.device_get(_outputs(who.player, states, seat, actions))
    chances, values, seen = jax.tree.map(lambda x: x[:steps], outputs)
    return {
        "title": f"{title}: a policy on the {who.card.view} view",
        "taken": taken,
        "chances": chances.astype(float).round(3).tolist(),
        "values": None if values is None else values.mean(-1, float).round(3).tolist(),
        "panels": [_packed(panel) for panel in panels(who.player.view, seen)],
    }


@partial(quick_jit, static_argnames="actions")
def _outputs(player: NetworkPlayer, states: Any, seat: Array, actions: int) -> Any:
    """[time, ...]: the chance of each of the environment's actions, the value, and the view."""
    view, chair = player.view, Seat(player, jnp.full((1, 1), seat), learns=True)
    context = jax.vmap(view.prepare)(take(states.level, slice(1)))
    first = jnp.arange(len(states.time)) == 0
    observations = jax.vmap(partial(look, chair, context))(*take((states, first), np.s_[:, None]))
    _, log_probs, values = player.unroll(player.blank_memory((1, 1)), observations)
    log_probs, values, seen = take((log_probs, values, observations.own), np.s_[:, 0, 0])

    translate = jax.vmap(jax.vmap(view.to_env_action, (None, None, 0)), (0, None, None))
    meant = jnp.minimum(translate(states, seat, jnp.arange(log_probs.shape[-1])), actions - 1)
    chances = jnp.einsum("to,toa->ta", jnp.exp(log_probs), jax.nn.one_hot(meant, actions))
    return chances, values, seen


def _packed(panel: Panel) -> dict[str, Any]:
    """Views are long and mostly zeros, so they go as compressed float32."""
    values = panel.values.astype("<f4")
    return panel._asdict() | {
        "values": base64.b64encode(zlib.compress(values.tobytes())).decode(),
        "shape": values.shape[1:],
        "largest": float(np.abs(values).max()) or 1.0,
    }
