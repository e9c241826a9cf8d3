"""Training, beside the peers' own scripts. Their wheels lack these, so the user gives the paths."""

import runpy
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, patch

import jax

import ocued_kit.lazy_pandas as pd
from ocued_kit.benchmarks import training
from ocued_kit.benchmarks.measuring import a_round, median_seconds
from ocued_kit.errors import KitError
from ocued_kit.experiment.training import train

AS_JAXMARL, AS_JAXUED = (Path(__file__).with_name(f"as_{x}.toml") for x in ("jaxmarl", "jaxued"))
GOAL, LEVEL = 175, "coord_ring"
REPLAY_CHANCE, ROUND_STEPS = 0.8, 32 * 256  # jaxued's.

# It stands in for W&B, to which JaxMARL's script sends its returns, and ends it at the goal.
UNTIL_GOAL = f"""
import os, runpy, sys, unittest.mock
def log(row):
    if row["returned_episode_returns"] >= {GOAL}:
        os.write(1, b" %d %f " % (row["env_step"], row["returned_episode_returns"]))
        os._exit(0)
sys.modules["wandb"] = unittest.mock.Mock(log=log)
os.chdir(os.environ["JAX_COMPILATION_CACHE_DIR"])  # A temporary folder, for its own logs.
runpy.run_path(sys.argv.pop(), run_name="__main__")
sys.exit("It never reached a return of {GOAL}.")
"""


class Enough(Exception):
    """Raised to stop a training early. Its arguments are what was wanted from that training."""


def time_to_goal(script: Path) -> "pd.DataFrame":
    """The time until a training return of GOAL, for the kit and JaxMARL's feed-forward IPPO."""
    with tempfile.TemporaryDirectory() as cache:
        theirs, (*_, steps, reached) = training.timed(cache, "-c", UNTIL_GOAL, str(script))
    rows = [{"preset": script.stem, "cached": False} | theirs]
    rows[0] |= {"steps_learned": int(steps), "train_return": float(reached)}
    for preset in ("specialist", AS_JAXMARL):
        rows += training.cold_and_warm(preset, f"--level={LEVEL}", *_until_goal(preset))
    table = pd.DataFrame(rows).dropna(axis="columns", how="all")
    return table.assign(times_jaxmarl=theirs["seconds"] / table["seconds"])


def _until_goal(preset: str | Path) -> list[str]:
    """Train once to find the round that reaches GOAL, and return options that stop there."""

    def watch(config: Any, row: dict[str, Any]) -> None:
        if row["train_return"] >= GOAL:
            raise Enough(f"--steps={row['steps_learned']}", f"--set=anneal_steps={config.steps}")

    try:
        train(preset, levels=LEVEL, callback=watch, progress=False)
    except Enough as reached:
        return list(reached.args)
    raise KitError(f"{preset} never reached a return of {GOAL}.")


def plr_rates(script: Path) -> "pd.DataFrame":
    """Robust PLR in the maze, beside jaxued's: a round that explores, and one that replays."""
    theirs, ours = _jaxued_round(script), a_round(AS_JAXUED)
    rounds = [job for first in (ours, theirs) for job in (first, partial(first.func, first()[0]))]
    explore, replay = median_seconds(rounds, 7).reshape(2, 2).T
    mean = REPLAY_CHANCE * replay + (1 - REPLAY_CHANCE) * explore
    table = pd.DataFrame({"library": ["ocued-kit", "jaxued"]})
    table = table.assign(explore_seconds=explore, replay_seconds=replay)
    return table.assign(steps_per_second=ROUND_STEPS / mean, times_jaxued=mean[1] / mean)


def _jaxued_round(script: Path) -> partial[Any]:
    """Run jaxued's script until its first round, and return that round without evaluation."""
    jit, wandb = jax.jit, MagicMock()
    wandb.init = lambda config, **_: setattr(wandb, "config", config)

    def catching_jit(function: Callable[..., Any], **options: Any) -> Any:
        def begin(state: Any, _: None) -> None:
            raise Enough(partial(jit(lambda state: function(state, None)[:1]), state))

        is_round = getattr(function, "__name__", "") == "train_and_eval_step"
        return begin if is_round else jit(function, **options)

    argv = [str(script), "--eval_freq=1", "--minimum_fill_ratio=0.001", "--replay_prob=1"]
    argv += ["--checkpoint_save_interval=0"]
    real, sys.modules["wandb"] = sys.modules.get("wandb"), wandb
    vars(jax).setdefault("tree_map", jax.tree.map)  # jaxued 0.0.1 calls it by this removed name.
    try:
        with patch("jax.jit", catching_jit), patch("sys.argv", argv):
            runpy.run_path(str(script), run_name="__main__")
    except Enough as caught:
        return caught.args[0]
    except ImportError as error:
        raise KitError(f"{script} needs a package that is not installed: {error}.") from None
    finally:
        del sys.modules["wandb"]
        sys.modules.update({"wandb": real} if real else {})
    raise KitError(f"{script} is not jaxued's examples/maze_plr.py.")
