import sys
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import ladder
import numpy as np
import pytest
from helpers import KEY, TINY, same

from ocued_kit.envs.stacks import join_stacks, take
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners.paired import relative

BEST = jnp.array([[5.0, 9, 4], [8, 2, 6], [1, 3, 7]])  # [student, level]
MEAN = jnp.array([[3.0, 6, 1], [4, 1, 2], [-1, 2, 6]])
PUBLISHED = ladder.BUILDER | {"teacher.replay": 0, "teacher.regret": "absolute"}


@pytest.mark.parametrize(
    ("curriculum", "students", "expected"),
    [
        ("paired", 2, [8 - 3, 0, 6 - 1]),
        ("population-paired", 3, [8 - 2, 9 - 3, 7 - 3]),
        ("minimax", 1, [-3, -6, -1]),
    ],
)
def test_the_teachers_reward_matches_a_hand_worked_one(curriculum, students, expected):
    runner = ladder.runner(curriculum, PUBLISHED)
    assert runner.students == students
    assert runner.teacher_reward(BEST[:students], MEAN[:students]).tolist() == expected


def test_with_flexible_roles_the_better_student_is_the_antagonist():
    assert ladder.runner("paired").teacher_reward(BEST[:2], MEAN[:2]).tolist() == [1, 5, 1]


def test_regret_is_worked_out_from_every_episode_that_each_student_played_on_a_design(monkeypatch):
    runner, games = ladder.runner("paired", PUBLISHED), []
    trial = runner.trial

    def watched(self, student, rollout):
        seen = rollout.levels, rollout.episode_return, rollout.outcome.done
        jax.debug.callback(
            lambda *arrays: games.append(jax.device_get(arrays)), *seen, ordered=True
        )
        return trial(student, rollout)

    monkeypatch.setattr(type(runner), "trial", watched)
    rewards = jax.jit(runner.update)(runner.init(KEY))[1]["trained_on"]["score"]
    jax.effects_barrier()
    (levels, ours, done), (antagonists_levels, theirs, _) = games
    assert same(levels, antagonists_levels) and same(levels[::2], levels[1::2])
    pairs = [np.s_[:, first : first + 2] for first in (0, 0, 2, 2, 4, 4)]
    expected = [max(theirs[p][done[p]].max() - ours[p][done[p]].mean(), 0) for p in pairs]
    assert any(expected) and rewards.tolist() == pytest.approx(expected, abs=1e-6)


def test_relative_regret_ignores_the_size_of_returns_and_is_0_on_an_impossible_level():
    regret, best = jnp.array([10.0, 100, 20, 0]), jnp.array([20.0, 200, 20, 0])
    assert relative(regret, best).tolist() == [0.25, 0.25, 1, 0]
    assert relative(jnp.array([5.0, 5, 5]), jnp.array([-0.01, 0, -10])).tolist() == [1, 1, 0.25]


def test_students_replay_earlier_designs_and_the_teacher_is_paid_for_new_ones_alone():
    runner = ladder.runner("paired", ladder.BUILDER | {"plr.min_fill": 0.2})
    state, update, designed, replays = runner.init(KEY), jax.jit(runner.update), set(), 0
    for _ in range(5):
        ready, (state, metrics) = runner.ready(state.buffer), update(state)
        levels, paid = (np.array(metrics["trained_on"][name]) for name in ("level", "score"))
        assert set(levels[4:]) <= (designed if ready else set(levels[:4]))
        assert np.isnan(paid[4:]).all() and ((paid[:4] >= 0) & (paid[:4] <= 1)).all()
        assert metrics["design_height"] == levels[:4].mean()
        designed, replays = designed | set(levels[:4]), replays + ready
    assert replays >= 2 and set(state.buffer.tasks[: state.buffer.count].tolist()) == designed


def test_without_replay_there_is_no_buffer_and_its_settings_are_said_to_be_unused():
    plan = make_plan("quick", ladder.settings("paired", PUBLISHED))
    assert jax.eval_shape(plan.runner(1).init, KEY).buffer is None
    assert plan.notes[0].startswith("Not used, because teacher.replay is 0: plr.score, plr.buffer")
    assert not make_plan("quick", {"curriculum": "paired"}).notes
    (note,) = make_plan("quick", {"curriculum": "paired", "teacher.entropy": 1}).notes
    assert note == "Not used, because teacher.kind is chooser: teacher.entropy."
    assert not make_plan("paper", {"curriculum": "paired"}).notes


def test_a_replay_that_rounds_down_to_no_env_is_noted():
    (note,) = ladder.runner("paired", {"teacher.replay": 0.3}).notes()
    assert note.startswith("Nothing is replayed: teacher.replay (0.3) of 6 envs")
    assert ladder.runner("paired", {"teacher.replay": 0.34}).notes() == []


def test_teacher_protagonist_and_antagonist_start_apart_and_all_learn():
    runner = ladder.runner("paired", ladder.BUILDER)
    before = runner.init(KEY)
    after = jax.jit(runner.update)(before)[0]

    def weights(state):
        return [
            who.player.params for who in (state.student, state.teacher, take(state.antagonist, 0))
        ]

    assert not any(map(same, weights(before), weights(after)))
    assert not same(weights(before)[0], weights(before)[2])


@pytest.mark.parametrize(("curriculum", "low", "high"), [("minimax", 0, 150), ("paired", 650, 888)])
def test_a_teacher_learns_to_build_what_it_is_paid_for_from_legal_choices(curriculum, low, high):
    """Students who never improve earn least on the low levels, and differ most on the high ones."""
    changes = {"envs": 64, "steps": 64 * 4 * 60, "ppo.learning_rate": 1e-9} | PUBLISHED
    run = ladder.train(curriculum, changes | {"teacher.learning_rate": 0.03, "teacher.entropy": 0})
    heights = run.logs["level_height"]
    assert 350 < heights[0] < 550 and low <= heights.tail(5).mean() <= high
    assert not run.snapshots["level"].str.contains("9").any()


def test_a_chooser_follows_its_pay_as_that_moves_and_a_frozen_one_does_not():
    runner = ladder.runner("paired", {"envs": 64, "teacher.replay": 0, "teacher.repeats": 1})
    state = jax.jit(runner.init)(KEY)
    students = join_stacks(take(state.student, None), state.antagonist)

    @jax.jit
    def heights(rate):
        own = replace(runner, teacher=runner.teacher.model_copy(update={"learning_rate": rate}))

        def one_round(teacher, now):
            features, designs = own.design(now[0], teacher, students)
            height = designs % ladder.EDIT
            pay = (abs(height - now[1]) < 150).astype(float)
            return own.teach(now[0], teacher, features, pay, state.student)[0], height

        wanted = jnp.repeat(jnp.array([850, 150]), 40)
        return jax.lax.scan(one_round, state.teacher, (jax.random.split(KEY, 80), wanted))[1]

    learned, frozen = heights(0.003), heights(0.0)
    assert learned[35:40, :48].mean() > 750 and learned[75:, :48].mean() < 250
    assert 350 < frozen[35:40, :48].mean() < 650 and 350 < frozen[75:, :48].mean() < 650
    fresh = learned[:, 48:]  # The generator's, whatever the teacher has learned.
    assert 450 < fresh[:40].mean() < 550 and 450 < fresh[40:].mean() < 550


def test_neither_the_teacher_nor_its_pay_reads_the_analysis_of_a_kitchen(monkeypatch):
    runner = make_plan("quick", TINY | {"curriculum": "paired"}).runner(1)
    monkeypatch.setattr(type(runner), "_as_round", lambda *_: None)  # That is for the logs.
    called = set()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
    try:
        jax.eval_shape(
            partial(type(runner).update.__wrapped__, runner), jax.eval_shape(runner.init, KEY)
        )
    finally:
        sys.setprofile(None)
    assert {"features", "teacher_reward"} <= called and not {"analyse", "describe"} & called


@pytest.mark.parametrize(
    "changes", [{"view": "grid"}, {"network.critic": "mappo", "network.shared_trunk": False}]
)
def test_a_chooser_takes_a_large_view_and_a_central_critic(changes):
    runner = make_plan("quick", TINY | {"curriculum": "paired"} | changes).runner(1)
    state = jax.eval_shape(runner.init, KEY)
    assert state.teacher.features.shape[2] <= 512
    assert jax.tree.leaves(jax.eval_shape(runner.update, state)[0]) == jax.tree.leaves(state)
