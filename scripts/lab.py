"""A real JupyterLab on loopback, open in Chromium. The widgets' tests and benchmark drive it."""

import ast
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, sync_playwright

BROWSERS = (os.environ.get("OCUED_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, (shutil.which(name) for name in BROWSERS if name)), None)
PATIENCE = 120  # Seconds. The first use of a widget compiles.
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false"},
}


class Lab:
    """One notebook, whose working folder is `folder`."""

    def __init__(self, page: Page, folder: Path) -> None:
        self.page, self.folder = page, folder
        self.errors: list[str] = []  # Uncaught in the page.
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def show(self, code: str, widgets: int = 1) -> Locator:
        """Run `code` as the first cell, and wait for its widgets."""
        self.page.evaluate(
            f"""async (code) => {{
                const book = {NOTEBOOK}.content;
                book.activeCellIndex = 0;
                book.activeCell.model.sharedModel.setSource(code);
                await window.jupyterapp.commands.execute("notebook:run-cell");
            }}""",
            code,
        )
        failure = self.page.locator(".jp-OutputArea [data-mime-type$='stderr']")
        assert not failure.count(), failure.all_inner_texts()
        found = self.page.locator(".ok-widget")
        until(lambda: found.count() == widgets)
        return found

    def python(self, expression: str) -> Any:
        """The value of `expression` in the notebook's kernel. It must print as a literal."""
        answer = self.page.evaluate(
            f"""async (value) => {{
                const {{ kernel }} = {NOTEBOOK}.sessionContext.session;
                const asked = kernel.requestExecute({{ code: "", user_expressions: {{ value }} }});
                return (await asked.done).content.user_expressions.value;
            }}""",
            expression,
        )
        assert answer["status"] == "ok", answer["evalue"]
        return ast.literal_eval(answer["data"]["text/plain"])

    def cells(self) -> list[list[str]]:
        """The type and source of each cell."""
        listed = f"[...{NOTEBOOK}.model.cells].map((c) => [c.type, c.sharedModel.getSource()])"
        return self.page.evaluate(listed)

    def command(self, name: str, **arguments: Any) -> None:
        """Run one of JupyterLab's commands."""
        call = "async (call) => { await window.jupyterapp.commands.execute(...call) }"
        self.page.evaluate(call, [name, arguments])


def until(check: Callable[[], Any]) -> Any:
    """Wait for `check` to give something true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return found


@contextmanager
def open_lab(home: Path) -> Iterator[Lab]:
    """Everything that Jupyter writes goes into the empty folder `home`."""
    folder, token = home / "work", secrets.token_hex()
    folder.mkdir()
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    book = {"cells": [], "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}
    (folder / "widgets.ipynb").write_text(json.dumps(book))
    for name, values in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    places = {f"JUPYTER_{name.upper()}_DIR": str(home / name) for name in ("config", "runtime")}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--port=0"]
    command += ["--ip=127.0.0.1", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    environment = os.environ | places | {"JUPYTER_TOKEN": token}
    with (
        (home / "server.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as server,
        sync_playwright() as playwright,
    ):
        try:
            (record,) = until(lambda: list((home / "runtime").glob("jpserver-*.json")))
            port = json.loads(until(record.read_text))["port"]
            browser = playwright.chromium.launch(executable_path=CHROMIUM)
            page = browser.new_page(viewport={"width": 1200, "height": 1400})
            page.set_default_timeout(1000 * PATIENCE)
            page.goto(f"http://127.0.0.1:{port}/doc/tree/widgets.ipynb?token={token}")
            status = f"{NOTEBOOK}?.sessionContext?.session?.kernel?.status"
            page.wait_for_function(f"() => {status} === 'idle'")
            page.evaluate("window.jupyterapp.shell.collapseLeft()")
            yield Lab(page, folder)
        finally:
            server.terminate()
