"""The run configurations of OGC and minimax, in our settings. docs/paper.md has the same map."""

import math
import re
from collections.abc import Mapping
from typing import Any

from ocued_kit.errors import KitError
from ocued_kit.experiment.config import MAX_STEPS

# Their key, and ours for the same value. These begin with `student_` or `teacher_` there.
RENAMED_FOR_BOTH = {
    "gae_lambda": "ppo.gae_lambda",
    "entropy_coef": "ppo.entropy",
    "ppo_n_epochs": "ppo.epochs",
    "ppo_n_minibatches": "ppo.minibatches",
    "recurrent_arch": "network.memory",
    "recurrent_hidden_dim": "network.memory_size",
    "s5_n_layers": "network.s5_layers",
    "s5_n_blocks": "network.s5_blocks",
    "s5_layernorm_pos": "network.s5_norm",
}
RENAMED = {f"student_{key}": ours for key, ours in RENAMED_FOR_BOTH.items()} | {
    "seed": "seed",
    "n_devices": "devices",
    "lr": "ppo.learning_rate",
    "max_grad_norm": "ppo.max_grad_norm",
    "discount": "ppo.discount",
    "student_value_loss_coef": "ppo.value_weight",
    "student_ppo_clip_eps": "ppo.clip",
    "student_ppo_clip_value_loss": "ppo.clip_value",
    "student_soft_moe_num_experts": "network.experts",
    "student_soft_moe_num_slots": "network.slots",
    "student_agent_kind": "network.critic",
}
RENAMED_FOR_KITCHEN = {
    "overcooked_height": "env.height",
    "overcooked_width": "env.width",
    "overcooked_max_steps": "env.time_limit",
}
RENAMED_FOR_PLR = {
    "plr_buffer_size": "plr.buffer_size",
    "plr_staleness_coef": "plr.staleness",
    "plr_temp": "plr.temperature",
    "plr_use_score_ranks": "plr.by_rank",
    "plr_min_fill_ratio": "plr.min_fill",
}
RENAMED_FOR_TEACHER = {
    "teacher_lr": "teacher.learning_rate",
    "teacher_discount": "teacher.discount",
    "teacher_scalar_embed_dim": "teacher.embedding",
} | {f"teacher_{key}": f"teacher.{ours.split('.')[1]}" for key, ours in RENAMED_FOR_BOTH.items()}
BOOLEANS = {"True": True, "False": False}  # Their files may hold either form.
SCORES = {
    "max_mc": "max-mc",
    "l1_value_loss": "absolute-advantage",
    "positive_value_loss": "positive-advantage",
    "return": "return",
    "neg_return": "negative-return",
    "value_disagreement": "disagreement",
}
TEACHERS = {
    "relative_regret": "paired",
    "population_regret": "population-paired",
    "neg_return": "minimax",
}
# Keys for which the kit has just one behaviour, and the value that means it.
FIXED = {
    "agent_rl_algo": "ppo",
    "adam_eps": 1e-5,
    "lr_anneal_steps": 0,
    "teacher_lr_anneal_steps": 0,
    "teacher_model_name": "default_teacher_cnn",
    "student_s5_activation": "half_glu1",
    "teacher_s5_activation": "half_glu1",
    "plr_force_unique": True,
    "overcooked_ued_n_walls": 15,
    "overcooked_ued_noise_dim": 50,
    "overcooked_ued_fixed_n_wall_steps": False,
    "overcooked_ued_first_wall_pos_sets_budget": True,
    "maze_height": 13,
    "maze_width": 13,
    "maze_see_agent": False,
    "maze_obs_agent_pos": False,
    "maze_normalize_obs": True,
    "maze_test_see_agent": False,
    "maze_test_normalize_obs": True,
    "maze_ued_noise_dim": 50,
    "maze_ued_replace_wall_pos": True,
    "maze_ued_fixed_n_wall_steps": True,
    "maze_ued_first_wall_pos_sets_budget": False,
    "maze_ued_set_agent_dir": False,
}
# What is said of a key that the translation did not read. Any other such key is refused.
UNUSED = {
    "the kit logs, resumes and compiles in its own way": (
        r"verbose|render|xpid|log_\w+|wandb_\w+|track_env_metrics|from_last_checkpoint"
        r"|archive_init_checkpoint|\w*n_unroll_\w+"
    ),
    "the logs cover every test level; use `ocued evaluate` for others": r"test_\w+",
    "our teachers see flags, and illegal cells are masked": (
        r"overcooked_ued_replace_wall_pos|maze_ued_normalize_obs"
    ),
    "the original ignores them in such a run too": (
        r"\w+_n_conv_(layers|filters)|student_(n_scalar_embeddings|scalar_embed_dim)"
        r"|teacher_(hidden_dim|n_hidden_layers)|overcooked_(\w*normalize_obs|random_reset)"
        r"|(overcooked|maze)_(n_walls|replace_wall_pos|sample_n_walls)"
        r"|plr_(replay_prob|n_mutations|mutation_criterion|mutation_subsample_size)"
    ),
}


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
            raise KitError(f"{key} cannot be {value!r}. It takes a value such as {default!r}.")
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


def translate(values: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Changes to the preset `paper`, and sentences on keys that are not followed to the letter."""
    flags = Flags(values)
    flags.fixed(**FIXED)
    is_maze = flags.choice("env_name", "Overcooked", {"Overcooked": False, "Maze": True})
    runner = flags.choice("train_runner", "dr", {name: name for name in ("dr", "plr", "paired")})
    settings = (_maze if is_maze else _kitchen)(flags, designed=runner == "paired")
    settings |= {"network.memory": "none"} | flags.renamed(RENAMED)
    settings["network.value_heads"] = flags.get("value_ensemble_size", 1)
    if runner == "paired":
        curriculum, own = _paired(flags, is_maze, values)
    else:
        flags.fixed(n_students=1, n_eval=1)
        curriculum, own = _plr(flags) if runner == "plr" else ("dr", {})
    settings |= _schedule(flags, own.get("teacher.repeats", 1))
    settings |= {f"curricula.{curriculum}.{key}": value for key, value in own.items()}

    notes = flags.notes
    for reason, pattern in UNUSED.items():
        if keys := [key for key in flags.unread if re.fullmatch(pattern, key)]:
            notes.append(f"Not used, because {reason}: {', '.join(keys)}.")
            flags.unread = {key: value for key, value in flags.unread.items() if key not in keys}
    if refused := flags.refused | {key: f"{key} (unknown in such a run)" for key in flags.unread}:
        raise KitError(f"The kit cannot honour {'; '.join(refused.values())}.", keys=refused)
    return settings | {"curriculum": curriculum}, notes


def _layers(flags: Flags, who: str, width: int, count: int) -> list[int]:
    count = flags.choice(f"{who}_n_hidden_layers", count, {n: n for n in range(17)})
    return [flags.get(f"{who}_hidden_dim", width)] * count


def _kitchen(flags: Flags, designed: bool) -> dict[str, Any]:
    flags.fixed(is_multi_agent=True)
    actors = {"default_student_actor_cnn": "cnn", "default_student_actor_moe": "moe"}
    kind = flags.choice("student_model_name", "default_student_actor_cnn", actors)
    flags.fixed(student_critic_model_name=f"default_student_critic_{kind}")
    if kind == "moe":
        flags.notes.append(
            "The original names the models default_student_*_moe but no longer has their code. "
            "They are read as student_is_soft_moe=true."
        )
    has_experts = flags.get("student_is_soft_moe", False) or kind == "moe"
    settings = flags.renamed(RENAMED_FOR_KITCHEN) | {
        "network.encoder": "softmoe" if has_experts else "cnn",
        "network.hidden": _layers(flags, "student", 64, 2 if has_experts else 3),
    }
    if layout := flags.get("overcooked_fix_to_single_layout", ""):
        settings["levels"] = [re.sub(r"_\d+_\d+$", "", layout)]
    if not designed:
        flags.fixed(overcooked_n_walls=15, overcooked_sample_n_walls=True)
        if flags.get("overcooked_random_reset", False):
            settings["wrappers.random_start"] = 1.0
    return settings


def _maze(flags: Flags, designed: bool) -> dict[str, Any]:
    flags.fixed(is_multi_agent=False, student_n_scalar_embeddings=4)
    flags.fixed(student_model_name="default_student_cnn")
    flags.fixed(student_critic_model_name="default_student_critic_cnn")
    if not designed:
        flags.fixed(maze_replace_wall_pos=True, maze_sample_n_walls=False)
    return flags.renamed({"maze_max_episode_steps": "env.time_limit"}) | {
        "env.name": "maze",
        "env.walls": flags.get("maze_ued_n_walls" if designed else "maze_n_walls", 60),
        "view": "minigrid",
        "network.filters": [flags.get("student_n_conv_filters", 16)],
        "network.padding": "valid",
        "network.embedding": flags.get("student_scalar_embed_dim", 5),
        "network.hidden": [],
        "network.layer_norm": False,
        "network.head": _layers(flags, "student", 32, 1),
        "network.critic": "ippo",
        "network.shared_trunk": True,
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
    own = {"plr.score": flags.choice("ued_score", "max_mc", SCORES)}
    own |= flags.renamed(RENAMED_FOR_PLR)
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
    curriculum = flags.choice("ued_score", "relative_regret", TEACHERS)
    own = {"teacher.repeats": flags.get("n_eval", 1), "teacher.memory": "none"}
    own |= {"teacher.learning_rate": values["lr"]} if values.get("lr") else {}
    own |= flags.renamed(RENAMED_FOR_TEACHER)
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
