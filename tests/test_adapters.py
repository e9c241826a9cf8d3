import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ACTIONS, ENV, KEY, level, same
from pettingzoo.test import parallel_api_test, parallel_seed_test

from ocued_kit import KitError
from ocued_kit.adapters.gymnasium import GymnasiumEnv
from ocued_kit.adapters.pettingzoo import PettingZooEnv
from ocued_kit.envs import kitchen

SHORT = kitchen.Kitchen(time_limit=12)
TWO_ROOMS = level("WOWWW", "PAXAW", "WBWWW")
ONE_SOUP = "^!<!" * 3 + "v!<" + "." * 20 + "!>!"
HINTS = 3 * 3 + 5 + 5  # For three onions, a plate and the soup.


def test_pettingzoo_passes_its_own_api_and_seed_tests():
    parallel_api_test(PettingZooEnv(env=SHORT), num_cycles=30)
    parallel_seed_test(lambda: PettingZooEnv(env=SHORT), num_cycles=30)


def test_pettingzoo_gives_the_team_a_soup_and_its_cook_the_hints():
    env = PettingZooEnv(TWO_ROOMS)
    env.reset(seed=0)
    steps = [env.step({"agent_0": ACTIONS[key], "agent_1": kitchen.STAY}) for key in ONE_SOUP]
    seen, rewards, *_, infos = zip(*steps, strict=True)
    assert rewards[-1] == {"agent_0": 20, "agent_1": 20}
    hints = [sum(info[name]["shaped_reward"] for info in infos) for name in env.agents]
    assert hints == [HINTS, 0]
    assert same(np.stack(list(seen[-1].values())), ENV.observe(env.game.scene.state))


def test_a_seed_fixes_a_series_of_different_levels():
    env = PettingZooEnv(env=SHORT)

    def levels(seed):
        return [env.reset(given) and env.game.scene.state.level.to_text() for given in (seed, None)]

    assert levels(1) == levels(1) and len({*levels(1), *levels(2)}) == 4


@pytest.mark.parametrize("name", ["ocued/Maze-v0", "ocued/Kitchen-v0"])
def test_gymnasium_passes_its_checker(name):
    check_env(gymnasium.make(name, render_mode="rgb_array").unwrapped)


def test_the_partner_cooks_and_the_time_limit_truncates():
    rules = kitchen.Kitchen(time_limit=60)
    env = GymnasiumEnv(TWO_ROOMS, "local", rules, partner="scripted", seat=1)
    seen, _ = env.reset(seed=0)
    assert seen in env.observation_space and seen.shape == (21 + 9 * 9 * 9,)
    steps = [env.step(kitchen.STAY) for _ in range(60)]
    _, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    assert sum(rewards) == 20 and not any(info["shaped_reward"] for info in infos)
    assert not any(terminated) and np.flatnonzero(truncated).tolist() == [59]
    with pytest.raises(KitError, match="Call reset"):
        env.step(kitchen.STAY)


def test_the_goal_terminates():
    env = GymnasiumEnv("\n".join([">G".ljust(13, "."), *["." * 13] * 12]), env="maze")
    env.reset(seed=0)
    _, reward, terminated, truncated, _ = env.step(2)
    assert reward == pytest.approx(1 - 0.9 / 250) and terminated and not truncated


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ({"agent_0": 0}, "No action was given for agent_1"),
        ({"agent_0": 6, "agent_1": 0}, "from 0 to 5"),
        ({"agent_0": 0, "agent_1": 1.5}, "whole number"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(actions, cause):
    env = PettingZooEnv(env=SHORT)
    env.reset(seed=0)
    with pytest.raises(KitError, match=cause):
        env.step(actions)
    assert env.game.scene.state.steps_left == 12


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Name the other"),
        ({"env": "maze", "partner": "stay"}, "two agents"),
        ({"env": "maze", "view": "grid"}, "for the kitchen"),
        ({"partner": "stay", "seat": 2}, "seat must be"),
        ({"partner": "held-out"}, "one policy"),
    ],
)
def test_arguments_that_cannot_work_are_refused(arguments, cause):
    with pytest.raises(KitError, match=cause):
        GymnasiumEnv(**arguments)


def test_jaxmarl_logs_the_return_and_then_starts_on_another_level():
    wrappers = pytest.importorskip("jaxmarl.wrappers.baselines")
    from ocued_kit.adapters.jaxmarl import JaxMARLEnv

    levels = [TWO_ROOMS, level("WOWWWW", "PAXA W", "WBWWWW")]
    env = wrappers.LogWrapper(JaxMARLEnv(levels, env=kitchen.Kitchen(time_limit=len(ONE_SOUP))))

    def episode(key):
        def step(state, tick):
            actions = {"agent_0": tick[1], "agent_1": jnp.array(kitchen.STAY)}
            seen, state, _, dones, info = env.step(tick[0], state, actions)
            return state, (seen, dones["__all__"], info, state.env_state.state)

        script = jnp.array([ACTIONS[letter] for letter in ONE_SOUP])
        return jax.lax.scan(step, env.reset(key)[1], (jax.random.split(key, len(script)), script))

    _, (seen, done, info, states) = jax.jit(jax.vmap(episode))(jax.random.split(KEY, 16))
    assert seen["agent_1"].shape[2:] == env.observation_space("agent_1").shape
    assert done[:, -1].all() and not done[:, :-1].any()
    assert (info["returned_episode_returns"][:, -1] == 20).all()
    assert (info["shaped_reward"]["agent_0"].sum(1) == HINTS).all()
    assert (states.steps_left[:, -1] == len(ONE_SOUP)).all()
    changed = (states.level.cells[:, 1:] != states.level.cells[:, :-1]).any((2, 3))
    assert 0 < changed[:, -1].sum() < 16 and not changed[:, :-1].any()
