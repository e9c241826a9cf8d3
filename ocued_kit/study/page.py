"""What each tab's kernel shows. The command leaves it files of data, and never any source text."""

import re
from collections.abc import Mapping
from pathlib import Path

from ocued_kit.envs import kitchen
from ocued_kit.errors import KitError
from ocued_kit.models.policy import Policy, read_policy
from ocued_kit.storage.files import read_json, write_json
from ocued_kit.study.design import Study
from ocued_kit.study.session import Session
from ocued_kit.widgets.base import Reply, Widget
from ocued_kit.widgets.play import Play

PAGE_FILE = "page.json"


class ServedPlay(Play):
    """`Play` for somebody who may not choose where the server writes."""

    def __init__(self, levels: Mapping[str, str], partner: str, games: Path) -> None:
        parsed = {name: kitchen.Level.from_text(text) for name, text in levels.items()}
        super().__init__(parsed, partner)
        self._games = games

    def _do_save(self, name: str, replace: bool) -> Reply:
        stem = name.strip().removesuffix(".safetensors")
        if not re.fullmatch(r"\w[\w -]{0,49}", stem):
            raise KitError(
                f"Games are saved in the folder {self._games.name}. Give a name of up to 50 "
                "letters, digits, spaces, - and _, such as my_game.safetensors."
            )
        return super()._do_save(str(self._games / f"{stem}.safetensors"), replace)


def leave_game(home: Path, levels: Mapping[str, kitchen.Level], partner: str, games: Path) -> None:
    """Have `page(home)` show a game in the first of `levels`. A visitor can choose another."""
    texts = {name: level.to_text() for name, level in levels.items()}
    write_json(home / PAGE_FILE, {"levels": texts, "partner": partner, "folder": str(games)})


def leave_study(
    home: Path, study: Study, partners: Mapping[str, str | Policy], folder: Path
) -> None:
    """Have `page(home)` show a study. It gets copies, so a later edit reaches no participant."""
    for name, who in partners.items():
        if isinstance(who, Policy):
            who.save(_copy_of(name, home, study))
    baselines = {name: who for name, who in partners.items() if isinstance(who, str)}
    left = {"study": study.model_dump(), "baselines": baselines, "folder": str(folder)}
    write_json(home / PAGE_FILE, left)


def page(home: Path = Path()) -> Widget:
    """The widget for what was left in `home`, which is where a kernel starts."""
    left = read_json(home / PAGE_FILE)
    if "study" not in left:
        return ServedPlay(left["levels"], left["partner"], Path(left["folder"]))
    study = Study.checked(left["study"])
    policies = {name: read_policy(_copy_of(name, home, study)) for name in study.weights}
    return Session(study, left["baselines"] | policies, Path(left["folder"]))


def _copy_of(partner: str, home: Path, study: Study) -> Path:
    return home / f"partner-{list(study.weights).index(partner)}.safetensors"
