"""Curricula: each decides what is played and who learns from it."""

from ocued_kit.learning.parallel import either
from ocued_kit.learning.ppo import PPOSettings, RewardSettings
from ocued_kit.models.building import new_player
from ocued_kit.runners.accel import ACCEL, ACCELSettings, ParallelACCEL
from ocued_kit.runners.buffer import Buffer
from ocued_kit.runners.dr import DomainRandomisation
from ocued_kit.runners.paired import PAIRED, Minimax, PopulationPAIRED, TeacherSettings
from ocued_kit.runners.plr import PLR, PLRSettings
from ocued_kit.runners.robust_plr import ParallelPLR, RobustPLR
from ocued_kit.runners.runner import Round, Runner, RunnerState, reported
from ocued_kit.runners.scores import SCORES, Trial, if_possible, optimal_returns
from ocued_kit.runners.sfl import SFL, SFLSettings

__all__ = [
    "ACCEL",
    "PAIRED",
    "PLR",
    "SCORES",
    "SFL",
    "ACCELSettings",
    "Buffer",
    "DomainRandomisation",
    "Minimax",
    "PLRSettings",
    "PPOSettings",
    "ParallelACCEL",
    "ParallelPLR",
    "PopulationPAIRED",
    "RewardSettings",
    "RobustPLR",
    "Round",
    "Runner",
    "RunnerState",
    "SFLSettings",
    "TeacherSettings",
    "Trial",
    "either",
    "if_possible",
    "new_player",
    "optimal_returns",
    "reported",
]
