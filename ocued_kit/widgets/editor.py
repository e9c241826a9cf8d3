"""The level editor. The page paints and keeps the undo list; Python reads and judges the draft."""

from collections import ChainMap, Counter
from contextlib import suppress
from itertools import count, pairwise
from typing import Any

import jax
import numpy as np
import traitlets

from ocued_kit.envs import maze
from ocued_kit.envs.level_value import MAX_TEXT, find
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import Episode
from ocued_kit.evaluation.partners import BASELINES, Who, player_for, resolve
from ocued_kit.evaluation.watching import watch
from ocued_kit.files import write_atomically
from ocued_kit.models.policy import Policy
from ocued_kit.widgets.base import Widget, named_file, script
from ocued_kit.widgets.drafts import Drafts, KitchenDrafts, MazeDrafts
from ocued_kit.widgets.sheet import Sheet

EDITS = 5


class DrawnLevel(traitlets.Any):
    """The draft as a level. A stale level or None would send a half-drawn one astray unnoticed."""

    def get(self, editor: Any, cls: Any = None) -> Any:
        if editor._verdict.get("state") == "unfinished":
            raise KitError(f"The drawing is not a level yet. {editor._verdict['text']}")
        return super().get(editor, cls)

    def set(self, editor: Any, value: Any) -> None:
        editor._draft = editor._kind.open(value)

    def store(self, editor: Any, level: Any) -> None:
        super().set(editor, level)


class LevelEditor(Widget):
    """Draw a kitchen or a maze, see whether it can be solved, and let a policy try it.

    Args:
        level: A kitchen or a maze, or its name, file or text.
        policy: Who plays when you press the button. In a kitchen, `chef` unless you name another.

    `level` and `policy` can be read, set and observed. While the drawing lacks a chef or a station,
    observers are not called, and reading `level` raises a `KitError` that says what is missing.
    `episode` is the policy's last try, for `Replay`.
    """

    _esm = script("editor.js")

    level = DrawnLevel()
    policy = traitlets.Any()
    _setup = traitlets.Dict().tag(sync=True)
    _draft = traitlets.List(traitlets.Unicode()).tag(sync=True)
    _verdict = traitlets.Dict().tag(sync=True)
    _trial = traitlets.Dict().tag(sync=True)
    _can_try = traitlets.Bool().tag(sync=True)

    def __init__(self, level: Any = None, policy: Who | None = None) -> None:
        super().__init__()
        who = None if policy is None else resolve(policy, BASELINES, "policy")
        is_maze = _is_maze(level) or (isinstance(who, Policy) and isinstance(who.env, maze.Maze))
        self._kind: Drafts = MazeDrafts() if is_maze else KitchenDrafts()
        self._seeds = count()
        self.episode: Episode | None = None
        self._setup = _setup(self._kind)
        self.policy = who or (None if is_maze else "chef")
        self.level = self._kind.example if level is None else level

    @traitlets.validate("policy")
    def _resolved(self, proposal: Any) -> str | Policy | None:
        who = None if proposal.value is None else resolve(proposal.value, BASELINES, "policy")
        if who is not None:
            player_for(self._kind.env, who)  # Refuses one for another environment.
        self._can_try, self._trial = who is not None, {}
        return who

    @traitlets.observe("_draft")
    def _judge(self, _: Any) -> None:
        kind, draft = self._kind, self._draft
        try:
            if missing := kind.missing(draft):
                raise KitError(f"Still missing: {', '.join(missing)}.")
            level = kind.level_type.from_text("\n".join(draft))
        except KitError as error:
            self._verdict = {"draft": draft, "state": "unfinished", "text": str(error), "reach": []}
            return
        solvable, text, reach = kind.judge(level)
        state = "solvable" if solvable else "unsolvable"
        cells = [np.argwhere(own).tolist() for own in reach]
        self._verdict = {"draft": draft, "state": state, "text": text, "reach": cells}
        self.traits()["level"].store(self, level)

    def _do_start(self, name: str) -> None:
        generate, sets = self._kind.generators.get(name), self._kind.env.level_sets()
        self.level = (
            generate(self._key()) if generate else ChainMap(*map(dict, sets.values()))[name]
        )

    def _do_paste(self, text: str) -> None:
        self._draft = self._kind.read(text)

    def _do_edit(self) -> None:
        self.level = self._kind.env.mutate(self._key(), self.level, EDITS)

    def _do_load(self, name: str) -> str:
        self._draft = find(path := named_file(name), {}, self._kind.read)
        return f"Loaded {path}."

    def _do_save(self, name: str) -> str:
        content = "".join(f"{row}\n" for row in self._draft).encode()
        return self._save(name, lambda path: write_atomically(path, content))

    def _do_try(self) -> None:
        draft, recording = self._draft, watch(self.policy, self.level, seed=next(self._seeds))
        (self.episode,) = recording.episodes.values()
        rewards, walks = self.episode.rewards, [state.position for state in self.episode.states]
        text = f"Return {rewards.sum():.3g} in {len(rewards)} steps."
        trails = [_trail(walk) for walk in np.reshape(walks, (len(walks), -1, 2)).swapaxes(0, 1)]
        self._trial = {"draft": draft, "text": text, "trails": trails}

    def _key(self) -> jax.Array:
        return jax.random.key(next(self._seeds))


def _is_maze(source: Any) -> bool:
    """Whether it opens as a maze, and not as a kitchen."""
    for kind in () if source is None else (KitchenDrafts(), MazeDrafts()):
        with suppress(KitError):
            kind.open(source)
            return isinstance(kind, MazeDrafts)
    return False


def _setup(kind: Drafts) -> dict[str, Any]:
    sheet = Sheet(kind.env)
    palette = [
        tool._asdict() | {"sprites": [sheet.number(sprite) for sprite in tool.sprites]}
        for tool in kind.palette
    ]
    sets = {name: list(levels) for name, levels in reversed(dict(kind.env.level_sets()).items())}
    return {
        "palette": palette,
        "unusedWall": sheet.number(kind.unused_wall),
        "pictures": sheet.pictures(),
        "starts": {"new": list(kind.generators), **sets},
        "maxSide": kind.max_side,
        "maxText": MAX_TEXT,
    }


def _trail(walk: np.ndarray) -> list[list[int]]:
    """Each pair of cells that an agent walked between, and how often."""
    moves = Counter(tuple(sorted(map(tuple, pair))) for pair in pairwise(walk.tolist()))
    return [[*first, *second, times] for (first, second), times in moves.items()]
