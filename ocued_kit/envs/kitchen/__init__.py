"""Two-player Overcooked, with the rules of the Overcooked Generalisation Challenge."""

from ocued_kit.envs.kitchen import analysis, codes, generators, grid_view, local_view, route_view
from ocued_kit.envs.kitchen.analysis import Facts
from ocued_kit.envs.kitchen.codes import DOWN, INTERACT, LEFT, RIGHT, STAY, UP
from ocued_kit.envs.kitchen.drawing import draw
from ocued_kit.envs.kitchen.environment import Kitchen
from ocued_kit.envs.kitchen.generators import empty_room, random_level, random_rooms
from ocued_kit.envs.kitchen.grid_view import GridView
from ocued_kit.envs.kitchen.level import Level
from ocued_kit.envs.kitchen.local_view import LocalView
from ocued_kit.envs.kitchen.named import load_level, test_levels, validation_levels
from ocued_kit.envs.kitchen.route_view import DetourView, RouteView
from ocued_kit.envs.kitchen.rules import State
from ocued_kit.envs.kitchen.starts import MessyStart
from ocued_kit.envs.kitchen.team_view import TeamView
from ocued_kit.envs.level_value import by_name

analyse = by_name(load_level, analysis.analyse)
mutate = by_name(load_level, generators.mutate)

__all__ = [
    "DOWN",
    "INTERACT",
    "LEFT",
    "RIGHT",
    "STAY",
    "UP",
    "DetourView",
    "Facts",
    "GridView",
    "Kitchen",
    "Level",
    "LocalView",
    "MessyStart",
    "RouteView",
    "State",
    "TeamView",
    "analyse",
    "codes",
    "draw",
    "empty_room",
    "grid_view",
    "load_level",
    "local_view",
    "mutate",
    "random_level",
    "random_rooms",
    "route_view",
    "test_levels",
    "validation_levels",
]
