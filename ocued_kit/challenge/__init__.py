"""Players that read the kitchen's grid view: the preset `challenge`, and the rule followers."""

from ocued_kit.challenge.planner import Planner

__all__ = ["Planner"]
