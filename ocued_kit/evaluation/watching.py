"""Episodes to look at: as an animation in a notebook, as a GIF, or one moment at a time."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from ocued_kit.arguments import as_path, whole
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import play_games
from ocued_kit.evaluation.episode import Episode
from ocued_kit.evaluation.matches import MAX_SEED, Match
from ocued_kit.evaluation.partners import Seeds, as_recorded, resolve_seeds
from ocued_kit.evaluation.population import Population
from ocued_kit.evaluation.schedule import schedule
from ocued_kit.learning.rollout import Rollout
from ocued_kit.storage.files import write_atomically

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
        step, states, captions = whole("step", step, -self.steps), [], []
        for name, episode in self.episodes.items():
            now = min(step, len(episode.rewards))
            states.append(episode.states[now])
            captions.append(f"{name}\nstep {now}, return {episode.rewards[:now].sum():.4g}")
        return self.env.draw(states, captions, tile)

    def gif(self, steps: int | None = None, tile: int = TILE) -> bytes:
        """The first `steps` steps, or all of them, as a looping GIF."""
        from PIL import Image

        last = min(whole("steps", steps or self.steps, 1), self.steps)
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
        write_atomically(as_path("The GIF", path), self.gif(steps, tile))

    def __repr__(self) -> str:
        returns = (f"{name}: {e.rewards.sum():g}" for name, e in self.episodes.items())
        return f"Recording({', '.join(returns)})"

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.gif()).decode()
        return f'<img alt="The recorded episodes" src="data:image/gif;base64,{data}">'


def watch(
    policy: Seeds,
    levels: Any = None,
    partner: Seeds | Population = "self",
    seed: int = 0,
    seat: int = 0,
) -> Recording:
    """Record one episode on each level, with `policy` in `seat`. Arguments are as to `evaluate`.

    Of several seeds, `seed` picks one. Of a population, it picks one of the `high` members, or of
    all if it has none.
    """
    seed, seat = whole("seed", seed, 0, MAX_SEED), whole("seat", seat, 0, 1)
    seeds, by_levels = resolve_seeds(policy), dict[tuple[str, ...], list[Match]]()
    for match in schedule({"": seeds}, levels, {"": partner}):
        if match.columns["seed"] == seed % len(seeds):
            by_levels.setdefault(tuple(match.levels), []).append(match)
    if (count := sum(map(len, by_levels))) > MAX_LEVELS:
        raise KitError(f"Up to {MAX_LEVELS} levels can be watched at once, not {count}.")
    episodes: dict[str, Episode] = {}
    for choice in by_levels.values():
        choice = [match for match in choice if match.columns.get("skill") == "high"] or choice
        episodes |= _episodes(choice[seed % len(choice)], seed, seat)
    return Recording(choice[0].env, episodes)


def _episodes(match: Match, seed: int, seat: int) -> dict[str, Episode]:
    games, who = list(match.levels.values()), as_recorded(match.who[::-1] if seat else match.who)
    played = play_games(match, _record, jax.random.key(seed), games, np.full(len(games), seat))
    episodes = {}
    for name, (first, states, actions, outcome) in zip(match.levels, played, strict=True):
        length = int(outcome.done.argmax()) + 1
        states = [first, *unstack(states)[:length]]
        episodes[name] = Episode(states, actions[:length], outcome.reward[:length], match.env, who)
    return episodes


def _record(env: Environment, first: Any, played: Rollout, agent: Array) -> Any:
    timed = (played.state, played.actions, played.outcome)
    return first, *jax.tree.map(lambda x: x.swapaxes(0, 1), timed)
