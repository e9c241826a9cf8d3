"""Curricula: each decides what is played and who learns from it."""

from ocued_kit.runners.dr import DomainRandomisation
from ocued_kit.runners.runner import Runner, RunnerState

__all__ = ["DomainRandomisation", "Runner", "RunnerState"]
