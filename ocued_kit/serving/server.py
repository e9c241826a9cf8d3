"""Voilà, set to serve one page on loopback. It starts a kernel for each tab that opens it."""

import asyncio
import hmac
import logging
import secrets
import signal
import socket
import traceback
import webbrowser
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_core.paths import jupyter_runtime_dir, secure_write
from jupyter_server import DEFAULT_STATIC_FILES_PATH
from jupyter_server.base.handlers import JupyterHandler
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook
from tornado.httpserver import HTTPServer
from tornado.web import HTTPError
from traitlets import List
from traitlets.config import Config
from voila.app import Voila

NOTEBOOK = "Kitchen.ipynb"  # Its name is the title of the page.
CELL = "from ocued_kit.serving.page import page\npage()"
KERNEL = {"name": "python3", "display_name": "Python", "language": "python"}
# Voilà's template would fetch icons from another site, which would learn of each participant.
CONTENT = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'"
IDLE_SECONDS = 60  # A kernel stops this long after its tab was lost, as in a crash.


class ThisPython(KernelSpecManager):
    """Starts kernels in this Python. An installed kernel may belong to another environment."""

    kernel_dirs: List[str] = List([])

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        spec = super().get_kernel_spec(kernel_name)
        spec.interrupt_mode = "message"  # A signal makes one that is starting print a traceback.
        return spec


class Server(Voila):
    """Voilà passes only widgets' messages to a kernel, so a page can run no code."""

    def listen(self) -> None:
        """Do nothing, because `serve` listens on a socket that is open already."""


def serve(home: Path, listener: socket.socket, results: Path, tabs: int) -> None:
    """Serve the page that was prepared in `home` and open it in a browser, until a signal comes."""
    notebook = new_notebook(cells=[new_code_cell(CELL)], metadata={"kernelspec": KERNEL})
    nbformat.write(notebook, home / NOTEBOOK)
    asyncio.run(_serve(_settings(home, _token(results), tabs), listener))


async def _serve(settings: Config, listener: socket.socket) -> None:
    logging.getLogger("tornado").setLevel(logging.ERROR)  # It warns of each tab that was left open.
    for name in ("tornado.application", "asyncio"):
        logging.getLogger(name).addFilter(_shorten)
    voila = Server(config=settings)
    voila.initialize([])
    voila.start()
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for kind in (signal.SIGINT, signal.SIGTERM):
        signal.signal(kind, lambda *_: loop.call_soon_threadsafe(stop.set))
    http = HTTPServer(voila.app)
    listener.setblocking(False)
    http.add_socket(listener)
    address = "http://{}:{}/?token={}".format(*listener.getsockname(), voila.token)
    print(f"The page is at {address} until you press Ctrl+C.", flush=True)
    Thread(target=webbrowser.open, args=[address], daemon=True).start()
    await stop.wait()
    http.stop()
    await voila.kernel_manager.shutdown_all(now=True)


def _shorten(record: logging.LogRecord) -> bool:
    """Log one line in place of Voilà's traceback when a tab is closed or reloaded as it loads."""
    _, error, trace = record.exc_info or (None, None, None)
    files = {Path(frame.filename).stem for frame in traceback.extract_tb(trace)}
    is_ours = isinstance(error, CellExecutionError) and "KeyboardInterrupt" not in str(error)
    if "execution_request_handler" in files and not is_ours:
        record.msg, record.args = "A tab's process ended before its page had loaded.", ()
        record.exc_info = None
    return True


def _token(results: Path) -> str:
    """The secret in the link. It outlasts the server, so that an open page can be reloaded.

    It is made from a key in Jupyter's own folder, because a folder of results gets shared.
    """
    key = Path(jupyter_runtime_dir(), "ocued_play_key")
    if not key.is_file():
        key.parent.mkdir(parents=True, exist_ok=True)
        with secure_write(str(key)) as file:
            file.write(secrets.token_hex())
    return hmac.new(key.read_bytes(), bytes(results.resolve()), "sha256").hexdigest()[:32]


def _settings(home: Path, token: str, tabs: int) -> Config:
    config = Config()
    config.Voila.token = token
    # The token leaves a cookie, which a request from another site's page must not carry.
    config.IdentityProvider.cookie_options = {"samesite": "Strict"}
    config.Voila.notebook_path = str(home / NOTEBOOK)
    config.Voila.connection_dir_root = str(home)
    config.Voila.config_file_paths = []  # Or a voila.py in the working folder would be run.
    config.Voila.log_level = "ERROR"
    config.Voila.tornado_settings = {
        "allow_remote_access": False,  # Refuses a site that points its own name at this machine.
        "headers": {"Content-Security-Policy": CONTENT},
        # Jupyter's error page needs this. An old tab gets that page when the server has restarted.
        "static_path": DEFAULT_STATIC_FILES_PATH,
    }
    config.VoilaConfiguration.file_allowlist = []
    config.VoilaConfiguration.allow_template_override = "NO"
    config.VoilaConfiguration.allow_theme_override = "NO"
    config.VoilaConfiguration.kernel_spec_manager_class = ThisPython
    config.VoilaConfiguration.prelaunch_hook = partial(_admit, tabs)
    # With this, the page shows the widget only once its model has arrived. Otherwise ipywidgets
    # looks for the model for two seconds, and says "model not found" if it comes just as they end.
    config.VoilaConfiguration.progressive_rendering = True
    config.MappingKernelManager.transport_encryption = "auto"
    config.MappingKernelManager.cull_idle_timeout = IDLE_SECONDS
    config.MappingKernelManager.cull_interval = IDLE_SECONDS // 4
    return config


def _admit(tabs: int, request: JupyterHandler, **_: Any) -> None:
    """Let a tab have a kernel, unless `tabs` others have one. Voilà has no limit of its own."""
    manager = request.kernel_manager
    if len({*manager.list_kernel_ids(), *manager._pending_kernels}) >= tabs:
        advice = "Close one and reload, or ask the host to raise --tabs"
        raise HTTPError(429, reason=f"Too many tabs are open: the limit is {tabs}. {advice}.")
    # A tab that closes asks Voilà to stop its kernel, and needs a cookie for that.
    request.xsrf_token  # noqa: B018  Reading this attribute sets the cookie.
