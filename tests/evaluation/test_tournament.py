import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import toy
from helpers import STORED, level

import ocued_kit as ok
from ocued_kit import plots
from ocued_kit.envs import kitchen

POPULATION = STORED / "format-3/population"
# The chef on the left has the onions, the one on the right all else.
SPLIT = level("WWWWWPW", "OA W AX", "WWWWWBW")


def games(policy, seed, partner_seed, returned, skill="high"):
    columns = {"policy": policy, "seed": seed, "partner": "them", "level": "here", "seat": [0, 1]}
    columns |= {"partner_seed": partner_seed, "skill": skill, "own_onions": 1, "their_onions": 3}
    return pd.DataFrame(columns | {"return": returned, "solved": returned > 20})


def test_work_is_counted_for_whoever_did_it():
    played = ok.cross_play("scripted", {"split-1": SPLIT}, "scripted", episodes=1)
    left, right = played.to_dict("records")
    assert left["return"] > 100 and played["group"].tolist() == ["split"] * 2
    assert left["own_onions"] == left["own_plates"] == left["own_deliveries"] == 0
    assert right["their_onions"] == right["their_plates"] == right["their_deliveries"] == 0
    for game, who in ((left, "their"), (right, "own")):
        soups = game["return"] / 20
        assert game[f"{who}_deliveries"] == soups and game[f"{who}_plates"] - soups in (0, 1)
        assert 3 * soups <= game[f"{who}_onions"] <= 3 * soups + 6


def test_every_seed_meets_every_member_in_both_seats():
    runs, cue = toy.train(seeds=2), {"cue": jnp.array(1)}
    played = ok.cross_play({"a": runs, "b": "stay"}, cue, {"one": runs[0]}, episodes=3)
    sizes = played.groupby(["policy", "seed", "seat"]).size()
    assert list(sizes.index.droplevel("seat").unique()) == [("a", 0), ("a", 1), ("b", 0)]
    assert set(sizes) == {3}
    direct = ok.evaluate(runs[1].policy, cue, runs[0].policy, episodes=3)
    assert played.query("seed == 1")["return"].tolist() == direct["return"].tolist()

    played = ok.cross_play(["stay", "specialist"], partners=POPULATION, episodes=1)
    assert set(played.groupby(["policy", "member", "seat"]).size()) == {1} and len(played) == 12
    assert ok.cross_play_table(played, "skill").loc["stay"].index.get_level_values(1).tolist() == [
        *("low", "mid", "high", "mean")
    ]
    assert len(plots.cross_play_returns(played).patches) == 4
    assert len(plots.work_shares(played).get_xticklabels()) == 3
    assert len(plots.cross_play_matrix(played).texts) == 2


def test_the_table_gives_shares_and_an_interval_over_both_kinds_of_seed():
    three = range(3)
    rows = [games("specialist", 0, partner, 100) for partner in three]
    rows += [games("by own", seed, n, 40 + 10 * seed) for seed in three for n in three]
    rows += [games("by theirs", 0, partner, 40 * partner) for partner in three]
    rows += [games("by both", seed, n, 40 + 10 * (seed + n)) for seed in three for n in three]
    rows += [games("two seeds", seed, n, 40 + 20 * seed) for seed in (0, 1) for n in three]
    rows += [games("once", 0, 0, 60)]
    table = ok.cross_play_table(pd.concat(rows, ignore_index=True)).xs("mean", level="level")
    one, both = 4.302653 / 3**0.5, 2.776445 * (2 / 3) ** 0.5  # Student's t, with 2 and 4 degrees.
    expected = [
        [100, 100, 100, 1, 1, 0.25],
        [50, 50 - 10 * one, 50 + 10 * one, 0.5, 1, 0.25],
        [40, 40 - 40 * one, 40 + 40 * one, 0.4, 2 / 3, 0.25],
        [60, 60 - 10 * both, 60 + 10 * both, 0.6, 1, 0.25],
        [50, np.nan, np.nan, 0.5, 1, 0.25],
        [60, np.nan, np.nan, 0.6, 1, 0.25],
    ]
    np.testing.assert_allclose(table, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "No policy was given"),
        (("stay", "rooms-0"), "only, and not for rooms-0"),
        (("held-out",), "is a population"),
        (("stay", None, "held-out/nowhere"), "no such policy"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(ok.KitError, match=message):
        ok.cross_play(*arguments)


def test_the_suite_is_new_and_grouped_by_what_it_demands():
    env = kitchen.Kitchen()
    suite = env.suites()["suite"]()
    assert len(set(suite.values()) - set(kitchen.validation_levels().values())) == 300
    for group in ("solo", "narrow", "handoff"):
        facts = list(map(kitchen.analyse, env.suites()[f"suite_{group}"]().values()))
        assert len(facts) == 100 and all(fact.solvable for fact in facts)
        assert {bool(fact.needs_handoff) for fact in facts} == {group == "handoff"}
    assert env.is_test_level(kitchen.load_level("narrow-7"))
    assert not env.is_test_level(kitchen.load_level("rooms-7"))


def test_each_test_kitchen_has_eight_turns():
    env = kitchen.Kitchen()
    turns = env.suites()["test_turned"]()
    assert len(set(turns.values())) == 40 and all(map(env.is_test_level, turns.values()))
    assert turns["cramped_room_turned-0"].to_text() == "WWPWW\nOAA O\nW   W\nWBWXW"
    assert turns["cramped_room_turned-1"].to_text() == "WOWW\nW  X\nP2 W\nW1 B\nWOWW"
    assert turns["cramped_room_turned-4"].to_text() == "WWPWW\nO 21O\nW   W\nWXWBW"


def test_several_seeds_of_a_partner_play_as_a_population(tiny_run):
    played = ok.cross_play("stay", "rooms-0", {"mine": [tiny_run, tiny_run.folder]}, episodes=1)
    assert played.groupby(["partner", "partner_seed"]).size().to_dict() == {
        ("mine", 0): 2,
        ("mine", 1): 2,
    }
