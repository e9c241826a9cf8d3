"""The maze of minimax (Jiang et al.), the usual test of curricula. One walker looks for a goal."""

from ocued_kit.envs.level_value import by_name
from ocued_kit.envs.maze import generators
from ocued_kit.envs.maze.ahead_view import AheadView
from ocued_kit.envs.maze.drawing import draw
from ocued_kit.envs.maze.environment import Maze
from ocued_kit.envs.maze.generators import random_level
from ocued_kit.envs.maze.level import Level
from ocued_kit.envs.maze.named import load_level, test_levels, validation_levels
from ocued_kit.envs.maze.rules import FORWARD, TURN_LEFT, TURN_RIGHT, State

mutate = by_name(load_level, generators.mutate)

__all__ = [
    "FORWARD",
    "TURN_LEFT",
    "TURN_RIGHT",
    "AheadView",
    "Level",
    "Maze",
    "State",
    "draw",
    "load_level",
    "mutate",
    "random_level",
    "test_levels",
    "validation_levels",
]
