"""Voilà, set to serve one page on loopback. It starts a kernel for each tab that opens it."""

import asyncio
import logging
import signal
import socket
import webbrowser
from pathlib import Path
from threading import Thread
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from tornado.httpserver import HTTPServer
from tornado.web import RequestHandler
from traitlets import List
from traitlets.config import Config
from voila.app import Voila

from ocued_kit.storage.files import write_json

CELL = "from ocued_kit.study.page import page\npage()"
# Voilà's template would fetch icons from another site, which would learn of each participant.
CONTENT = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'"
IDLE_SECONDS = 60  # Then a kernel is stopped whose tab went without a word, as in a crash.


class ThisPython(KernelSpecManager):
    """Knows of no installed kernel, because one of those may belong to another environment."""

    kernel_dirs: List[str] = List([])

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        spec = super().get_kernel_spec(kernel_name)
        spec.interrupt_mode = "message"  # A signal makes one that is starting print a traceback.
        return spec


class Server(Voila):
    """Voilà passes only widgets' messages to a kernel, so a page can run no code."""

    def listen(self) -> None:
        """`serve` does that, on a socket that is open already."""


def serve(home: Path, listener: socket.socket) -> None:
    """Serve the page that was left in `home`, and open it in a browser. A signal ends it."""
    asyncio.run(_serve(home, listener))


async def _serve(home: Path, listener: socket.socket) -> None:
    logging.getLogger("tornado").setLevel(logging.ERROR)  # It warns of each tab that was left open.
    voila = Server(config=_settings(home))
    voila.initialize([])
    voila.start()
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for kind in (signal.SIGINT, signal.SIGTERM):
        signal.signal(kind, lambda *_: loop.call_soon_threadsafe(stop.set))
    http = HTTPServer(voila.app)
    listener.setblocking(False)
    http.add_socket(listener)
    address = "http://{}:{}/".format(*listener.getsockname())
    print(f"The page is at {address} until you press Ctrl+C.", flush=True)
    Thread(target=webbrowser.open, args=[address], daemon=True).start()
    await stop.wait()
    http.stop()
    await voila.kernel_manager.shutdown_all(now=True)


def _settings(home: Path) -> Config:
    config = Config()
    config.Voila.notebook_path = str(_notebook(home))
    config.Voila.connection_dir_root = str(home)
    config.Voila.config_file_paths = []  # Or a voila.py in the working folder would be run.
    config.Voila.log_level = "ERROR"
    config.Voila.tornado_settings = {
        "allow_remote_access": False,  # Refuses a site that points its own name at this machine.
        "headers": {"Content-Security-Policy": CONTENT},
    }
    config.VoilaConfiguration.file_allowlist = []
    config.VoilaConfiguration.allow_template_override = "NO"
    config.VoilaConfiguration.allow_theme_override = "NO"
    config.VoilaConfiguration.kernel_spec_manager_class = ThisPython
    config.VoilaConfiguration.prelaunch_hook = _set_cookie
    config.MappingKernelManager.transport_encryption = "auto"
    config.MappingKernelManager.cull_idle_timeout = IDLE_SECONDS
    config.MappingKernelManager.cull_interval = IDLE_SECONDS // 4
    return config


def _set_cookie(request: RequestHandler, **_: Any) -> None:
    """A tab that closes asks Voilà to stop its kernel, and without this cookie it is refused."""
    request.xsrf_token  # noqa: B018  Reading it sets the cookie.


def _notebook(home: Path) -> Path:
    cell: dict[str, Any] = {
        "cell_type": "code",
        "source": CELL,
        "outputs": [],
        "execution_count": None,
    }
    kernel = {"name": "python3", "display_name": "Python", "language": "python"}
    book = {"cells": [cell | {"metadata": {}}], "metadata": {"kernelspec": kernel}}
    write_json(home / "Kitchen.ipynb", book | {"nbformat": 4, "nbformat_minor": 4})
    return home / "Kitchen.ipynb"
