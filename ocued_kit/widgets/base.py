"""What the widgets share: their scripts, and answering the requests of the page."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget

from ocued_kit.errors import KitError

STATIC = Path(__file__).with_name("static")
IMPORT = re.compile(r'^import .* from "\./(.+)";$', re.MULTILINE)


def script(name: str) -> str:
    """A module after those that it imports, because a widget is sent to the page as one text."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        source = (STATIC / name).read_text(encoding="utf-8")
        for other in IMPORT.findall(source):
            add(other)
        sources.setdefault(name, IMPORT.sub("", source))

    add(name)
    return "\n".join(sources.values())


class Widget(anywidget.AnyWidget):
    """A request `{"do": NAME, ...}` from the page calls `_do_NAME(...)`.

    What that returns, or the mistake that it raises, is shown in the widget.
    """

    _css = (STATIC / "widgets.css").read_text(encoding="utf-8")

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self._to_replace: Path | None = None
        self.on_msg(self._answer)

    def _answer(self, _: Any, request: dict[str, Any], buffers: Any) -> None:
        arguments = dict(request)
        action = getattr(self, f"_do_{arguments.pop('do')}")
        notice, failed = "Python raised an error. The notebook's log has the details.", True
        try:
            notice, failed = action(**arguments), False
        except (KitError, OSError) as error:
            notice = str(error)
        finally:
            self.send({"notice": notice or "", "failed": failed})

    def _save(self, name: str, write: Callable[[Path], None]) -> str:
        """A file that exists is replaced only when asked for twice running."""
        path, confirmed, self._to_replace = named_file(name), self._to_replace, None
        if path.is_file() and path != confirmed:
            self._to_replace = path
            raise KitError(f"{path} exists. Press Save again to replace it.")
        write(path)
        return f"Saved {path}."

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def named_file(name: str) -> Path:
    """The path that was typed into a widget."""
    if not name.strip():
        raise KitError("Type a file name first.")
    try:
        return Path(name.strip()).expanduser()
    except RuntimeError:
        raise KitError("A leading ~ stands for a home folder, as in ~/kitchen.txt.") from None
