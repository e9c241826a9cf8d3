"""The widget that leads one participant through a study. The page never learns who a partner is."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import traitlets

from ocued_kit.arguments import whole
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.evaluation.population import HELD_OUT
from ocued_kit.models.policy import Policy
from ocued_kit.people.cloning import HELD_OUT_PLAYERS
from ocued_kit.study.design import Partners, StudyRound, UserStudy
from ocued_kit.study.folder import Displaced, Participant, join
from ocued_kit.widgets.base import Reply, Widget, script
from ocued_kit.widgets.game import LiveGame
from ocued_kit.widgets.play import ENV, frame_of, whole_sheet

MAX_COMMENT = 20_000  # Characters. A cell of Excel holds 32,767.
SHOWN = {"title", "instructions", "thanks", "pace", "scale", "comment"}


def new_game(study: UserStudy, partners: Partners, round: StudyRound, arrival: int) -> LiveGame:
    """The game of one round. Each round of each participant has a seed of its own."""
    design, seed = study.design, 100 * arrival + round.number
    steps = design.steps if round.number else design.practice.steps
    return LiveGame(study.level(round), partners[round.partner], design.seat, seed, steps)


class Session(Widget):
    """Shows the screens `code` and `instructions`, then `round` and `questions`, and `thanks`.

    A request that is not meant for the present screen, such as a second click, does nothing.
    """

    _esm = script("study.js")

    _pictures = traitlets.List(traitlets.Unicode()).tag(sync=True)
    _texts = traitlets.Dict().tag(sync=True)
    _screen = traitlets.Dict().tag(sync=True)
    _frame = traitlets.Dict().tag(sync=True)

    def __init__(self, study: UserStudy, partners: Partners, folder: Path) -> None:
        self._study, self._partners, self._folder = study, partners, folder
        self._sheet = whole_sheet()
        self._at: tuple[str, int | None] = ("code", None)  # The page could change a trait.
        texts = study.design.model_dump(include=SHOWN) | {"longest": MAX_COMMENT}
        texts["questions"] = list(study.design.questions.values())
        stations = [tool for tool in ENV.palette().tools if tool.needed and not tool.stands]
        texts["legend"] = {x.name.lower(): self._sheet.number(x.sprites[0]) for x in stations}
        super().__init__(_pictures=self._sheet.pictures(), _texts=texts, _screen={"name": "code"})

    def _do_join(self, code: str, returning: bool) -> Reply:
        participant = join(self._folder, self._study, code, returning)
        if participant is None:
            return {"in_use": not returning}
        self._participant: Participant = participant
        if participant.notes(participant.entry.rounds[0]).attempts:
            self._go_on()
        else:
            self._show("instructions")
        return {}

    def _do_begin(self) -> None:
        if self._at[0] == "instructions":
            self._go_on()

    def _do_step(self, actions: list[int], times: Mapping[str, float] = {}) -> None:
        """Play a step. The page measures `times`, because only it knows why the game waited."""
        if self._at[0] != "round":
            return
        try:
            if not self._game.done:
                self._step([whole("An action", action, 0, 5) for action in actions])
                self._times = {kind: times.get(kind) for kind in ("seconds", "paused", "stalled")}
            if self._game.done:  # If saving fails, the page offers to try again.
                self._save_game()
        except Displaced:
            self._show("displaced")
        finally:  # Last, so that a round whose end was shown has been saved.
            self._frame = frame_of(self._game, self._sheet)

    def _do_answer(self, number: int, ratings: list[Any], comment: str) -> None:
        if self._at != ("questions", number):
            return
        design = self._study.design
        names = list(design.questions) if number else []
        if len(ratings) != len(names) or None in ratings:
            raise KitError("Choose an answer to each question.")
        if len(comment) > MAX_COMMENT:
            raise KitError(f"The comment is longer than the limit of {MAX_COMMENT:,} characters.")
        places = [whole("A rating", rating, 1, len(design.scale)) for rating in ratings]
        answers = {name: design.scale[place - 1] for name, place in zip(names, places, strict=True)}
        words = comment.encode(errors="replace").decode()  # A browser can send half a character.
        try:
            self._participant.record(self._round, ratings=answers, comment=words)
            self._go_on()
        except Displaced:
            self._show("displaced")

    def _step(self, actions: list[int]) -> None:
        participant, game = self._participant, self._game
        if not game.actions:
            attempts, now = participant.notes(self._round).attempts, datetime.now(UTC)
            started = now.isoformat(timespec="seconds")
            participant.record(self._round, attempts=attempts + 1, started=started)
        with participant.locked():  # So that a displaced page stops now, and not at the end.
            game.step(actions)

    def _save_game(self) -> None:
        """Save the round's game with its partner's name only, as weights are far larger."""
        players, name = [PERSON, PERSON], self._round.partner
        partner = self._game.players[1 - self._game.seat]
        if isinstance(partner, Policy) and partner.card.held_out:  # Its clones are held out too.
            name = name if name.lower().startswith(HELD_OUT_PLAYERS) else f"{HELD_OUT} {name}"
        players[1 - self._game.seat] = name
        game = replace(self._game.episode(), players=tuple(players))
        notes = self._times | {"score": float(game.rewards.sum()), "ratings": None}
        self._participant.record(self._round, game, **notes)
        self._go_on()

    def _go_on(self) -> None:
        """Show the next screen, which follows from the participant's files."""
        participant = self._participant
        if (due := participant.next_round()) is None:
            self._show("thanks")
            return
        if participant.is_finished(due):
            notes = participant.notes(due)
            self._show("questions", due.number, score=notes.score, started=notes.started)
        else:
            arrival = participant.entry.arrival
            self._game: LiveGame = new_game(self._study, self._partners, due, arrival)
            self._frame = frame_of(self._game, self._sheet)
            self._show("round", due.number)
        self._round: StudyRound = due

    def _show(self, name: str, number: int | None = None, **more: Any) -> None:
        entry, self._at = self._participant.entry, (name, number)
        who = {"code": entry.code, "rounds": entry.rounds[-1].number}
        self._screen = {"name": name, "number": number, **who, **more}
