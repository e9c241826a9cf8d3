"""Cook beside a policy, the script or a friend. The page keeps the clock; Python has the rules."""

from itertools import count
from typing import Any

import traitlets

from ocued_kit.arguments import whole
from ocued_kit.envs.contract import ENVIRONMENTS
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import PERSON, Episode
from ocued_kit.evaluation.levels import named_levels
from ocued_kit.evaluation.partners import BASELINES, Who, player_for, resolve
from ocued_kit.models.policy import Policy
from ocued_kit.widgets import base
from ocued_kit.widgets.base import (
    Checked,
    Reply,
    Sheet,
    Widget,
    named_file,
    save,
    script,
)
from ocued_kit.widgets.game import LiveGame
from ocued_kit.widgets.replay import replay_reply

ENV: Any = ENVIRONMENTS["kitchen"]()


class Play(Widget):
    """Play a kitchen by keyboard or buttons.

    Args:
        level: A kitchen, or its name, file or text. A list, a dict or a set's name gives a
            drop-down of several kitchens. The attribute is then the one that is being played.
        partner: A policy or run, `scripted`, `random`, `stay`, or `person` for a friend.
        seat: Yours: 0 for chef 1, or 1 for chef 2.
        real_time: If False, the kitchen waits for each of your moves.

    All four can be set later, and the first three then start a new game. `episode` is the latest
    game in which a step was taken, for `Replay` or to `save`.
    """

    _esm = script("play.js")

    level = Checked()
    partner = Checked()
    seat = Checked()
    real_time = Checked(True).tag(sync=True)
    _pictures = traitlets.List(traitlets.Unicode()).tag(sync=True)
    _frame = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        level: Any = "cramped_room",
        partner: Who = ENV.usual_policy,
        seat: int = 0,
        real_time: bool = True,
    ) -> None:
        super().__init__()
        self._sheet = whole_sheet()
        self._pictures = self._sheet.pictures()
        self._menu = base.PartnerMenu(*base.PARTNERS, PERSON)
        self._kitchens: dict[str, Any] = {}  # The page can choose only among these.
        self._seeds = count()
        self._played: LiveGame | None = None
        self.real_time, self.level, self.partner, self.seat = real_time, level, partner, seat

    @property
    def episode(self) -> Episode:
        """The latest game in which a step was taken, finished or not."""
        if self._played is None:
            raise KitError("Nothing has been played yet.")
        return self._played.episode()

    @traitlets.validate("real_time")
    def _true_or_false(self, proposal: Any) -> bool:
        if proposal.value not in (True, False):
            raise KitError(f"real_time must be True or False, not {proposal.value!r}.")
        return bool(proposal.value)

    @traitlets.validate("level", "partner", "seat")
    def _start_with(self, proposal: Any) -> Any:
        """A value that cannot be played is refused, and the game goes on as it was."""
        name, value = proposal.trait.name, proposal.value
        kitchens = self._kitchens
        if name == "level":
            given = named_levels(ENV, value)
            value = next(iter(given.values()))
            if len(given) > 1 or value not in kitchens.values():
                kitchens = given
        value = whole("seat", value, 0, 1) if name == "seat" else value
        if name == "seat" or self.seat is not None:  # The constructor sets the seat last.
            chosen: Any = {"level": self.level, "partner": self.partner, "seat": self.seat}
            self._start(kitchens, **chosen | {name: value})
        self._kitchens = kitchens
        return value

    def _start(self, kitchens: dict[str, Any], level: Any, partner: Who, seat: int) -> None:
        who = resolve(partner, (*BASELINES, PERSON), "partner")
        if isinstance(who, Policy):
            player_for(ENV, who)  # Refuses one for another environment.
        self._game = LiveGame(level, who, seat, next(self._seeds))
        self._menu.choose(partner)
        name = next(name for name, listed in kitchens.items() if listed == level)
        self._menus = self._menu.shown() | {"kitchen": name, "kitchens": list(kitchens)}
        self._show()

    def _show(self) -> None:
        self._frame = frame_of(self._game, self._sheet) | self._menus

    def _do_step(self, actions: list[int]) -> None:
        if not self._game.done:
            self._game.step(actions)
            self._played = self._game
            self._show()

    def _do_start(self, partner: str, seat: int, level: str = "") -> None:
        if partner != self._menu.chosen:
            self.partner = self._menu.entries[partner]
        if level in self._kitchens and level != self._menus["kitchen"]:
            self.level = self._kitchens[level]
        self.seat = seat

    def _do_pace(self, real_time: bool) -> None:
        self.real_time = real_time

    def _do_save(self, name: str, replace: bool) -> Reply:
        return save(named_file(name, "An episode", ".safetensors"), replace, self.episode.save)

    def _do_replay(self) -> Reply:
        title = "This game" if self._played is self._game else "The game before this one"
        return replay_reply(f"{title}, up to step {len(self.episode.rewards)}", self.episode)


def frame_of(game: LiveGame, sheet: Sheet) -> dict[str, Any]:
    """What the page's `Stage` shows of a game. It says nothing of who plays."""
    state = game.states[-1]
    return {
        "game": int(game.seed),
        "scene": sheet.scene(state),
        "steps": len(game.actions),
        "limit": game.env.time_limit,
        "score": sum(game.rewards),
        "done": game.done,
        "seat": game.seat,
        "holding": state.holding.tolist(),
    }


def whole_sheet() -> Sheet:
    """Every sprite that a game can need, so that none is sent while it is played."""
    sheet = Sheet(ENV)
    for sprite in ENV.palette().in_play:
        sheet.number(sprite)
    return sheet
