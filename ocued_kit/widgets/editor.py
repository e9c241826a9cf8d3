"""The level editor. The page paints and keeps the undo list; Python reads and judges the draft."""

from collections import ChainMap, Counter
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import jax
import numpy as np
import traitlets

from ocued_kit.arguments import as_path
from ocued_kit.envs.contract import ENVIRONMENTS
from ocued_kit.envs.level_value import MAX_TEXT, find, likely_kind
from ocued_kit.errors import KitError
from ocued_kit.evaluation import partners
from ocued_kit.evaluation.episode import Episode
from ocued_kit.evaluation.levels import one_level
from ocued_kit.evaluation.partners import BASELINES, SELF, Resolved, Who, resolve
from ocued_kit.evaluation.watching import watch
from ocued_kit.experiment.folder import Run
from ocued_kit.models.policy import Policy
from ocued_kit.storage.files import write_atomically
from ocued_kit.widgets import base
from ocued_kit.widgets.base import Checked, Reply, Widget, named_file, save, script
from ocued_kit.widgets.replay import replay_reply

EDITS = 5
OVERTAKEN = "Another level opened while you painted. Undo brings yours back."


class DrawnLevel(traitlets.Any):
    """The trait `level`. Reading it while half drawn raises, so that no older level is used."""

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
        trained_in = who.card.env.name if isinstance(who, Policy) else None
        self._kind = _kind_of(level, trained_in if trained_in in _kinds() else "kitchen")
        self._env = ENVIRONMENTS[self._kind]().for_evaluation()
        self._palette = self._env.palette()
        self._seeds = count()
        self._revision = 0  # How often Python has replaced the drawing.
        self._overtaken: int | None = None  # The revision on which a stroke last came too late.
        self._menu = base.PartnerMenu(SELF, *base.PARTNERS)
        self.episode: Episode | None = None
        self._setup = self._page_setup()
        self.policy, self.partner = policy or self._env.usual_policy, partner
        self.level = self._palette.example if level is None else level

    @traitlets.validate("policy")
    def _resolved_policy(self, proposal: Any) -> Resolved | None:
        who = None if proposal.value is None else resolve(proposal.value, BASELINES, "policy")
        if who is not None:
            partners.player_for(self._env, who)  # Refuses one for another environment.
        self._show_players(canTry=who is not None, policyName=_name_of(proposal.value))
        return who

    @traitlets.validate("partner")
    def _resolved_partner(self, proposal: Any) -> Resolved:
        who = resolve(proposal.value, (SELF, *BASELINES), "partner")
        partners.partner_for(self._env, who)  # Likewise, and any partner in a maze.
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
            draft = draft_of(source, self._kind)
        except KitError:
            if (other := _kind_of(source, self._kind)) == self._kind:
                raise
            raise KitError(
                f"That is a {other}, and this editor draws {self._kind}s. "
                f'Open it in a new one: LevelEditor("{other}").'
            ) from None
        self._revision += 1
        self._judge(draft)

    def _judge(self, draft: list[str]) -> None:
        drawing, used = {"draft": draft, "revision": self._revision}, set("".join(draft))
        missing = [t.name for t in self._palette.tools if t.needed and used.isdisjoint(t.letters)]
        try:
            if missing:
                raise KitError(f"Still missing: {', '.join(missing).lower()}.")
            level = self._env.read_level("\n".join([*draft, "\n"]))
        except KitError as error:
            self._verdict = drawing | {"state": "unfinished", "text": str(error), "reach": []}
            return
        solvable, text, reach = self._palette.judge(level)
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
        generate, sets = self._palette.generators.get(name), self._env.level_sets().values()
        self.level = generate(self._key()) if generate else ChainMap(*map(dict, sets))[name]

    def _do_paste(self, text: str) -> None:
        self._open(f"{text}\n\n")  # A single line would be taken for a name or a file.

    def _do_edit(self) -> None:
        # As text, so that the size stays even if the last rows are now all counters.
        self.level = self._env.mutate(self._key(), self.level, EDITS).to_text()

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
        if self._env.agents > 1:
            who += f" beside {'itself' if self.partner == SELF else self._players['partnerName']}"
        text = f"{who} {self._palette.outcome(self.episode.rewards)}"
        trails = [_trail(walk) for walk in np.reshape(walks, (len(walks), -1, 2)).swapaxes(0, 1)]
        self._trial = {"draft": self._verdict["draft"], "text": text, "trails": trails}

    def _do_replay(self) -> Reply:
        if self.episode is None or self._trial.get("draft") != self._verdict["draft"]:
            raise KitError("Let the policy play this drawing first.")
        return replay_reply(self._trial["text"], self.episode)

    def _key(self) -> jax.Array:
        return jax.random.key(next(self._seeds))

    def _page_setup(self) -> dict[str, Any]:
        sheet, palette = base.Sheet(self._env), self._palette
        tools = [t._replace(sprites=[*map(sheet.number, t.sprites)]) for t in palette.tools]
        sets = {name: list(levels) for name, levels in [*self._env.level_sets().items()][::-1]}
        return {
            "kind": type(self._env).__name__,
            "otherKind": next(kind for kind in _kinds() if kind != self._kind),
            "palette": [tool._asdict() for tool in tools],
            "unusedWall": sheet.number(palette.unused_wall),
            "pictures": sheet.pictures(),
            "starts": {"new": list(palette.generators), **sets},
            "maxSide": palette.max_side,
            "maxText": MAX_TEXT,
        }


def _name_of(given: Who | None) -> str:
    """What the page calls a player. A `Policy` has no name of its own."""
    if isinstance(given, Run):
        return f"the {given.config.curriculum} run"
    return partners.label(given) if isinstance(given, str | Path) or callable(given) else base.YOURS


def _kinds() -> list[str]:
    """The names of the environments that have a palette of their own."""
    return [name for name in ENVIRONMENTS if "palette" in vars(ENVIRONMENTS[name])]


def draft_of(source: Any, kind: str) -> list[str]:
    """The rows of a level, name, file or text. A file or a text is taken as it was drawn."""
    env = ENVIRONMENTS[kind]()
    if isinstance(source, str | Path):
        with suppress(OSError):  # A name that is too long for a file is refused below.
            if "\n" in str(source) or as_path("level", source).is_file():
                return find(source, [], env.palette().draft)
    if isinstance(source, str) and source.lower() == kind:
        return draft_of(env.palette().example, kind)
    return env.palette().draft(one_level(env, source))


def _kind_of(source: Any, otherwise: str) -> str:
    """The kind of level that `source` opens as or, if its text has a mistake, looks like."""
    for kind in dict.fromkeys([otherwise, *_kinds()]):
        with suppress(KitError):
            draft_of(source, kind)
            return kind
    with suppress(KitError):
        return find(source, [], lambda text: likely_kind(text, otherwise))
    return otherwise


def _trail(walk: np.ndarray) -> list[list[int]]:
    """Each pair of cells that an agent walked between, and how often."""
    moves = Counter(tuple(sorted(map(tuple, pair))) for pair in pairwise(walk.tolist()))
    return [[*first, *second, times] for (first, second), times in moves.items()]
