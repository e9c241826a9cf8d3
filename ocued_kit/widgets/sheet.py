"""Scenes as JSON. The page draws them with the very sprites of the still pictures."""

import base64
import io
from functools import cache
from typing import Any

from PIL import Image

from ocued_kit.envs.artwork import Sprite, drawn
from ocued_kit.envs.contract import Environment

PIXELS = 96


class Sheet:
    """Numbers the sprites as it meets them, so that each picture is sent once."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._numbers: dict[Sprite, int] = {}

    def number(self, sprite: Sprite) -> int:
        """Its place in `pictures`."""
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
