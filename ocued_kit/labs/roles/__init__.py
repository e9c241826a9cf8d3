"""Friend or foe: cooking beside a partner whose role is hidden (after IDRL, Han et al., 2022)."""

from ocued_kit.labs.roles.meeting import meet
from ocued_kit.labs.roles.network import IDRL, Judge, assemble
from ocued_kit.labs.roles.training import FriendOrFoe, line_up, population

__all__ = ["IDRL", "FriendOrFoe", "Judge", "assemble", "line_up", "meet", "population"]
