"""Notebook widgets: draw a level, play in it, replay an episode, and browse a curriculum."""

from ocued_kit.widgets.editor import LevelEditor
from ocued_kit.widgets.explorer import CurriculumExplorer
from ocued_kit.widgets.play import Play
from ocued_kit.widgets.replay import Replay

__all__ = ["CurriculumExplorer", "LevelEditor", "Play", "Replay"]
