"""The command `ocued play`. It checks everything first, so that a page cannot open on a mistake."""

import os
import socket
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import jax
from tqdm import tqdm
from typer import Option

from ocued_kit.arguments import as_path, whole
from ocued_kit.envs import kitchen
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.evaluation.levels import named_levels
from ocued_kit.evaluation.partners import BASELINES
from ocued_kit.models.policy import locate
from ocued_kit.study.design import EXAMPLE, read_study
from ocued_kit.study.folder import PREFIX, opened
from ocued_kit.study.soundness import checked_study

GAMES = "my-games"
PARTNERS = "A shipped policy, a run, a policy file, scripted, random, stay or person."


def play(
    level: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help="The kitchen that is shown first.")
    ] = None,
    partner: Annotated[str | None, Option(metavar="WHO", help=PARTNERS)] = None,
    study: Annotated[
        str | None, Option(metavar="FILE", help="Run the study in a TOML file, or example.")
    ] = None,
    port: Annotated[int, Option(metavar="N", help="With 0, any that is free.")] = 8866,
    tabs: Annotated[int, Option(metavar="N", help="How many tabs may be open at once.")] = 8,
) -> None:
    """Cook in a browser, or run a study there. Only the printed link opens the page."""
    if study is not None and (level, partner) != (None, None):
        raise KitError("A study's file names its kitchens and partners. Give --study alone.")
    whole("--tabs", tabs, 1)
    if not (find_spec("voila") and find_spec("ipykernel")):
        raise KitError("The page needs the kit's extra `play`: pip install voila ipykernel")
    with _listen(port) as listener, TemporaryDirectory(prefix="ocued-play-") as home:
        if study is None:
            partner = partner or kitchen.Kitchen.usual_policy
            folder = _prepare_game(Path(home), level or "cramped_room", partner)
        else:
            folder = _prepare_study(Path(home), study)
        from ocued_kit.study.server import serve

        # Kernels find their programs compiled, and none of them takes a GPU's memory.
        for name in ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"):
            os.environ[name.upper()] = str(jax.config.values[name])
        os.environ["JAX_PLATFORMS"] = "cpu"
        serve(Path(home), listener, folder, tabs)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", whole("--port", port, 0, 65535)))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise KitError(f"Port {port} cannot be used: {cause}. Give another with --port.") from None


def _prepare_game(home: Path, level: str, partner: str) -> Path:
    """Leave a game in `home` for the page, and return the folder into which it saves."""
    from ocued_kit.study.page import leave_game
    from ocued_kit.widgets.play import Play

    levels = named_levels(kitchen.Kitchen(), level)
    levels |= {name: other for name, other in kitchen.test_levels().items() if name not in levels}
    Play(levels, partner)  # It refuses a wrong partner, and compiles the game for the visitors.
    if partner.lower() not in (*BASELINES, PERSON) and not locate(partner).is_absolute():
        partner = str(Path(partner).absolute())  # A kernel has another working folder.
    leave_game(home, levels, partner, Path(GAMES).absolute())
    print(f"Games that you save go into {GAMES}.")
    return Path(GAMES)


def _prepare_study(home: Path, source: str) -> Path:
    """Leave a study in `home` for the page, and return the folder of its results."""
    from ocued_kit.study.page import leave_study
    from ocued_kit.study.session import new_game

    path = as_path("--study", source)
    is_example = source.lower() == EXAMPLE.stem and not path.is_file()
    folder = path.parent / f"{path.stem}-results"
    begun = checked_study(folder) if any(folder.glob(f"{PREFIX}*")) else None
    study, partners = read_study(EXAMPLE if is_example else path, begun)
    rounds = study.rounds(arrival=1)
    for round in tqdm(rounds, "Checking the rounds", leave=False, disable=None):
        with about(f"{path}: {round.partner} in {round.kitchen}"):
            new_game(study, partners, round, arrival=1)  # So participants find it compiled.
    with opened(folder, study):
        leave_study(home, study, partners, folder.absolute())
    print(f"The results go into {folder}.")
    return folder
