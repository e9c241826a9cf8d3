"""The command `ocued play`. It checks its arguments and files before it starts a server."""

import os
import socket
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import jax
from typer import Option

from ocued_kit.arguments import whole
from ocued_kit.errors import KitError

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
    from ocued_kit.serving.page import prepare_game, prepare_study

    with _listen(port) as listener, TemporaryDirectory(prefix="ocued-play-") as home:
        if study is None:
            folder = prepare_game(Path(home), level, partner)
        else:
            folder = prepare_study(Path(home), study)
        from ocued_kit.serving.server import serve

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
