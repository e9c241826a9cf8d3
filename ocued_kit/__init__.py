"""Unsupervised environment design in two-player Overcooked."""

import gc

# Imports make many objects and little garbage. Searching for it would take a quarter of the time.
_was_collecting = gc.isenabled()
gc.disable()
try:
    from ocued_kit.challenge import planner, rule_followers  # noqa: F401  They register networks.
    from ocued_kit.envs.contract import ENVIRONMENTS, VIEWS, Environment, Outcome, View
    from ocued_kit.envs.wrappers import WRAPPERS, EnvWrapper, ViewWrapper
    from ocued_kit.errors import KitError
    from ocued_kit.evaluation.agent import Agent
    from ocued_kit.evaluation.crossplay import cross_play, evaluate
    from ocued_kit.evaluation.episode import load_episode
    from ocued_kit.evaluation.population import Population, load_population
    from ocued_kit.evaluation.statistics import cross_play_table, summarise
    from ocued_kit.evaluation.watching import watch
    from ocued_kit.experiment.comparison import compare, evaluate_runs
    from ocued_kit.experiment.folder import Run, load_run
    from ocued_kit.experiment.populating import make_population
    from ocued_kit.experiment.training import train
    from ocued_kit.experiment.weights_and_biases import log_to_wandb
    from ocued_kit.importing import import_code
    from ocued_kit.learning.ppo import LEARNERS, PPO
    from ocued_kit.models.network import NETWORKS, ActorCritic
    from ocued_kit.models.policy import Policy, load_policy
    from ocued_kit.people.cloning import clone
    from ocued_kit.people.demonstrations import log_loss
    from ocued_kit.people.games import Games
    from ocued_kit.people.loading import load_games
    from ocued_kit.runners import Runner, RunnerState
    from ocued_kit.runners.fitting import fit
    from ocued_kit.runners.runner import CURRICULA
    from ocued_kit.runners.scores import SCORES
    from ocued_kit.running import run_experiment
    from ocued_kit.settings import Settings
    from ocued_kit.study.results import load_study
    from ocued_kit.version import __version__
finally:
    if _was_collecting:
        gc.enable()

register_curriculum = CURRICULA.register
register_env = ENVIRONMENTS.register
register_learner = LEARNERS.register
register_network = NETWORKS.register
register_score = SCORES.register
register_view = VIEWS.register
register_wrapper = WRAPPERS.register

__all__ = [
    "PPO",
    "ActorCritic",
    "Agent",
    "EnvWrapper",
    "Environment",
    "Games",
    "KitError",
    "Outcome",
    "Policy",
    "Population",
    "Run",
    "Runner",
    "RunnerState",
    "Settings",
    "View",
    "ViewWrapper",
    "__version__",
    "clone",
    "compare",
    "cross_play",
    "cross_play_table",
    "evaluate",
    "evaluate_runs",
    "fit",
    "import_code",
    "load_episode",
    "load_games",
    "load_policy",
    "load_population",
    "load_run",
    "load_study",
    "log_loss",
    "log_to_wandb",
    "make_population",
    "register_curriculum",
    "register_env",
    "register_learner",
    "register_network",
    "register_score",
    "register_view",
    "register_wrapper",
    "run_experiment",
    "summarise",
    "train",
    "watch",
]
