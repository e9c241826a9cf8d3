"""The run configurations of OGC and minimax, in our settings. docs/paper.md has the same map.

`original.toml` lists the keys that need only be looked up. Here are those that need working out.
"""

import math
import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ocued_kit.errors import KitError
from ocued_kit.experiment.config import MAX_STEPS, dotted

TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
BOOLEANS = {"True": True, "False": False}  # Their files may hold either form.


class Flags:
    """The original's keys and values. Whatever is not read stays in `unread`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        given = {key: value for key, value in values.items() if value is not None}
        self.unread = {key: BOOLEANS.get(str(value), value) for key, value in given.items()}
        self.refused: dict[str, str] = {}  # By key.
        self.notes: list[str] = []

    def get(self, key: str, default: Any) -> Any:
        """A value of the same type as `default`."""
        value = self.unread.pop(key, default)
        if type(default) is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) is not type(default):
            message = f"{key} cannot be {value!r}. It takes a value such as {default!r}."
            raise KitError(message, keys=[key])
        return value

    def choice(self, key: str, default: Any, meanings: Mapping[Any, Any]) -> Any:
        """What the value means, out of those that the kit can honour."""
        value = self.get(key, default)
        if value not in meanings:
            self.refused[key] = f"{key}={value!r} (only {' or '.join(map(repr, meanings))})"
        return meanings.get(value, meanings[default])

    def fixed(self, **values: Any) -> None:
        """Refuse any other values than these."""
        for key, only in values.items():
            value = self.unread.pop(key, only)
            if value != only or (isinstance(value, bool) and not isinstance(only, bool)):
                self.refused[key] = f"{key}={value!r} (only {only!r})"

    def renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        """Our settings for those of `names` that are given."""
        return {ours: self.unread.pop(key) for key, ours in names.items() if key in self.unread}

    def looked_up(self, kind: str) -> dict[str, Any]:
        """Our settings by the table for this kind of run."""
        table = TABLES[kind]
        self.fixed(**table.get("fixed", {}))
        return dotted(table.get("settings", {})) | self.renamed(table.get("renamed", {}))


def translate(values: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Changes to the preset `paper`, and sentences on keys that are not followed to the letter."""
    flags = Flags(values)
    settings = flags.looked_up("any")
    is_maze = flags.choice("env_name", "Overcooked", {"Overcooked": False, "Maze": True})
    runner = flags.choice("train_runner", "dr", {name: name for name in ("dr", "plr", "paired")})
    settings = (_maze if is_maze else _kitchen)(flags, designed=runner == "paired") | settings
    settings["network.value_heads"] = flags.get("value_ensemble_size", 1)
    if runner == "paired":
        curriculum, own = _paired(flags, is_maze, values)
    else:
        flags.fixed(n_students=1, n_eval=1)
        curriculum, own = _plr(flags) if runner == "plr" else ("dr", {})
    settings |= _schedule(flags, own.get("teacher.repeats", 1))
    settings |= {f"curricula.{curriculum}.{key}": value for key, value in own.items()}

    notes = flags.notes
    for reason, patterns in TABLES["unused"].items():
        if keys := [key for key in flags.unread if any(fnmatchcase(key, x) for x in patterns)]:
            notes.append(f"Not used, because {reason}: {', '.join(keys)}.")
            flags.unread = {key: value for key, value in flags.unread.items() if key not in keys}
    if refused := flags.refused | {key: f"{key} (unknown in such a run)" for key in flags.unread}:
        raise KitError(f"The kit cannot honour {'; '.join(refused.values())}.", keys=refused)
    return settings | {"curriculum": curriculum}, notes


def _layers(flags: Flags, who: str, width: int, count: int) -> list[int]:
    count = flags.choice(f"{who}_n_hidden_layers", count, {n: n for n in range(17)})
    return [flags.get(f"{who}_hidden_dim", width)] * count


def _kitchen(flags: Flags, designed: bool) -> dict[str, Any]:
    actors = {"default_student_actor_cnn": "cnn", "default_student_actor_moe": "moe"}
    kind = flags.choice("student_model_name", "default_student_actor_cnn", actors)
    flags.fixed(student_critic_model_name=f"default_student_critic_{kind}")
    if kind == "moe":
        flags.notes.append(
            "The original names the models default_student_*_moe but no longer has their code. "
            "They are read as student_is_soft_moe=true."
        )
    has_experts = flags.get("student_is_soft_moe", False) or kind == "moe"
    settings = flags.looked_up("kitchen") | {
        "network.encoder": "softmoe" if has_experts else "cnn",
        "network.hidden": _layers(flags, "student", 64, 2 if has_experts else 3),
    }
    if layout := flags.get("overcooked_fix_to_single_layout", ""):
        settings["levels"] = [re.sub(r"_\d+_\d+$", "", layout)]
    if not designed:
        settings |= flags.looked_up("generated_kitchen")
        if flags.get("overcooked_random_reset", False):
            settings["wrappers.random_start"] = 1.0
    return settings


def _maze(flags: Flags, designed: bool) -> dict[str, Any]:
    settings = flags.looked_up("maze") | ({} if designed else flags.looked_up("generated_maze"))
    return settings | {
        "env.walls": flags.get("maze_ued_n_walls" if designed else "maze_n_walls", 60),
        "network.filters": [flags.get("student_n_conv_filters", 16)],
        "network.embedding": flags.get("student_scalar_embed_dim", 5),
        "network.head": _layers(flags, "student", 32, 1),
    }


def _schedule(flags: Flags, repeats: int) -> dict[str, Any]:
    """The original counts updates, and we count steps."""
    envs, rollout_steps = flags.get("n_parallel", 32) * repeats, flags.get("n_rollout_steps", 400)
    update, updates = envs * rollout_steps, flags.get("n_total_updates", 30_000)
    if "n_shaped_reward_steps" in flags.unread:
        anneal = flags.get("n_shaped_reward_steps", 0)
    else:
        anneal = flags.get("n_shaped_reward_updates", updates) * update
    if 0 < update <= MAX_STEPS < updates * update:  # Some files ask for more than anyone waits for.
        asked, updates = updates, MAX_STEPS // update
        flags.notes.append(
            f"A run has {MAX_STEPS:,} steps at most, so this one ends after the first "
            f"{updates:,} of its n_total_updates={asked}."
        )
    archive = flags.get("archive_interval", 0)
    saves = math.gcd(flags.get("checkpoint_interval", 1000), archive) or updates
    settings = {
        "envs": envs,
        "rollout_steps": rollout_steps,
        "steps": updates * update,
        "evaluate_every": flags.get("test_interval", 100) * update,
        "checkpoint_every": saves * update,
        "snapshot_every": saves * update,
    }
    if archive and saves:
        settings["keep_checkpoints"] = updates // saves + 2
    if anneal != settings["steps"]:
        settings |= {"anneal_steps": anneal} if anneal else {"reward.shaping_start": 0}
    return settings


def _plr(flags: Flags) -> tuple[str, dict[str, Any]]:
    """The curriculum, and its own settings."""
    own = {"plr.score": flags.choice("ued_score", "max_mc", TABLES["ued_score"]["plr"])}
    own |= flags.looked_up("plr")
    edits = flags.choice("plr_mutation_fn", "", {"": False, "default": True})
    if edits:
        criteria = {"batch": "all", "easy": "easiest", "hard": "hardest"}
        own["accel.parents"] = flags.choice("plr_mutation_criterion", "batch", criteria)
        own |= flags.renamed({"plr_n_mutations": "accel.edits"})
        if own["accel.parents"] != "all":
            own |= flags.renamed({"plr_mutation_subsample_size": "accel.parent_count"})
    if flags.get("plr_use_parallel_eval", False):
        flags.fixed(plr_use_robust_plr=True)
        return "parallel-accel" if edits else "parallel-plr", own
    own |= flags.renamed({"plr_replay_prob": "plr.replay_chance"})
    if edits:
        flags.fixed(plr_use_robust_plr=True)
        return "accel", own
    return "robust-plr" if flags.get("plr_use_robust_plr", False) else "plr", own


def _paired(flags: Flags, is_maze: bool, values: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    curriculum = flags.choice("ued_score", "relative_regret", TABLES["ued_score"]["paired"])
    own = {"teacher.repeats": flags.get("n_eval", 1)}
    own |= {"teacher.learning_rate": values["lr"]} if values.get("lr") else {}
    own |= flags.looked_up("paired")
    if curriculum == "population-paired":
        own["teacher.students"] = flags.get("n_students", 2)
    else:
        flags.fixed(n_students=2 if curriculum == "paired" else 1)
    # The teacher shares these with the students.
    shared = {"ppo_clip_eps": 0.2, "ppo_clip_value_loss": True, "value_loss_coef": 0.5}
    for key, usual in shared.items():
        flags.fixed(**{f"teacher_{key}": values.get(f"student_{key}", usual)})
    if is_maze:
        own["teacher.filters"] = [flags.get("teacher_n_conv_filters", 128)]
        own["teacher.head"] = _layers(flags, "teacher", 32, 1)
    return curriculum, own
