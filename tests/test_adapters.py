import copy
import pickle
import shutil
from contextlib import closing

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ACTIONS, ENV, KEY, ROOT, STORED, level, same
from pettingzoo.test import parallel_api_test, parallel_seed_test

from ocued_kit import KitError
from ocued_kit.adapters.gymnasium import GymnasiumEnv
from ocued_kit.adapters.pettingzoo import PettingZooEnv
from ocued_kit.envs import kitchen, maze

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
    assert same(np.stack(list(seen[-1].values())), ENV.observe(env.game.now.state))


def test_a_seed_fixes_a_series_of_different_levels():
    env = PettingZooEnv(env=SHORT)

    def levels(seed):
        return [env.reset(given) and env.game.now.state.level.to_text() for given in (seed, None)]

    assert levels(1) == levels(1) and len({*levels(1), *levels(2)}) == 4


@pytest.mark.parametrize("resets", [[], [None], [0]])
def test_copies_draw_levels_of_their_own_until_they_are_seeded(resets):
    env = PettingZooEnv(env=SHORT)
    for seed in resets:
        env.reset(seed)
    pickled = pickle.dumps(env)
    envs = [env, pickle.loads(pickled), pickle.loads(pickled), copy.deepcopy(env)]

    def starts(seed):
        return {each.reset(seed) and each.state().tobytes() for each in envs}

    assert len(starts(None)) == 4 and len(starts(1)) == 1


def test_the_state_is_what_both_agents_see_and_a_copy_goes_on_from_it():
    env, actions = PettingZooEnv(env=SHORT), {"agent_0": kitchen.UP, "agent_1": kitchen.LEFT}
    with pytest.raises(KitError, match="Call reset"):
        env.state()
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    seen, *_ = env.step(actions)
    assert env.state() in env.state_space and env.state_space.dtype == np.uint8
    assert same(env.state(), np.append(seen["agent_0"], seen["agent_1"]))
    assert same(twin.step(actions)[0], seen)


@pytest.mark.parametrize("view", ["grid", "team"])  # The second begins with route and detour.
def test_the_bounds_are_tight_so_that_no_view_is_taken_for_a_picture(view):
    env = PettingZooEnv(TWO_ROOMS, view)
    env.reset(seed=0)
    steps = [env.step({"agent_0": ACTIONS[key], "agent_1": kitchen.STAY}) for key in ONE_SOUP]
    seen, box = np.array([step[0]["agent_0"] for step in steps]), env.observation_space("agent_0")
    assert all(each in box for each in seen) and not box.low.any() and box.high.all()
    assert (box.high <= seen.reshape(-1, seen.shape[-1]).max(0) + 1).all()


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*ERROR")
def test_forked_workers_are_refused_with_a_remedy_that_works():
    def vector(context):
        return closing(gymnasium.make_vec("ocued/Maze-v0", 1, "async", {"context": context}))

    with vector("fork") as envs, pytest.raises(KitError, match='"context": "spawn"'):
        envs.reset_async(seed=0)
        envs.reset_wait(timeout=60)
    with vector("spawn") as envs:
        assert same(envs.reset(seed=0)[0][0], gymnasium.make("ocued/Maze-v0").reset(seed=0)[0])


@pytest.mark.parametrize("name", ["ocued/Maze-v0", "ocued/Kitchen-v0"])
def test_gymnasium_passes_its_checker(name):
    check_env(gymnasium.make(name, render_mode="rgb_array").unwrapped)


def test_the_partner_cooks_and_the_time_limit_truncates():
    rules = kitchen.Kitchen(time_limit=60)
    env = GymnasiumEnv(TWO_ROOMS, "local", rules, partner="scripted", seat=1)
    seen, _ = env.reset(seed=0)
    assert seen in env.observation_space and seen.shape == (21 + 9 * 9 * 9,)
    steps = [env.step(kitchen.STAY) for _ in range(60)]
    seen, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    assert np.max(seen) == env.observation_space.high.max()
    assert sum(rewards) == 20 and not any(info["shaped_reward"] for info in infos)
    assert not any(terminated) and np.flatnonzero(truncated).tolist() == [59]
    with pytest.raises(KitError, match="Call reset"):
        env.step(kitchen.STAY)


@pytest.mark.always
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
    assert env.game.now.state.steps_left == 12


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Name the other"),
        ({"env": "maze", "partner": "stay"}, "two agents"),
        ({"env": "maze", "view": "grid"}, "for the kitchen"),
        ({"partner": "stay", "seat": 2}, "seat must be"),
        ({"partner": "held-out"}, "one policy"),
        ({"partner": "human-proxy"}, "Held-out partners are for testing.* ok.evaluate"),
        ({"env": "maze", "agent_view_size": 7}, "Unknown keyword 'agent_view_size'.* max_steps"),
        ({"env": "maze", "max_step": 7}, "Did you mean 'max_steps'"),
        ({"env": "maze", "max_steps": 0}, "max_steps must be from 1"),
    ],
)
def test_arguments_that_cannot_work_are_refused(arguments, cause):
    with pytest.raises(KitError, match=cause):
        GymnasiumEnv(**arguments)


@pytest.mark.parametrize(
    "file", ["human-proxy/policy.safetensors", "held-out/cramped_room/seed-1-mid.safetensors"]
)
def test_a_renamed_copy_of_a_held_out_partner_is_refused(file, tmp_path):
    mine = shutil.copy(ROOT / "ocued_kit/shipped" / file, tmp_path / "mine.safetensors")
    with pytest.raises(KitError, match="Held-out partners are for testing"):
        GymnasiumEnv("cramped_room", partner=mine)


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        ({}, 250),
        ({"levels": "Labyrinth"}, 450),
        ({"levels": "carved-3"}, 450),
        ({"levels": "Labyrinth", "max_steps": 7}, 7),
        ({"levels": "Labyrinth", "env": maze.Maze(time_limit=7)}, 7),
    ],
)
def test_a_maze_ends_at_max_steps_or_where_training_or_evaluation_would_end_it(arguments, steps):
    env = gymnasium.make("ocued/Maze-v0", **arguments)
    env.reset(seed=0)
    truncated = [env.step(maze.TURN_LEFT)[3] for _ in range(steps)]
    assert truncated.index(True) + 1 == steps == env.unwrapped.max_steps


def test_a_joint_policy_plays_as_a_partner_with_a_note(capsys):
    GymnasiumEnv("cramped_room", partner=STORED / "format-4/mat.safetensors").reset(seed=0)
    assert "joint policy" in capsys.readouterr().err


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


@pytest.mark.filterwarnings("ignore:OvercookedV2")
def test_jaxmarls_wrappers_count_a_soup_as_they_do_in_its_own_kitchen():
    wrappers = pytest.importorskip("jaxmarl.wrappers.baselines")
    from jaxmarl import make

    from ocued_kit.adapters.jaxmarl import JaxMARLEnv

    script = "<!>^!" * 3 + "<v!^>^" + "." * 20 + "!v>v!"

    def play(env):
        manager = wrappers.CTRolloutManager(wrappers.LogWrapper(env), 1, preprocess_obs=False)
        (seen, state), steps = manager.batch_reset(KEY), []
        for letter in script:
            actions = {"agent_0": np.array([ACTIONS[letter]]), "agent_1": np.array([kitchen.STAY])}
            seen, state, rewards, dones, info = manager.batch_step(KEY, state, actions)
            steps.append((rewards, dones, info["returned_episode_returns"], seen["__all__"].ndim))
        return steps

    rules = kitchen.Kitchen(time_limit=len(script))
    ours = play(JaxMARLEnv(level("WWPWW", "OA AO", "W   W", "WBWXW"), env=rules))
    assert same(ours, play(make("overcooked", max_steps=len(script))))
    rewards, _, logged, _ = ours[-1]
    assert rewards["__all__"] == 20 and (logged == 20).all()


@pytest.mark.filterwarnings("ignore:OvercookedV2")
def test_jaxmarls_state_counts_steps_and_ends_as_its_own_kitchens_does():
    jaxmarl = pytest.importorskip("jaxmarl")
    from ocued_kit.adapters.jaxmarl import JaxMARLEnv

    def clock(env):
        actions = dict.fromkeys(env.agents, jnp.array(kitchen.STAY))
        states = [jax.jit(lambda: env.reset(KEY)[1])()]
        for method in (env.step, env.step_env):
            step = jax.jit(lambda state, method=method: method(KEY, state, actions)[1])
            for _ in range(2):
                states.append(step(states[-1]))
        return env.max_steps, [(int(state.step), bool(state.done)) for state in states]

    theirs = jaxmarl.make("overcooked", max_steps=2)
    expected = 2, [(0, False), (1, False), (0, False), (1, False), (2, True)]
    assert clock(JaxMARLEnv(theirs.layout, max_steps=2)) == clock(theirs) == expected


def test_flat_gives_the_shapes_on_which_jaxmarls_general_ippo_and_mappo_rely():
    wrappers = pytest.importorskip("jaxmarl.wrappers.baselines")
    from ocued_kit.adapters.jaxmarl import JaxMARLEnv

    def first_step(env):
        keys, actions = jax.random.split(KEY, 3), dict.fromkeys(env.agents, jnp.zeros((3, 1), int))
        return jax.eval_shape(
            lambda: jax.vmap(env.step)(keys, jax.vmap(env.reset)(keys)[1], actions)
        )

    env = wrappers.LogWrapper(JaxMARLEnv(TWO_ROOMS, flat=True))
    seen, *_, info = first_step(env)
    assert env.observation_space("agent_0").shape == seen["agent_0"].shape[1:] == (6 * 9 * 26,)
    assert {value.shape for value in info.values()} == {(3, 2)}  # They make one column of each.
    *_, info = first_step(wrappers.OvercookedV2LogWrapper(JaxMARLEnv(TWO_ROOMS)))
    assert info["shaped_reward"]["agent_1"].shape == (3,)
