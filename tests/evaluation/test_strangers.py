import json
import shutil
from functools import cache

import jax
import numpy as np
import pytest
from helpers import ENV, KEY, TINY, level

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.stacks import stack, take
from ocued_kit.evaluation import crossplay
from ocued_kit.evaluation.partners import BlindPlayer, NoView
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning import rollout
from ocued_kit.models.policy import SHIPPED

RULES = "held-out-rules"
STAYS = BlindPlayer(NoView(), (codes.STAY,))
KITCHENS = {  # Chef 2 is walled in, or in `barred` stands on the short way from onions to pot.
    "ring": level("WWPWPWWWW", "O1    W2W", "W WWW WWW", "B     XWW", "WWWWWWWWW", "W" * 9),
    "barred": level("WWWWWPWWW", "O1 2  WWW", "W WWW XWW", "W     BWW", "WWWWWWWWW", "W" * 9),
    "split": level("WWWPWWWWW", "O1W2WWWWW", "W W WWWWW", "B W WWWWW", "WWWXWWWWW", "W" * 9),
}


@jax.jit
def play(player):
    seats = rollout.side_by_side(player, STAYS, np.zeros(len(KITCHENS), int))
    played = rollout.play(ENV, KEY, stack(list(KITCHENS.values())), seats)
    return played.state, played.returns()


@cache
def alone(name, place="ring"):
    """Each state, and the return, of a follower in seat 0 beside one who never moves."""
    states, returns = play(ok.load_policy(f"{RULES}/{name}.safetensors").player)
    index = list(KITCHENS).index(place)
    return jax.tree.map(lambda x: np.asarray(x)[:, index], states), returns[index]


def test_every_cook_makes_soup_alone_and_no_helper_does(optimised):
    members = ok.load_population(RULES).members
    cooks = {name for name in members if alone(name)[1] >= 40}
    assert cooks == {name for name, member in members.items() if member.meta.skill == "cook"}
    assert len(cooks) == 10 and len(members) == 14


def test_a_helper_does_its_own_job_only():
    assert set(alone("onions")[0].holding[:, 0]) == {codes.NOTHING, codes.ONION}
    assert alone("onions")[0].onions[-1].sum() == 2 * codes.FULL
    assert not alone("plates")[0].holding.any()


@pytest.mark.parametrize(
    ("name", "columns"), [("first-pot", [2]), ("last-pot", [4]), ("onions", [2, 4])]
)
def test_some_use_one_pot_and_one_counter(name, columns):
    assert np.flatnonzero(alone(name)[0].onions.any((0, 1))).tolist() == columns
    rows = {"first-pot": [1], "last-pot": [3], "onions": [1, 2, 3]}[name]
    assert np.flatnonzero(alone(name, "split")[0].items[:, :, 2].any(0)).tolist() == rows


@pytest.mark.parametrize(("name", "way"), [("clockwise", 1), ("anticlockwise", -1)])
def test_some_always_circle_one_way(name, way):
    row, column = (alone(name)[0].position[:, 0] - [2, 3]).T
    turns = np.diff(np.unwrap(np.arctan2(row, column)))
    assert (way * turns >= 0).all() and abs(turns.sum()) > 20 * np.pi


def test_one_is_slow_one_idles_and_one_leaves_things_about():
    assert alone("slow")[1] < 0.7 * alone("stubborn")[1]
    places = alone("doorway")[0].position[:, 0]
    assert all((places[end - 15 : end] == places[end - 1]).all() for end in range(80, 401, 80))
    assert alone("untidy")[0].items[-1].astype(bool).sum() >= 5


def test_a_stubborn_one_pushes_for_ever_where_others_go_round_or_back_off():
    assert (alone("stubborn", "barred")[0].position[10:, 0] == [1, 2]).all()
    assert alone("roundabout", "barred")[1] >= 40
    assert len(np.unique(alone("last-pot", "barred")[0].position[10:, 0], axis=0)) > 1


@pytest.mark.parametrize("name", [RULES, "held-out-habits"])
def test_nothing_trains_beside_them_or_starts_from_them(name):
    member = next(iter(ok.load_population(name).policies().values()))
    for use in ({"partner": name}, {"partner": member}, {"init": member}):
        with pytest.raises(ok.KitError, match="for testing"):
            make_plan("quick", use)
    with pytest.raises(ok.KitError, match="nothing to learn"):
        make_plan("quick", TINY | {"view": "grid", "network.architecture": "rule-follower"})


@pytest.mark.parametrize(
    ("soup", "end", "stalled"),
    [(299, 399, True), (300, 399, False), (50, 149, False), (200, 149, True)],
)
def test_a_game_stalls_if_its_last_hundred_steps_bring_nothing(soup, end, stalled):
    states, time = take(play(STAYS)[0], (slice(None), slice(1))), np.arange(400)[:, None]
    outcome = ok.Outcome(20.0 * (time == soup), None, time == end, None)
    played = rollout.Rollout(states, np.zeros((400, 1, 2)), outcome, outcome.reward, [])
    assert crossplay._scores(ENV, take(states, 0), played, np.zeros(1, int))["stalled"] == stalled


def test_of_best_sets_returns_against_the_best_response_in_that_kitchen_and_seat(tmp_path):
    shutil.copy(SHIPPED[RULES] / "polite.safetensors", tmp_path)
    best = {"cramped_room": [100, 300], "coord_ring": [0, 0]}
    record = {"population_size": 1, "1": "polite.safetensors", "1_meta": {"best": best}}
    (tmp_path / "population.json").write_text(json.dumps(record))
    tests = kitchen.test_levels()
    levels = {"renamed": tests["cramped_room"], "coord_ring": KITCHENS["ring"]}
    played = ok.cross_play("stay", levels, tmp_path, episodes=1)
    np.testing.assert_array_equal(played["best"], [100, 300, np.nan, np.nan])
    table = ok.cross_play_table(played).droplevel([0, 1])
    assert table.loc["renamed", "of_best"] == played["return"][:2].sum() / 400 > 0
    assert table["of_best"].isna().tolist() == [False, True, True]
    assert table["stalled"].tolist() == [0.5, 0.5, 0.5]
