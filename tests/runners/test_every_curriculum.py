"""What all curricula promise."""

from functools import cache

import jax
import jax.numpy as jnp
import ladder
import pandas as pd
import pytest
from helpers import COMPILED, KEY, same
from safetensors.numpy import load_file

import ocued_kit as ok
from ocued_kit.envs import join_stacks, take
from ocued_kit.experiment.config import known_keys
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.presets import PRESETS

each_curriculum = pytest.mark.parametrize("curriculum", ladder.CURRICULA)
STEPS = []
count = STEPS.append  # If the environment named the list, each step would change its code's hash.


@ok.register_env("counted-ladder")
class Counted(ladder.Ladder):
    def step(self, key, state, actions):
        jax.debug.callback(count, actions)
        return super().step(key, state, actions)


@each_curriculum
def test_the_logs_match_an_independent_count_of_steps_and_no_key_is_used_twice(curriculum):
    STEPS.clear()
    jax.config.update("jax_debug_key_reuse", True)  # A `with` would not reach the engine's threads.
    try:
        run = ladder.train(curriculum, {"env.name": "counted-ladder", "steps": 4 * ladder.ROUND})
    finally:
        jax.config.update("jax_debug_key_reuse", False)
    jax.effects_barrier()
    assert run.logs["steps_played"].iloc[-1] == len(STEPS)
    assert run.logs["steps_learned"].iloc[-1] == 4 * ladder.ROUND
    assert run.logs["loss"].count() == run.logs["level_height"].count() == 4


@each_curriculum
def test_a_resumed_run_ends_like_an_unbroken_one_buffer_and_teacher_included(curriculum, tmp_path):
    def train(rounds, name):
        settings = {"anneal_steps": 100, "steps": rounds * ladder.ROUND}
        return ladder.train(curriculum, settings, tmp_path / name)

    whole, _, resumed = train(8, "whole"), train(3, "parts"), train(8, "parts")
    pd.testing.assert_frame_equal(resumed.snapshots, whole.snapshots, check_exact=True)
    pd.testing.assert_frame_equal(resumed.logs, whole.logs, check_exact=True)
    assert same(*(load_file(max(run.folder.glob("checkpoints/*"))) for run in (whole, resumed)))


@each_curriculum
def test_other_seeds_steps_and_real_numbers_compile_nothing(curriculum):
    numbers = {"seed": 1, "steps": 6 * ladder.ROUND, "ppo.learning_rate": 0.02, "ppo.entropy": 0.3}
    own = {"plr": {"plr.temperature": 0.1}, "paired": {"teacher.greed": 0.5, "plr.staleness": 0.9}}
    first = ladder.train(curriculum)
    COMPILED.clear()
    second = ladder.train(curriculum, numbers | {"reward.scale": 2.0} | own.get(curriculum, {}))
    assert not COMPILED and not first.logs.equals(second.logs)


@each_curriculum
@pytest.mark.parametrize("preset", PRESETS)
def test_it_fits_every_preset_and_keeps_the_shape_of_its_state(curriculum, preset):
    runner = make_plan(preset, {"curriculum": curriculum}).runner(1)
    if preset in ("quick", "maze"):  # Tracing takes seconds, and the others add no new shapes.
        state = jax.eval_shape(runner.init, KEY)
        assert jax.tree.leaves(jax.eval_shape(runner.update, state)[0]) == jax.tree.leaves(state)


CHANGES = {
    "plr.score": "max-mc",
    "plr.buffer_size": 8,
    "plr.min_fill": 0.1,
    "plr.replay_chance": 0.1,
    "plr.temperature": 0.1,
    "plr.staleness": 1,
    "plr.by_rank": False,
    "accel.edits": 3,
    "accel.parents": "hardest",
    "accel.parent_count": 1,
    "accel.start": "empty",
    "teacher.students": 2,
    "teacher.regret": "absolute",
    "teacher.replay": 0,
    "teacher.repeats": 1,
    "teacher.epochs": 2,
    "teacher.minibatches": 3,
    "teacher.learning_rate": 0.1,
    "teacher.entropy": 1,
    "teacher.discount": 0.5,
    "teacher.gae_lambda": 0.5,
    "sfl.score": "success",
    "sfl.offset": 0.5,
    "sfl.doubt": 0,
    "sfl.every": 2,
    "sfl.candidates": 9,
    "sfl.tries": 2,
    "sfl.try_steps": 1,
    "sfl.keep": 2,
    "sfl.share": 1,
}
CHOOSER = {
    "teacher.kind": "builder",
    "teacher.flexible": False,
    "teacher.drafts": 2,
    "teacher.revisions": 1,
    "teacher.edits": 1,
    "teacher.greed": 0,
    "teacher.optimism": 1000,
    "teacher.fresh": 0.5,
    "teacher.sees_level": True,
}
LAYERS = {
    "teacher.encoder": "softmoe",
    "teacher.filters": [3],
    "teacher.embedding": 2,
    "teacher.hidden": [4],
    "teacher.memory": "lstm",
    "teacher.memory_size": 4,
    "teacher.head": [2],
    "teacher.shared_trunk": True,
}
S5 = {"teacher.s5_layers": 1, "teacher.s5_blocks": 1, "teacher.s5_norm": "post"}
ELSEWHERE = {*LAYERS, *S5, "sfl.self_play"}  # That one needs a partner: see test_partners.py.
USERS = {"plr": "plr", "accel": "parallel-accel", "teacher": "population-paired", "sfl": "sfl"}


def students_of(state):
    return join_stacks(take(state.student, None), state.antagonist)


def new_and_edited(runner, state):
    levels, scores = runner.new_levels(KEY), jnp.arange(runner.envs)
    return levels, runner.children(KEY, levels, scores, 0 * scores)[0]


def designed(runner, state):
    return runner.design(KEY, state.teacher, students_of(state))[1]


def taught(runner, state):
    designing, designs = runner.design(KEY, state.teacher, students_of(state))
    teacher, _ = runner.teach(KEY, state.teacher, designing, designs / 1000, state.student)
    return teacher.player.params


def searched(runner, state):
    return runner.search(KEY, state.student, state.buffer).scores


# Each of these would compile a whole run anew, so only the step of a round that reads it is run.
STEP_OF = {
    key: step
    for step, group, keys in [
        (new_and_edited, "accel", "edits parents parent_count start"),
        (designed, "teacher", "drafts revisions edits fresh"),
        (taught, "teacher", "epochs minibatches"),
        (searched, "sfl", "score offset doubt candidates tries try_steps"),
    ]
    for key in (f"{group}.{key}" for key in keys.split())
}


@cache
def outcome(group, step, key=None):
    changes = {"accel.parents": "easiest"} if group == "accel" else {}
    changes |= {key: (CHANGES | CHOOSER)[key]} if key else {}
    if step:
        runner = ladder.runner(USERS.get(group, group), changes)
        numbers = jax.tree.leaves(jax.jit(lambda key: step(runner, runner.init(key)))(KEY))
        return pd.Series([x for part in numbers for x in part.ravel().tolist()])
    run = ladder.train(USERS.get(group, group), changes)
    return pd.concat([run.logs, run.snapshots])


@pytest.mark.parametrize(
    "key",
    [k for k in known_keys() if k.startswith(tuple(USERS)) and k not in ELSEWHERE],
)
def test_every_setting_changes_the_run(key):
    group, step = "paired" if key in CHOOSER else key.split(".")[0], STEP_OF.get(key)
    assert not outcome(group, step, key).equals(outcome(group, step))


def test_every_setting_of_the_teachers_layers_changes_its_weights():
    def shapes(changes):
        base = {"teacher.encoder": "cnn", "teacher.filters": [2], "teacher.memory": "gru"}
        state = jax.eval_shape(ladder.runner("minimax", base | changes).init, KEY)
        return str(state.teacher.player.params)

    assert len({shapes({}), *(shapes({key: LAYERS[key]}) for key in LAYERS)}) == 1 + len(LAYERS)


def test_the_teachers_s5_settings_reach_its_network():
    state = jax.eval_shape(ladder.runner("minimax", {"teacher.memory": "s5"} | S5).init, KEY)
    settings = state.teacher.player.network.settings
    assert {f"teacher.{key}": value for key, value in settings}.items() >= S5.items()
