"""Environments: the contract that they share, the kitchen and the maze."""

from ocued_kit.envs import kitchen, maze
from ocued_kit.envs.contract import Environment, Outcome, View

__all__ = ["Environment", "Outcome", "View", "kitchen", "maze"]
