"""The level editor. The page paints and keeps the undo list; Python reads and judges the draft."""

from collections import ChainMap, Counter
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import jax
import numpy as np
import traitlets

from ocued_kit.envs.level_value import MAX_TEXT
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import Episode
from ocued_kit.evaluation.partners import (
    BASELINES,
    SELF,
    Resolved,
    Who,
    label,
    partner_for,
    player_for,
    resolve,
)
from ocued_kit.evaluation.watching import watch
from ocued_kit.experiment.folder import Run
from ocued_kit.models.policy import Policy
from ocued_kit.storage.files import write_atomically
from ocued_kit.widgets.base import (
    PARTNERS,
    YOURS,
    Checked,
    PartnerMenu,
    Reply,
    Widget,
    named_file,
    save,
    script,
)
from ocued_kit.widgets.drafts import KITCHENS, MAZES, Drafts, kind_of
from ocued_kit.widgets.replay import replay_reply
from ocued_kit.widgets.sheet import Sheet

EDITS = 5
OVERTAKEN = "Another level opened while you painted. Undo brings yours back."


class DrawnLevel(traitlets.Any):
    """The draft as a level. A stale level or None would send a half-drawn one astray unnoticed."""

    def get(self, editor: Any, cls: Any = None) -> Any:
        if editor._verdict.get("state") == "unfinished":
            raise KitError(f"The drawing is not a level yet. {editor._verdict['text']}")
        return super().get(editor, cls)

    def set(self, editor: Any, value: Any) -> None:
        editor._open(value)

    def store(self, editor: Any, level: Any) -> None:
        super().set(editor, level)


class LevelEditor(Widget):
    """Draw a kitchen or a maze, see whether it can be solved, and let a policy try it.

    Args:
        level: A kitchen or a maze, or its name, file or text. `"maze"` opens an example maze.
        policy: Who plays when you press the button. By default `chef-detour`, or `walker`.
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
        is_for_mazes = isinstance(who, Policy) and type(who.env) is type(MAZES.env)
        self._kind = kind_of(level, MAZES if is_for_mazes else KITCHENS)
        self._seeds = count()
        self._revision = 0  # How often Python has replaced the drawing.
        self._overtaken: int | None = None  # The revision on which a stroke last came too late.
        self._menu = PartnerMenu(SELF, *PARTNERS)
        self.episode: Episode | None = None
        self._setup = _setup(self._kind)
        self.policy, self.partner = policy or self._kind.env.usual_policy, partner
        self.level = self._kind.example if level is None else level

    @traitlets.validate("policy")
    def _resolved_policy(self, proposal: Any) -> Resolved | None:
        who = None if proposal.value is None else resolve(proposal.value, BASELINES, "policy")
        if who is not None:
            player_for(self._kind.env, who)  # Refuses one for another environment.
        self._show_players(canTry=who is not None, policyName=_name_of(proposal.value))
        return who

    @traitlets.validate("partner")
    def _resolved_partner(self, proposal: Any) -> Resolved:
        who = resolve(proposal.value, (SELF, *BASELINES), "partner")
        partner_for(self._kind.env, who)  # Likewise, and any partner in a maze.
        self._menu.choose(proposal.value)
        self._show_players(**self._menu.shown(), partnerName=_name_of(proposal.value))
        return who

    def _show_players(self, **changes: Any) -> None:
        # The count tells the page of a change even if the new player has the old one's name.
        changes["count"] = self._players.get("count", 0) + 1
        self._players, self._trial = self._players | changes, {}

    def _open(self, source: Any) -> None:
        """Put another drawing on the page."""
        try:
            draft = self._kind.open(source)
        except KitError:
            if (other := kind_of(source, self._kind)) is self._kind:
                raise
            raise KitError(
                f"That is a {other.name}, and this editor draws {self._kind.name}s. "
                f'Open it in a new one: LevelEditor("{other.name}").'
            ) from None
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

    def _do_draw(self, draft: list[str], revision: int) -> None:
        if revision != self._revision:  # The page has been sent another level, and will show that.
            self._overtaken = revision
            raise KitError(OVERTAKEN)
        self._judge(draft)

    def _do_start(self, name: str) -> None:
        generate, sets = self._kind.generators.get(name), self._kind.env.level_sets()
        self.level = (
            generate(self._key()) if generate else ChainMap(*map(dict, sets.values()))[name]
        )

    def _do_paste(self, text: str) -> None:
        self._open(f"{text}\n\n")  # A single line would be taken for a name or a file.

    def _do_edit(self) -> None:
        # As text, so that the size stays even if the last rows are now all counters.
        self.level = self._kind.env.mutate(self._key(), self.level, EDITS).to_text()

    def _do_load(self, name: str) -> Reply:
        self._open(path := named_file(name))
        return {"notice": f"Loaded {path}."}

    def _do_save(self, name: str, replace: bool, revision: int) -> Reply:
        """Save Python's drawing. The page's may be older, if Load was waiting for a busy kernel."""
        if revision == self._overtaken:
            raise KitError(f"Not saved. {OVERTAKEN}")
        path, text = named_file(name, "A level", ".txt"), "\n".join([*self._verdict["draft"], ""])
        return save(path, replace, lambda path: write_atomically(path, text.encode()))

    def _do_partner(self, name: str) -> None:
        self.partner = self._menu.entries[name]

    def _do_try(self) -> None:
        recording = watch(self.policy, self.level, self.partner, seed=next(self._seeds))
        (self.episode,) = recording.episodes.values()
        walks = [state.position for state in self.episode.states]
        who = self._players["policyName"]
        if self._kind.env.agents > 1:
            who += f" beside {'itself' if self.partner == SELF else self._players['partnerName']}"
        text = f"{who} {self._kind.outcome(self.episode.rewards)}"
        trails = [_trail(walk) for walk in np.reshape(walks, (len(walks), -1, 2)).swapaxes(0, 1)]
        self._trial = {"draft": self._verdict["draft"], "text": text, "trails": trails}

    def _do_replay(self) -> Reply:
        if self.episode is None or self._trial.get("draft") != self._verdict["draft"]:
            raise KitError("Let the policy play this drawing first.")
        return replay_reply(self._trial["text"], self.episode)

    def _key(self) -> jax.Array:
        return jax.random.key(next(self._seeds))


def _name_of(given: Who | None) -> str:
    """What the page calls a player. A `Policy` has no name of its own."""
    if isinstance(given, Run):
        return f"the {given.config.curriculum} run"
    return label(given) if isinstance(given, str | Path) or callable(given) else YOURS


def _setup(kind: Drafts) -> dict[str, Any]:
    sheet = Sheet(kind.env)
    palette = [
        tool._asdict() | {"sprites": [sheet.number(sprite) for sprite in tool.sprites]}
        for tool in kind.palette
    ]
    sets = {name: list(levels) for name, levels in reversed(dict(kind.env.level_sets()).items())}
    return {
        "kind": type(kind.env).__name__,
        "otherKind": (MAZES if kind is KITCHENS else KITCHENS).name,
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
