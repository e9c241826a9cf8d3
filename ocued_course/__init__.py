"""What the course's notebooks share: runs that follow a student's edits, and their parts."""

import hashlib
import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from flax.traverse_util import unflatten_dict
from jax import Array
from safetensors.numpy import load_file

from ocued_kit.experiment import training
from ocued_kit.experiment.folder import CHECKPOINTS, Run
from ocued_kit.experiment.given import arguments, given
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning.ppo import Student
from ocued_kit.models.policy import Policy
from ocued_kit.runners.buffer import Buffer, fingerprints
from ocued_kit.runners.runner import Runner
from ocued_kit.storage.places import CONFIG_FILE

__all__ = ["RUNS", "folder", "overwrite", "runner_of", "students", "train", "use_drive"]

RUNS = Path("runs")


def use_drive() -> None:
    """On Colab, keep all later runs in the folder `ocued-runs` of your Google Drive."""
    global RUNS
    importlib.import_module("google.colab.drive").mount("/content/drive")
    RUNS = Path("/content/drive/MyDrive/ocued-runs")


def folder(name: str, *settings: Any) -> Path:
    """A folder of `RUNS`. The same settings give the same folder, and others give another."""
    return RUNS / f"{name}-{hashlib.sha256(''.join(map(str, settings)).encode()).hexdigest()[:10]}"


def train(
    preset: str = "quick",
    *,
    settings: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] | None = None,
    **named: Any,
) -> Any:
    """Train as `ok.train` does, in a folder of `RUNS` that is named by the settings and your code.

    The same call again takes up that run. After any edit, a new run starts in another folder.

    Args:
        named: Any of `curriculum`, `seed`, `steps`, `levels`, `partner` and `init`.
    """
    plan = make_plan(preset, given(settings) | arguments(**named))
    out = folder(plan.config.curriculum, plan.config.model_dump_json(), plan.hashes(), seeds)
    return training.train(preset, out, settings=settings, seeds=seeds, **named)


def runner_of(run: Run, changes: Mapping[str, Any] | None = None) -> tuple[Runner, Student]:
    """The curriculum of a saved run with `changes` to its settings, and its trained student."""
    changes = {"init": run.policy, **(changes or {})}
    runner = make_plan(Path(run.folder or "", CONFIG_FILE), changes).runner(run.config.steps)
    return runner, runner.new_student(jax.random.key(0)).replace(steps=run.config.steps)


def students(run: Run, checkpoint: int = -1) -> tuple[Policy, Policy]:
    """The protagonist and the first antagonist of a saved PAIRED run, at one of its checkpoints."""
    files = sorted(Path(run.folder or "", CHECKPOINTS).glob("*.safetensors"))
    state = unflatten_dict(load_file(files[checkpoint]), sep="/")
    own, others = (state[role]["player"]["params"] for role in ("student", "antagonist"))
    first = jax.tree.map(lambda like, stack: stack.reshape(-1, *like.shape)[0], own, others)
    return Policy(run.policy.card, own), Policy(run.policy.card, first)


def overwrite(
    buffer: Buffer, slots: Array, levels: Any, scores: Array, returns: Array, edits: Array
) -> Buffer:
    """A full buffer with these levels in `slots`. A level whose slot is past the end stays out."""
    new = {"tasks": levels, "prints": fingerprints(levels), "scores": scores, "edits": edits}
    new |= {"best_returns": returns, "last_drawn": buffer.draws}
    old = {name: getattr(buffer, name) for name in new}
    return buffer.replace(**jax.tree.map(lambda old, new: old.at[slots].set(new), old, new))
