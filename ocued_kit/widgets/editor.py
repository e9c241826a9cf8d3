"""The level editor. The page paints and keeps the undo list; Python reads and judges the draft."""

from collections import ChainMap, Counter
from contextlib import suppress
from itertools import count, pairwise
from typing import Any

import jax
import numpy as np
import traitlets

from ocued_kit.envs.level_value import MAX_TEXT, find
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import Episode
from ocued_kit.evaluation.partners import (
    BASELINES,
    SELF,
    Resolved,
    Who,
    partner_for,
    player_for,
    resolve,
)
from ocued_kit.evaluation.watching import watch
from ocued_kit.models.policy import Policy
from ocued_kit.storage.files import write_atomically
from ocued_kit.widgets.base import Checked, PartnerMenu, Reply, Widget, named_file, save, script
from ocued_kit.widgets.drafts import Drafts, KitchenDrafts, MazeDrafts
from ocued_kit.widgets.replay import replay_reply
from ocued_kit.widgets.sheet import Sheet

EDITS = 5


class DrawnLevel(traitlets.Any):
    """The draft as a level. A stale level or None would send a half-drawn one astray unnoticed."""

    def get(self, editor: Any, cls: Any = None) -> Any:
        if editor._verdict.get("state") == "unfinished":
            raise KitError(f"The drawing is not a level yet. {editor._verdict['text']}")
        return super().get(editor, cls)

    def set(self, editor: Any, value: Any) -> None:
        editor._replace(editor._kind.open(value))

    def store(self, editor: Any, level: Any) -> None:
        super().set(editor, level)


class LevelEditor(Widget):
    """Draw a kitchen or a maze, see whether it can be solved, and let a policy try it.

    Args:
        level: A kitchen or a maze, or its name, file or text.
        policy: Who plays when you press the button. Unless you name one, `chef` or `walker`.
        partner: Who plays chef 2: `self`, or any other policy.

    All three can be read, set and observed. While the drawing lacks a chef or a station, observers
    are not called, and reading `level` raises a `KitError` that says what is missing.
    `episode` is the policy's last try, for `Replay`.
    """

    _esm = script("editor.js")

    level = DrawnLevel()
    policy = Checked()
    partner = Checked()
    _setup = traitlets.Dict().tag(sync=True)
    _verdict = traitlets.Dict().tag(sync=True)  # The draft, and what Python makes of it.
    _players = traitlets.Dict().tag(sync=True)
    _trial = traitlets.Dict().tag(sync=True)

    def __init__(self, level: Any = None, policy: Who | None = None, partner: Who = SELF) -> None:
        super().__init__()
        who = None if policy is None else resolve(policy, BASELINES, "policy")
        self._kind = _kind_of(level, who)
        self._seeds = count()
        self._revision = 0  # How often Python has replaced the drawing.
        self._menu = PartnerMenu(SELF, "chef", "challenge", "human-proxy", *BASELINES)
        self.episode: Episode | None = None
        self._setup = _setup(self._kind)
        self.policy, self.partner = who or self._kind.policy, partner
        self.level = self._kind.example if level is None else level

    @traitlets.validate("policy")
    def _resolved_policy(self, proposal: Any) -> Resolved | None:
        who = None if proposal.value is None else resolve(proposal.value, BASELINES, "policy")
        if who is not None:
            player_for(self._kind.env, who)  # Refuses one for another environment.
        self._show_players(canTry=who is not None)
        return who

    @traitlets.validate("partner")
    def _resolved_partner(self, proposal: Any) -> Resolved:
        who = resolve(proposal.value, (SELF, *BASELINES), "partner")
        partner_for(self._kind.env, who)  # Likewise, and any partner in a maze.
        self._menu.choose(proposal.value)
        self._show_players(**self._menu.shown())
        return who

    def _show_players(self, **changes: Any) -> None:
        self._players, self._trial = self._players | changes, {}

    def _replace(self, draft: list[str]) -> None:
        """Put another drawing on the page."""
        self._revision += 1
        self._judge(draft)

    def _judge(self, draft: list[str]) -> None:
        kind, drawing = self._kind, {"draft": draft, "revision": self._revision}
        try:
            if missing := kind.missing(draft):
                raise KitError(f"Still missing: {', '.join(missing)}.")
            level = kind.level_type.from_text("\n".join(draft))
        except KitError as error:
            self._verdict = drawing | {"state": "unfinished", "text": str(error), "reach": []}
            return
        solvable, text, reach = kind.judge(level)
        state = "solvable" if solvable else "unsolvable"
        cells = [np.argwhere(own).tolist() for own in reach]
        self._verdict = drawing | {"state": state, "text": text, "reach": cells}
        self.traits()["level"].store(self, level)

    def _do_draw(self, draft: list[str], revision: int) -> Reply:
        if revision != self._revision:  # The page has been sent another level, and will show that.
            return {"notice": "Another level opened while you painted. Undo brings yours back."}
        self._judge(draft)
        return {}

    def _do_start(self, name: str) -> None:
        generate, sets = self._kind.generators.get(name), self._kind.env.level_sets()
        self.level = (
            generate(self._key()) if generate else ChainMap(*map(dict, sets.values()))[name]
        )

    def _do_paste(self, text: str) -> None:
        self._replace(self._kind.read(text))

    def _do_edit(self) -> None:
        # As text, so that the size stays even if the last rows are now all counters.
        self.level = self._kind.env.mutate(self._key(), self.level, EDITS).to_text()

    def _do_load(self, name: str) -> Reply:
        self._replace(find(path := named_file(name), {}, self._kind.read))
        return {"notice": f"Loaded {path}."}

    def _do_save(self, name: str, replace: bool, draft: list[str]) -> Reply:
        path, text = named_file(name, "A level", ".txt"), "".join(f"{row}\n" for row in draft)
        return save(path, replace, lambda path: write_atomically(path, text.encode()))

    def _do_partner(self, name: str) -> None:
        self.partner = self._menu.entries[name]

    def _do_try(self) -> None:
        recording = watch(self.policy, self.level, self.partner, seed=next(self._seeds))
        (self.episode,) = recording.episodes.values()
        rewards, walks = self.episode.rewards, [state.position for state in self.episode.states]
        text = f"Return {rewards.sum():.3g} in {len(rewards)} steps."
        trails = [_trail(walk) for walk in np.reshape(walks, (len(walks), -1, 2)).swapaxes(0, 1)]
        self._trial = {"draft": self._verdict["draft"], "text": text, "trails": trails}

    def _do_replay(self) -> Reply:
        if self.episode is None:
            raise KitError("Let the policy play first.")
        return replay_reply("The policy's last try", self.episode)

    def _key(self) -> jax.Array:
        return jax.random.key(next(self._seeds))


def _kind_of(source: Any, who: Resolved | None) -> Drafts:
    """The kind of level that `source` opens as. Failing that, the policy's kind, or a kitchen."""
    kinds = KitchenDrafts(), MazeDrafts()
    for kind in () if source is None else kinds:
        with suppress(KitError):
            kind.open(source)
            return kind
    return kinds[isinstance(who, Policy) and type(who.env) is type(MazeDrafts.env)]


def _setup(kind: Drafts) -> dict[str, Any]:
    sheet = Sheet(kind.env)
    palette = [
        tool._asdict() | {"sprites": [sheet.number(sprite) for sprite in tool.sprites]}
        for tool in kind.palette
    ]
    sets = {name: list(levels) for name, levels in reversed(dict(kind.env.level_sets()).items())}
    return {
        "kind": type(kind.env).__name__,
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
