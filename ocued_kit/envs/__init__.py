"""Environments: the contract that they share, the kitchen and the maze."""

from ocued_kit.envs import kitchen, maze
from ocued_kit.envs.contract import Environment, Outcome, View
from ocued_kit.envs.designer import Designer
from ocued_kit.envs.stacks import join_stacks, take, unstack

__all__ = [
    "Designer",
    "Environment",
    "Outcome",
    "View",
    "join_stacks",
    "kitchen",
    "maze",
    "take",
    "unstack",
]
