"""Unsupervised environment design in two-player Overcooked."""

from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, Outcome, View
from ocued_kit.errors import KitError
from ocued_kit.evaluation.crossplay import evaluate
from ocued_kit.evaluation.statistics import summarise
from ocued_kit.experiment.folder import Run, load_run
from ocued_kit.experiment.training import train
from ocued_kit.models.policy import Policy, load_policy
from ocued_kit.runners import Runner, RunnerState
from ocued_kit.runners.runner import CURRICULA
from ocued_kit.version import __version__
