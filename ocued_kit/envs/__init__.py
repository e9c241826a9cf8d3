"""Environments: the contract that they share, and the kitchen."""

from ocued_kit.envs import kitchen
from ocued_kit.envs.contract import Environment, Outcome, View

__all__ = ["Environment", "Outcome", "View", "kitchen"]
