"""Episodes to look at: as an animation in a notebook, as a GIF, or one moment at a time."""

import base64
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ocued_kit.envs.contract import Environment, Player
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import Match, in_batches, seats_for
from ocued_kit.evaluation.episode import Episode
from ocued_kit.evaluation.partners import Who
from ocued_kit.files import write_atomically
from ocued_kit.learning.rollout import prepare, rollout, start

MAX_LEVELS = 12
TILE = 36
FRAME_MILLISECONDS = 120


@dataclass(frozen=True, eq=False)
class Recording:
    """An episode on each of some levels. A notebook plays them side by side."""

    env: Environment
    episodes: dict[str, Episode]

    @property
    def steps(self) -> int:
        """The length of the longest episode."""
        return max(len(episode.rewards) for episode in self.episodes.values())

    def frame(self, step: int, tile: int = TILE) -> Any:
        """A Pillow image of every episode after `step` steps."""
        states, captions = [], []
        for name, episode in self.episodes.items():
            now = min(step, len(episode.rewards))
            states.append(episode.states[now])
            captions.append(f"{name}\nstep {now}, return {episode.rewards[:now].sum():.4g}")
        return self.env.draw(states, captions, tile)

    def gif(self, steps: int | None = None, tile: int = TILE) -> bytes:
        """The first `steps` steps, or all of them, as a looping GIF."""
        from PIL import Image

        last = min(steps or self.steps, self.steps)
        # One palette for all frames: quicker than one each, and colours do not flicker.
        samples = np.vstack([self.frame(int(step), tile) for step in np.linspace(0, last, 12)])
        palette = Image.fromarray(samples).quantize(255, Image.Quantize.FASTOCTREE)
        frames = (
            self.frame(step, tile).quantize(palette=palette, dither=Image.Dither.NONE)
            for step in range(last + 1)
        )
        file = io.BytesIO()
        next(frames).save(
            file, "GIF", save_all=True, append_images=frames, duration=FRAME_MILLISECONDS, loop=0
        )
        return file.getvalue()

    def save_gif(self, path: str | Path, steps: int | None = None, tile: int = TILE) -> None:
        """Write `gif` to a file."""
        write_atomically(Path(path).expanduser(), self.gif(steps, tile))

    def __repr__(self) -> str:
        returns = (f"{name}: {e.rewards.sum():g}" for name, e in self.episodes.items())
        return f"Recording({', '.join(returns)})"

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.gif()).decode()
        return f'<img alt="The recorded episodes" src="data:image/gif;base64,{data}">'


def watch(policy: Who, levels: Any = None, partner: Who = "self", seed: int = 0) -> Recording:
    """Record one episode on each level, with `policy` in seat 0. Arguments are as to `evaluate`."""
    match = Match.arrange(policy, levels, partner, seed)
    if len(match.levels) > MAX_LEVELS:
        raise KitError(
            f"Up to {MAX_LEVELS} levels can be watched at once, not {len(match.levels)}."
        )
    record = partial(_record, match.env, match.player, match.partner)
    games = list(match.levels.values())
    played = in_batches(record, jax.random.key(seed), games, np.zeros(len(games), np.int32))
    episodes = {}
    for name, (first, states, actions, outcome) in zip(match.levels, played, strict=True):
        length = int(outcome.done.argmax()) + 1
        states = [first, *unstack(states)[:length]]
        episodes[name] = Episode(
            states, actions[:length], outcome.reward[:length], match.env, match.who
        )
    return Recording(match.env, episodes)


@partial(jax.jit, static_argnames="env")
def _record(
    env: Environment, player: Player, partner: Player | None, key: Array, levels: Any, agent: Array
) -> Any:
    start_key, play_key = jax.random.split(key)
    seats = seats_for(env, player, partner, agent)
    games = start(env, start_key, levels, seats)
    _, played = rollout(env, play_key, levels, prepare(levels, seats), seats, games, env.time_limit)
    timed = (played.state, played.actions, played.outcome)
    return games.state, *jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), timed)
