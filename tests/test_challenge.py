"""The planner, and the conditions under which the preset `challenge` trains it."""

from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest

import ocued_kit as ok
from ocued_kit.challenge import centring
from ocued_kit.challenge.planner import FIRST_COST, Planner
from ocued_kit.envs import kitchen
from ocued_kit.envs.contract import Observation
from ocued_kit.envs.kitchen import codes, grid_view
from ocued_kit.envs.kitchen.looks import LOOKS
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning import rollout
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.policy import SHIPPED

KEY, ENV = jax.random.key(0), kitchen.Kitchen()
RING = kitchen.Level.from_text("""
    WWWWPWW
    OA    W
    W WWW X
    W   A W
    WWBWWWW
""")
SEARCHES = {"analysis", "paths", "chores", "scripted", "oracle"}
SEARCHES |= {"route_view", "team_view"}


@cache
def scrambled():
    """The preset's runner, and a player whose every weight is random."""
    runner = make_plan("challenge", {"envs": 16, "network.hidden": [16]}).runner(1)
    like = observation_shape(ENV, runner.player.view)
    shapes = jax.eval_shape(lambda: initial_params(KEY, runner.player.network, like))
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: rng.normal(0, 0.2, x.shape).astype(x.dtype), shapes)
    return runner, runner.player.replace(params=params)


@cache
def grids():
    """[time, 1, agent, ...]: one kitchen, with its chefs and its food anywhere."""
    rng, start = np.random.default_rng(0), jax.device_get(ENV.reset(KEY, RING.padded(6, 9)))
    cells = start.level.cells

    def anywhere():
        onions = rng.integers(4, size=cells.shape) * (cells == codes.POT)
        changes = {
            "position": rng.choice(np.argwhere(cells == codes.FLOOR), 2, replace=False),
            "facing": rng.integers(4, size=2),
            "holding": rng.integers(4, size=2),
            "items": rng.integers(4, size=cells.shape) * (cells == codes.COUNTER),
            "onions": onions,
            "timers": rng.integers(3) * (onions == codes.FULL),
        }
        like = {name: np.asarray(getattr(start, name)) for name in changes}
        return start.replace(**{name: x.astype(like[name].dtype) for name, x in changes.items()})

    return np.stack([ENV.observe(anywhere()) for _ in range(40)])[:, None]


@jax.jit
def log_probs(player, grid):
    seen = Observation(grid, jnp.zeros(grid.shape[:3], bool))
    return player.unroll(player.blank_memory(grid.shape[1:3]), seen)[1]


def costs_to_go(costs, grid):
    params = {"costs": np.array(costs, "float32"), "mixes": np.zeros((12, 2), "float32")}
    return jax.jit(lambda grid: Planner(1).apply({"params": params}, grid, method="iterate"))(grid)


def test_every_cell_that_the_grid_view_can_show_has_a_token():
    found = np.asarray(jax.jit(centring.codes)(grid_view.TABLE[: len(LOOKS)]))
    assert set(found) == {0, *centring.CODES}
    is_floor = [look.cell == codes.FLOOR and look.chef != 1 for look in LOOKS]
    assert (found == 0).tolist() == is_floor


def test_a_fresh_planner_does_not_know_that_counters_are_in_the_way():
    cells = np.indices(RING.size).reshape(2, -1)
    straight = np.abs(cells[:, :, None] - cells[:, None]).sum(0)
    found = costs_to_go([0] * 6, ENV.observe(ENV.reset(KEY, RING))[:1])[0]
    np.testing.assert_allclose(found, FIRST_COST * straight, atol=1e-4)


def test_once_furniture_is_costly_it_finds_the_way_round():
    found = costs_to_go([0, 0, 0, 0, 0, 1], ENV.observe(ENV.reset(KEY, RING))[:1])[0]
    to_pot = np.asarray(found[:, 4] / FIRST_COST).reshape(RING.size)
    assert to_pot[[1, 3], 1:6].round(2).tolist() == [[4, 3, 2, 1, 2], [6, 7, 6, 5, 4]]
    assert to_pot[2, 3] > 50


def test_the_plan_is_the_same_at_every_step_of_an_episode():
    found = costs_to_go([0.5, 0.4, 0.3, 0.2, 0.1, -0.1], grids().reshape(-1, 6, 9, 26))
    assert (found == found[0]).all()


def test_planning_once_changes_no_choice():
    _, player = scrambled()
    planned = jax.jit(type(player).with_plan)(player, Observation(grids()[-1], None))
    assert planned.plan.shape == (1, 54, 54)
    np.testing.assert_allclose(log_probs(planned, grids()), log_probs(player, grids()), atol=1e-4)
    other_plan = planned.replace(plan=2 * planned.plan)
    assert not np.allclose(log_probs(other_plan, grids()), log_probs(player, grids()), atol=1e-2)


def test_in_a_turned_kitchen_it_makes_the_turned_choices():
    _, player = scrambled()
    was = [codes.RIGHT, codes.LEFT, codes.DOWN, codes.UP]  # What is up, down, right and left now.
    channels = [0, 1, *np.add(2, was), *np.add(6, was), *range(10, 26)]
    turned = np.rot90(grids(), axes=(3, 4))[..., channels]
    expected = log_probs(player, grids())[..., [*was, codes.STAY, codes.INTERACT]]
    np.testing.assert_allclose(log_probs(player, turned), expected, atol=1e-3)


def test_another_view_is_refused():
    with pytest.raises(ok.KitError, match="Set view=grid"):
        ok.train("challenge", settings={"view": "local"})


def test_the_policy_is_given_the_papers_grid_alone_and_its_actions_are_the_plain_ones():
    runner, player = scrambled()

    @jax.jit
    def play(player):
        seats = runner.seats(runner.init(KEY).student.replace(player=player))
        played = rollout.play(runner.env, KEY, runner.new_levels(KEY), seats, 30)
        return played, jax.vmap(jax.vmap(ENV.observe))(played.state)

    played, papers = play(player)
    seen, agents = played.learner.observation, played.learner.agents
    envs = np.arange(len(agents))[:, None]
    assert len(jax.tree.leaves(seen.replace(first=None))) == 1
    np.testing.assert_array_equal(seen.own[1:], papers[:-1, envs, agents])
    chosen = played.learner.decision.action
    np.testing.assert_array_equal(chosen, played.actions[:, envs, agents])
    assert set(np.unique(chosen)) == set(range(6))
    # Nothing else reached it while it played: the grids alone give the same chances again.
    again = np.take_along_axis(log_probs(player, seen.own), chosen[..., None], -1)[..., 0]
    np.testing.assert_allclose(again, played.learner.decision.log_prob, atol=1e-4)


def frames_in_its_trace(eqn):
    """JAX reuses the trace of a function, so the frames outside it may be an earlier caller's."""
    frames = eqn.source_info.traceback.frames
    return takewhile(lambda frame: not frame.function_name.startswith("trace_to_jaxpr"), frames)


def code_behind(jaxpr):
    """The kit's modules and functions that wrote any operation of a program."""
    frames = {frame for eqn in jaxpr.eqns for frame in frames_in_its_trace(eqn)}
    found = {
        (Path(f.file_name).stem, f.function_name) for f in frames if "ocued_kit" in f.file_name
    }
    return found.union(*map(code_behind, jax.extend.core.subjaxprs(jaxpr)))


def code_of_a_round(runner):
    return code_behind(jax.make_jaxpr(runner.update)(jax.eval_shape(runner.init, KEY)).jaxpr)


def test_a_round_uses_the_papers_generator_and_edits_and_no_search_of_ours():
    runner = make_plan("challenge", {}).runner(1)
    assert runner.env == kitchen.Kitchen(generator="paper") and runner.given_levels is None
    assert runner.partner is None or runner.partner.twin.params is None  # Only ever itself.
    used = code_of_a_round(runner)
    assert {("generators", "random_level"), ("generators", "mutate")} <= used
    assert {("named", "is_test_kitchen"), ("planner", "Planner.iterate")} <= used
    used.remove(("paths", "mark"))  # The mask of one cell: edits leave the chefs' cells alone.
    assert not {module for module, _ in used} & SEARCHES
    assert not {name for _, name in used} & {"random_rooms", "empty_room"}


def test_that_check_would_notice_a_search_or_another_generator():
    used = code_of_a_round(make_plan("quick", {}).runner(1))
    assert {"paths", "route_view"} <= {module for module, _ in used}
    assert ("generators", "random_rooms") in used


def test_the_shipped_policy_is_what_the_preset_trains():
    shipped = ok.load_run("challenge").config
    own = make_plan("challenge", {"seed": shipped.seed}).config
    assert own.model_copy(update={"anneal_steps": own.steps}) == shipped


def test_the_second_stage_has_the_same_view_and_generator_and_its_network_uses_no_search():
    runner = make_plan(SHIPPED["challenge-partners"] / "config.json", {}).runner(1)
    assert runner.env == kitchen.Kitchen(generator="paper") and runner.given_levels is None
    assert runner.player.view == kitchen.GridView()
    used = code_of_a_round(replace(runner, partner=None))
    used -= {("paths", "mark"), ("team_view", "watched")}  # The latter only scales what it read.
    assert ("patience", "PatientNetwork.__call__") in used
    assert not {module for module, _ in used} & SEARCHES


def test_the_shipped_policy_has_learned_that_furniture_is_in_the_way():
    params = {"params": ok.load_policy("challenge").params["actor_planner"]}
    grid = ENV.observe(ENV.reset(KEY, RING))[0]
    cost = np.asarray(jax.jit(partial(Planner(12).apply, method="cost"))(params, grid))
    is_floor = np.asarray(RING.cells) == codes.FLOOR
    assert cost[~is_floor].min() > 15 * cost[is_floor].max()


def test_the_shipped_policy_cooks_in_every_test_kitchen_and_in_one_larger_than_any_it_saw():
    wide = """
        WWWWPWWWWWW
        OA        W
        W WWW WWW X
        W         W
        W WWW WW AW
        W         W
        WWWWWBWWWWW
    """
    played = ok.evaluate("challenge", ["test", wide], episodes=12)
    means = played.groupby("level", sort=False)["return"].mean()
    assert means[:5].mean() >= 200 and means[:5].min() >= 100 and means.iloc[5] >= 60
    assert played["solved"].mean() >= 0.95
