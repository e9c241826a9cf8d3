"""`ok.fit`, with runners that no `Config` has made."""

import inspect
import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import ladder
import numpy as np
import pytest
from helpers import KEY, ROOT, same

import ocued_kit as ok
from ocued_kit import runners
from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import take
from ocued_kit.runners.runner import CURRICULA

ENV = ladder.Ladder()
PLAYER = runners.new_player(ENV, "rung", hidden=[8])
PPO = runners.PPOSettings(epochs=1, minibatches=2)
SIZES = {"envs": 8, "rollout_steps": 2}
DR = runners.DomainRandomisation(ENV, PLAYER, PPO, **SIZES)
ROBUST = runners.RobustPLR(ENV, PLAYER, PPO, plr=runners.PLRSettings(buffer_size=10), **SIZES)


def plain(state):
    return state.replace(key=jax.random.key_data(state.key))


@pytest.mark.always
def test_fit_equals_a_plain_loop_and_leaves_its_input_and_the_folder_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state = first = jax.jit(ROBUST.init)(KEY)
    fitted, stacked = ok.fit(ROBUST, first, 6)
    update = jax.jit(ROBUST.update)
    for index in range(6):
        state, metrics = update(state)
        counters = {"round": index + 1, "steps_learned": state.student.steps}
        np.testing.assert_equal(*jax.device_get((take(stacked, index), metrics | counters)))
    assert same(plain(fitted), plain(state)) and set(stacked["replayed"].tolist()) == {True, False}
    assert same(plain(ok.fit(ROBUST, first, 6)[0]), plain(state)) and not list(tmp_path.iterdir())


def test_it_ends_early_at_a_round_or_at_a_count_of_steps():
    fit, state = jax.jit(ok.fit, static_argnums=(0, 2)), jax.jit(DR.init)(KEY)
    assert fit(DR, state, 4, (2, 999))[1]["round"].tolist() == [1, 2, 0, 0]
    assert fit(DR, state, 4, (9, 65))[1]["steps_learned"].tolist() == [32, 64, 96, 0]


def test_seeds_and_learning_rates_under_vmap_match_runs_of_their_own():
    def weights(runner, seed):
        state, _ = ok.fit(runner, runner.init(jax.random.key(seed)), 3)
        return state.student.player.params["actor_head"]["kernel"]

    mapped = jax.jit(jax.vmap(lambda seed, rate: weights(DR.with_ppo(learning_rate=rate), seed)))
    found = mapped(jnp.array([0, 1, 1]), jnp.array([0.01, 0.01, 0.1]))
    quick = PPO.model_copy(update={"learning_rate": 0.1})
    alone = jax.jit(lambda: weights(runners.DomainRandomisation(ENV, PLAYER, quick, **SIZES), 1))()
    np.testing.assert_allclose(found[2], alone, atol=1e-4)
    assert abs(np.diff(found, axis=0)).max((1, 2)).min() > 0.01


@pytest.mark.parametrize("curriculum", ladder.CURRICULA)
def test_every_curriculum_needs_no_settings_and_takes_a_traced_rate(curriculum):
    def returns(rate):
        runner = CURRICULA[curriculum](ENV, PLAYER, **SIZES).with_ppo(learning_rate=rate)
        return ok.fit(runner, runner.init(jax.random.key(0)), 5)[1]["train_return"]

    assert jax.eval_shape(returns, 0.1).shape == (5,)


def test_a_users_check_may_compute_where_fit_is_traced():
    class Careful(runners.DomainRandomisation):
        def check(self):
            if jnp.min(self.given_levels) < 0:
                raise ok.KitError("A level is negative.")

    def traced(*levels):
        runner = Careful(ENV, PLAYER, PPO, given_levels=np.array(levels), **SIZES)
        return jax.eval_shape(lambda: ok.fit(runner, runner.init(KEY), 2)[1]["round"])

    assert traced(1, 2).shape == (2,)
    with pytest.raises(ok.KitError, match="is negative"):
        traced(1, -2)


def test_a_first_round_may_fill_extra():
    class Late(runners.DomainRandomisation):
        def update(self, state):
            seen = jnp.ones(2) if state.extra is None else state.extra + 1
            return state.replace(extra=seen), {"seen": seen[0]}

    runner = Late(ENV, PLAYER, PPO, **SIZES)
    assert ok.fit(runner, jax.jit(runner.init)(KEY), 3)[1]["seen"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ok.fit(DR, None, 0), "rounds must be 1 or more"),
        (lambda: ok.fit(runners.PLR(ENV, PLAYER, envs=6), None, 1), r"envs \(6\) must be divis"),
        (lambda: ok.fit(runners.PLR(ENV, PLAYER, rollout_steps=3), None, 1), "whole episodes"),
        (lambda: DR.with_ppo(learning_rat=1), "Did you mean 'learning_rate'"),
        (lambda: DR.with_ppo(epochs=2), "Unknown real number of PPO 'epochs'"),
        (lambda: runners.new_player(ENV, "rung", hiden=[1]), "Did you mean 'hidden'"),
        (lambda: runners.new_player(ENV, "route"), "'route' is for the kitchen"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ok.KitError, match=message):
        call()


@pytest.mark.parametrize("curriculum", ladder.CURRICULA)
def test_an_update_fits_on_a_screen_and_reports_nothing(curriculum):
    source = inspect.getsource(CURRICULA[curriculum].update)
    assert source.count("\n") <= 24 and not re.search(r"report(?!ed)|metrics|describe", source)


@pytest.mark.parametrize("kind", [runners.DomainRandomisation, runners.PLR])
def test_a_round_runs_through_the_ten_files_that_the_docs_walk_through(kind):
    env, files = kitchen.Kitchen(), set()
    runner = kind(env, runners.new_player(env, "local"))
    state = jax.eval_shape(runner.init, KEY)
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        jax.eval_shape(runner.update, state)
    finally:
        sys.setprofile(None)
    package = Path(ok.__file__).parent
    ours = {Path(f).relative_to(package).as_posix() for f in files if package in Path(f).parents}
    # Not counted: the environment behind its methods, and looking up a name.
    ours = {name for name in ours if not name.startswith(("envs/", "registry.py"))}
    page = (ROOT / "docs/development.md").read_text()
    listed = set(re.findall(r"^\| \d+ \| `(\S+\.py)`", page, re.MULTILINE))
    assert "learning/ppo.py" in ours and len(ours) <= 10
    assert ours == listed if kind is runners.PLR else ours - listed == {"runners/dr.py"}
