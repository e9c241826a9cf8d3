"""What the widgets share: their scripts and sprites, and answering the requests of the page."""

import base64
import io
import re
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from PIL import Image

from ocued_kit.arguments import as_path
from ocued_kit.envs.artwork import Sprite, drawn
from ocued_kit.envs.contract import Environment
from ocued_kit.errors import KitError
from ocued_kit.evaluation.partners import BASELINES, Who

STATIC = Path(__file__).with_name("static")
IMPORT = re.compile(r'^import .* from "\./(.+)";$', re.MULTILINE)
# The policies that the drop-downs offer.
PARTNERS = ("chef-detour", "chef", "challenge", "challenge-partners", "human-proxy", *BASELINES)
PIXELS = 96  # The side of a sprite.
YOURS = "your policy"
# Endings by which people, and the programs that open files for them, know what is inside.
KNOWN_SUFFIXES = {".csv", ".tsv", ".xlsx", ".txt", ".md", ".json", ".layout", ".py", ".ipynb"}
KNOWN_SUFFIXES |= {".html", ".gif", ".png", ".jpg", ".svg", ".pdf", ".mp4", ".safetensors"}

Reply = dict[str, Any]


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
    """A request `{"do": NAME, "id": ID, ...}` from the page calls `_do_NAME(...)`.

    What that returns, or the mistake that it raises, is the reply. The page shows its `notice`.

    The page only sends requests, and Python only sets traits, so each way there is one queue.
    Were the page to set a trait, a busy kernel would get that later than a request sent after it.
    """

    _css = (STATIC / "widgets.css").read_text(encoding="utf-8")

    _reply = traitlets.Dict().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(self._answer)

    def _answer(self, _: Any, request: dict[str, Any], buffers: Any) -> None:
        arguments = dict(request)
        action, number = getattr(self, f"_do_{arguments.pop('do')}"), arguments.pop("id")
        reply = _failure("Python was interrupted.")
        try:
            reply = action(**arguments) or {}
        except (KitError, OSError) as error:
            reply = _failure(str(error))
        except Exception as error:  # A notebook may show no traceback for a widget's request.
            reply = _failure(f"Python raised {error!r} {_place_of(error)}")
            raise
        finally:
            self._reply = reply | {"id": number}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Checked(traitlets.Any):
    """A trait whose validator sees every value. A plain `Any` lets None pass unseen."""

    allow_none = False


class PartnerMenu:
    """The entries of a drop-down: some names, and the last partner that Python gave otherwise."""

    def __init__(self, *names: str) -> None:
        self.entries: dict[str, Who] = {name: name for name in names}
        self.chosen = names[0]

    def choose(self, partner: Who) -> None:
        """Select `partner`, and list it if it is new."""
        is_listed = isinstance(partner, str) and partner.lower() in self.entries
        self.chosen = str(partner).lower() if is_listed else YOURS
        self.entries[self.chosen] = partner

    def shown(self) -> dict[str, Any]:
        """As the page needs it."""
        return {"partner": self.chosen, "partners": list(self.entries)}


class Sheet:
    """Turns scenes into JSON. It numbers the sprites as it meets them, so each is sent once."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._numbers: dict[Sprite, int] = {}

    def number(self, sprite: Sprite) -> int:
        """The place of `sprite` in `pictures`."""
        return self._numbers.setdefault(sprite, len(self._numbers))

    def scene(self, level_or_state: Any) -> dict[str, Any]:
        """What the page's `Board` draws."""
        tiles, agents = self._env.scene(level_or_state)
        return {
            "tiles": [[self.number(sprite) for sprite in row] for row in tiles],
            "agents": [[self.number(sprite), row, column] for sprite, row, column in agents],
        }

    def pictures(self) -> list[str]:
        """A data URL for each sprite so far."""
        return [_url(sprite) for sprite in self._numbers]


@cache
def _url(sprite: Sprite) -> str:
    file = io.BytesIO()
    drawn(sprite, PIXELS).quantize(255, Image.Quantize.FASTOCTREE).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def save(path: Path, replace: bool, write: Callable[[Path], None]) -> Reply:
    """Write a file. If it exists, the page must ask its user first, and then say `replace`."""
    if path.is_file() and not replace:
        return {"exists": str(path)}
    write(path)
    return {"notice": f"Saved {path}."}


def _failure(cause: str) -> Reply:
    return {"notice": cause, "failed": True}


def _place_of(error: Exception) -> str:
    """The first line outside the kit that led to it, which is the user's if their function ran."""
    frames, kit = traceback.extract_tb(error.__traceback__), STATIC.parents[1]
    frame = next((f for f in frames if not Path(f.filename).is_relative_to(kit)), frames[-1])
    return f"in {frame.name}, line {frame.lineno}: {frame.line}"


def named_file(name: str, what: str = "", suffix: str = "") -> Path:
    """The path that was typed into a widget. To save `what`, it must promise no other format."""
    if not name.strip():
        raise KitError("Type a file name first.")
    path = as_path("name", name.strip())
    if what and path.suffix.lower() in KNOWN_SUFFIXES - {suffix}:
        advice = f"Name it {path.with_suffix(suffix)}."
        raise KitError(f"{what} is saved as a {suffix} file, not as {path.suffix}. {advice}")
    return path
