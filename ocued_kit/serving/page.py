"""What a tab shows. The command writes files of data, never code, and each kernel reads them."""

import re
from pathlib import Path

from tqdm import tqdm

from ocued_kit.arguments import as_path
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.evaluation.levels import named_levels
from ocued_kit.evaluation.partners import BASELINES, resolve
from ocued_kit.models.policy import Policy, locate
from ocued_kit.serving.session import Session, new_game
from ocued_kit.storage.files import read_json, write_json
from ocued_kit.study.design import EXAMPLE, UserStudy, read_study
from ocued_kit.study.folder import STUDY_FILE, opened, participants
from ocued_kit.study.results import checked_study
from ocued_kit.widgets.base import Reply, Widget
from ocued_kit.widgets.play import ENV, Play

PAGE_FILE, GAMES = "page.json", Path("my-games")


class ServedPlay(Play):
    """`Play` for a visitor, who can save games into one folder only."""

    def __init__(self, levels: dict[str, str], partner: str, games: str) -> None:
        super().__init__({name: ENV.read_level(x) for name, x in levels.items()}, partner)
        self._games = Path(games)

    def _do_save(self, name: str, replace: bool) -> Reply:
        stem = name.strip().removesuffix(".safetensors")
        if not re.fullmatch(r"\w[\w -]{0,49}", stem):
            raise KitError(
                f"Games are saved in the folder {self._games.name}. Give a name of up to 50 "
                "letters, digits, spaces, - and _, such as my_game.safetensors."
            )
        return super()._do_save(str(self._games / f"{stem}.safetensors"), replace)


def prepare_game(home: Path, level: str | None, partner: str | None) -> Path:
    """Make `page(home)` show a game, and return the folder into which it saves."""
    partner, levels = partner or ENV.usual_policy, named_levels(ENV, level or "test")
    levels |= {name: x for name, x in named_levels(ENV, "test").items() if name not in levels}
    Play(levels, partner)  # It refuses a wrong partner, and compiles the game for the visitors.
    if partner.lower() not in (*BASELINES, PERSON) and not locate(partner).is_absolute():
        partner = str(Path(partner).absolute())  # A kernel has another working folder.
    texts = {name: level.to_text() for name, level in levels.items()}
    games = str(GAMES.absolute())
    write_json(home / PAGE_FILE, {"levels": texts, "partner": partner, "games": games})
    print(f"Games that you save go into {GAMES}.")
    return GAMES


def prepare_study(home: Path, source: str) -> Path:
    """Make `page(home)` show the study in the file `source`, and return its folder of results."""
    path = as_path("--study", source)
    is_example = source.lower() == EXAMPLE.stem and not path.is_file()
    folder = path.parent / f"{path.stem}-results"
    has_begun = bool(participants(folder))
    stored = checked_study(folder) if has_begun or (folder / STUDY_FILE).exists() else None
    study, partners = read_study(EXAMPLE if is_example else path, stored if has_begun else None)
    for round in tqdm(study.rounds(arrival=1), "Checking the rounds", leave=False, disable=None):
        with about(f"{path}: {round.partner} in {round.kitchen}"):
            new_game(study, partners, round, arrival=1).compiled.result()  # Before anyone comes.
    with opened(folder, study):
        for number, (name, who) in enumerate(partners.items()):
            if isinstance(who, Policy):  # The page gets a copy, so a later edit reaches nobody.
                who.save(copy := home / f"partner-{number}.safetensors")
                partners[name] = str(copy)
    given = {"study": study.model_dump(), "partners": partners, "folder": str(folder.absolute())}
    write_json(home / PAGE_FILE, given)
    print(f"The results go into {folder}.")
    return folder


def page(home: Path = Path()) -> Widget:
    """The widget for the game or the study that was prepared in `home`, where a kernel starts."""
    given = read_json(home / PAGE_FILE)
    if "study" not in given:
        return ServedPlay(**given)
    partners = {name: resolve(who, BASELINES, "partner") for name, who in given["partners"].items()}
    return Session(UserStudy.checked(given["study"]), partners, Path(given["folder"]))
