"""Programs for earlier releases, written as their docs and notebooks wrote them."""

import inspect
import shutil
from dataclasses import replace

import jax
import jax.numpy as jnp
import ladder
import numpy as np
import pytest
import toy
from helpers import KEY, STORED, same

import ocued_kit as ok
from ocued_kit import runners
from ocued_kit.envs.contract import Sight
from ocued_kit.learning import rollout
from ocued_kit.storage import tensor_file


def test_a_rollout_has_its_old_names():
    from ocued_kit.learning.advantages import fade

    env = toy.Cue()
    runner = runners.PLR(env, runners.new_player(env, "glimpse", hidden=[4]))

    @jax.jit
    def experience(key):
        player = runner.new_student(key).player
        seats = rollout.cross_play(player, player, jnp.arange(2), learns=True)
        return player, rollout.play(env, key, jnp.arange(2), seats)

    player, played = experience(KEY)
    seen = played.learner
    assert isinstance(seen, rollout.Experience) and isinstance(seen.sight, Sight)
    assert played.experience == [seen, None] and played.score is played.episode_return
    log_probs = jax.jit(player.replay)(seen.memory, seen.sight.replace(actions=None))[1]
    taken = np.take_along_axis(log_probs, seen.decision.action[..., None], -1)[..., 0]
    np.testing.assert_allclose(taken, seen.decision.log_prob, atol=1e-6)
    assert played.outcome.replace(taught=7).lesson == 7 and fade(1, 3, 0.5) == 2
    assert played.replace(score=1).episode_return == seen.replace(sight=1).observation == 1
    assert rollout.Games(None, None, score=3, memories=[]).score == 3


@pytest.mark.parametrize("kind", [runners.DomainRandomisation, runners.ACCEL])
def test_a_runner_takes_fade_steps(kind):
    runner = kind(env=None, player=None, ppo=None, envs=4, rollout_steps=2, fade_steps=9)
    assert runner.fade_steps == runner.anneal_steps == 9
    assert replace(runner, fade_steps=5).anneal_steps == 5


class Forgetful(runners.PLR):
    """It reads and writes the buffer as `extra`, and adds to the metrics."""

    def update(self, state):
        state, metrics = super().update(state)
        metrics["held"] = state.extra.count
        buffer = state.extra.replace(count=jnp.int32(0))
        return state.replace(extra=buffer), metrics | {"twice": 2 * metrics["train_return"]}


class Copied(runners.PLR):
    """The released `update`, as one copies it from a notebook."""

    def update(self, state):
        key, coin_key, draw_key, level_key, play_key = jax.random.split(state.key, 5)
        buffer = state.extra
        replays = self.replays(coin_key, buffer)
        buffer, levels, _ = jax.lax.cond(
            replays,
            lambda: self.draw(draw_key, buffer),
            lambda: (buffer, self.new_levels(level_key), jnp.zeros(self.envs, int)),
        )
        student, rollout, losses = self.play_and_learn(play_key, state.student, levels)
        buffer, scores = self.offer(buffer, state.student, rollout)
        metrics = self.report(rollout, score=scores) | losses | {"replayed": replays}
        return ok.RunnerState(key, student, buffer), metrics | self.report_buffer(buffer)


class Counting(runners.PLR):
    """It keeps a number of its own beside the buffer."""

    def init(self, key):
        state = super().init(key)
        return state.replace(extra=(state.extra, 0))

    def update(self, state):
        buffer, rounds = state.extra
        state, metrics = super().update(state.replace(extra=buffer))
        return state.replace(extra=(state.extra, rounds + 1)), metrics | {"own": rounds}


def train(kind):
    ok.register_curriculum("older")(kind)
    return ok.train("quick", settings=ladder.settings("plr", {"curriculum": "older"})).logs


def test_a_subclass_of_plr_finds_its_buffer_in_extra():
    logs = train(Forgetful)
    assert logs["held"].between(5, 6).all() and not logs["replayed"].any()
    assert logs["twice"].equals(2 * logs["train_return"])


def test_a_copied_update_and_one_with_more_in_extra_give_the_logs_of_plr():
    plr, counted = train(type("Same", (runners.PLR,), {})), train(Counting)
    assert counted.pop("own").tolist() == list(range(8)) and plr["replayed"].any()
    assert counted.equals(plr) and train(Copied).equals(plr)


def test_extra_stands_for_a_teacher_or_a_shortlist_until_it_holds_something_else():
    state = jax.eval_shape(ladder.runner("paired").init, KEY)
    teacher, rivals = state.extra
    assert teacher is state.teacher and rivals is state.antagonist
    rebuilt = ok.RunnerState(state.key, state.student, (teacher, rivals), state.buffer)
    assert jax.tree.structure(rebuilt) == jax.tree.structure(state)
    swapped = state.replace(extra=(state.student, rivals))
    assert swapped.teacher is state.student and swapped.buffer is state.buffer
    own = state.replace(extra=5)
    assert own.extra == 5 and own.teacher is teacher and own.buffer is state.buffer
    state = jax.eval_shape(ladder.runner("sfl").init, KEY)
    assert state.replace(extra=state.extra.replace(rounds=3)).buffer.rounds == 3


def test_a_state_may_be_subclassed():
    class Mine(ok.RunnerState):
        best: float = 0.0

    assert jax.jit(lambda state: state.replace(best=2 * state.best))(Mine(1, 2, best=3)).best == 6
    assert Mine(1, 2, None, None, 3).best == 3


@pytest.mark.parametrize("curriculum", ["plr", "paired"])
def test_a_copy_of_a_state_holds_nothing_twice(curriculum):
    state = jax.eval_shape(ladder.runner(curriculum).init, KEY)
    assert jax.tree.structure(replace(state, key=KEY)) == jax.tree.structure(state)


def test_extra_holds_a_second_buffer_if_the_first_is_named_too():
    state = jax.eval_shape(ladder.runner("plr").init, KEY)
    both = state.replace(extra=state.buffer.replace(count=7), buffer=state.buffer)
    assert both.extra.count == 7 and both.buffer is state.buffer


def test_help_shows_the_fields_of_a_runner_and_of_its_state():
    assert "rollout_steps" in inspect.signature(ok.Runner).parameters
    assert "student" in inspect.signature(ok.RunnerState).parameters


def test_a_network_may_have_a_field_named_plans():
    class Mine(ok.ActorCritic):
        plans: int = 4

    player = ladder.runner("dr").player
    assert not player.replace(network=Mine(player.network.settings, 2)).plans


def test_the_antagonists_return_is_logged_under_both_names():
    rows, settings = [], ladder.settings("paired")
    logs = ok.train("quick", settings=settings, callback=lambda _, row: rows.append(row)).logs
    assert logs["rival_return"].tolist() == logs["antagonist_return"].tolist()
    assert logs["rival_return"].tolist() == [row["rival_return"] for row in rows]


@pytest.mark.parametrize(
    ("run", "version", "moved"),
    [
        ("format-1/accel", 1, {"buffer/scores": "extra/scores"}),
        ("format-1/sfl", 1, {"buffer/rounds": "extra/rounds"}),
        (
            "format-5/paired",
            1,
            {
                "teacher/optimiser/1/mu/actor_head/bias": "extra/0/optimiser/mu/actor_head/bias",
                "antagonist/player/params/actor_head/bias": "extra/1/player/params/actor_head/bias",
                "student/optimiser/1/count": "student/optimiser/count",
                "buffer/scores": "buffer/scores",
            },
        ),
        ("checkpoint-2/paired", 2, {}),
    ],
)
def test_a_stored_checkpoint_is_taken_up_with_every_array(run, version, moved, tmp_path):
    folder = shutil.copytree(STORED / run, tmp_path / "run")
    path = max(folder.glob("checkpoints/*"))
    _, old = tensor_file.load(path, "checkpoint", version)
    logs = ok.train(folder / "config.json", folder, progress=False).logs  # It only saves again.
    _, new = tensor_file.load(path, "checkpoint", 2)
    assert sorted(x.tobytes() for x in new.values()) == sorted(x.tobytes() for x in old.values())
    assert all(same(new[name], old[before]) for name, before in moved.items())
    assert version == 1 or same(new, old)
    assert "paired" not in run or logs["antagonist_return"].count() == 2
