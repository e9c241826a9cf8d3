"""A table holds one test, and only true seeds share a row."""

import shutil
from dataclasses import replace

import jax.numpy as jnp
import pytest
import toy
from helpers import ROUND, STORED, level, untrained

import ocued_kit as ok
from ocued_kit import runners
from ocued_kit.envs import kitchen
from ocued_kit.experiment import reports
from ocued_kit.experiment.grouping import grouped
from ocued_kit.experiment.plan import make_plan

CUES = jnp.arange(2)
PARKED = ["WWPWWWW", "O1  OWW", "W   W2W", "WBWXWWW"]


def with_card(run, **changes):
    return replace(
        run, policy=ok.Policy(run.policy.card.model_copy(update=changes), run.policy.params)
    )


def with_env(run, **changes):
    """The run as if it had trained with these `env.*` settings."""
    env = run.config.env.model_copy(update=changes)
    return with_card(replace(run, config=run.config.model_copy(update={"env": env})), env=env)


def as_if(run, settings):
    """The run as if it had these settings. Grouping reads no weights."""
    plan = make_plan("quick", toy.SETTINGS | settings)
    config = plan.config.model_copy(update={"anneal_steps": plan.config.anneal_steps or 72})
    return replace(run, config=config, hashes=plan.hashes(), names=plan.names)


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    return toy.train(tmp_path_factory.mktemp("cues") / "base", seeds=3)


def test_one_policy_under_two_time_limits_gets_one_score(capsys):
    chef = ok.load_run("chef-dr")
    table = ok.compare([with_env(chef, time_limit=200), chef], "cramped_room", episodes=2)
    assert list(table.index) == ["dr, env.time_limit=200", "dr, env.time_limit=400"]
    alone = ok.evaluate(chef, "cramped_room", episodes=2)["return"].mean()
    assert table["mean"].tolist() == [alone, alone] and alone > 150
    assert table["improvement"].tolist() == [0.5, 0.5]
    assert "All play with env.time_limit=400" in capsys.readouterr().err


def test_a_baseline_plays_by_the_rules_of_the_policies_beside_it(tiny_run):
    played = ok.cross_play([tiny_run, "scripted"], "cramped_room", "self", episodes=1)
    assert played["return"].tolist() == [0, 0]  # No soup cooks in that run's 20 steps.


def test_a_small_view_limits_every_row_to_the_levels_that_it_can_play(tiny_run):
    small = untrained({"view": "grid", "env.height": 5, "env.width": 5})
    played = ok.cross_play({"any": tiny_run, "small": small}, partners="self", episodes=1)
    fit = ["cramped_room", "coord_ring", "forced_coord"]
    assert played.groupby("policy")["level"].agg(list).tolist() == [fit, fit]


def test_two_environments_cannot_share_a_table(tiny_run, seeds):
    with pytest.raises(ok.KitError, match="not both the kitchen and the cue"):
        ok.compare([tiny_run, seeds[0]])


def test_a_run_that_trained_on_a_test_kitchen_is_marked_in_every_table(tiny_run):
    runs = {"clean": tiny_run, "spoilt": with_card(tiny_run, saw_test_levels=True)}
    table = ok.compare(runs, "cramped_room", episodes=1)
    assert table["seen"].tolist() == [False, True]
    assert reports.readable(table)["runs"].tolist() == ["clean", "spoilt (trained on test levels)"]
    played = ok.cross_play(runs, ["cramped_room", "rooms-0"], "self", episodes=1)
    assert ok.cross_play_table(played)["seen"].tolist() == [False] * 3 + [True, False, True]
    assert ok.summarise(played.query("policy == 'spoilt'"))["seen"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("rows", "is_seen"),
    [
        (PARKED, True),
        (["WWPWWWW", "O1  O2W", "W   WWW", "WBWXWWW"], True),  # The partner touches the onions.
        (["WWPWWWP", "O12 OWW", "W   W W", "WBWXWWW"], True),  # A cell and a pot out of reach.
        (["WWWPWWW", "O W1PWW", "O W W2W", "B W WWW", "WWWXWWW"], True),  # forced_coord
        (["WWPWWWW", "O1  OWW", "W    2W", "WBWXWWW"], False),
    ],
)
def test_a_test_kitchen_is_known_whatever_is_sealed_away_beside_it(rows, is_seen):
    assert make_plan("quick", {"levels": level(*rows)}).card.saw_test_levels == is_seen


def test_a_kitchen_of_the_suite_is_known_when_mirrored():
    rows = kitchen.load_level("narrow-7").to_text().splitlines()
    assert kitchen.Kitchen().is_test_level(level(*(row[::-1] for row in rows)))


def test_a_runner_built_by_hand_refuses_a_held_out_policy_under_any_name(tmp_path):
    ok.load_policy("human-proxy").save(tmp_path / "mine.safetensors")
    proxy, env = ok.load_policy(tmp_path / "mine.safetensors").player, kitchen.Kitchen()
    learner = runners.new_player(env, "route")
    for players in ({"player": learner, "partner": proxy}, {"player": proxy}):
        with pytest.raises(ok.KitError, match="Held-out partners are for testing"):
            runners.DomainRandomisation(env, **players)
    runners.DomainRandomisation(env, learner, partner=ok.load_policy("human-clone").player)


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"anneal_steps": 36}, ["dr", "dr, anneal_steps=36"]),
        ({"partner": "stay"}, ["dr, partner=self", "dr, partner=stay"]),
        ({"wrappers.reward_delay": 1}, ["dr", "dr, wrappers.reward_delay=1"]),
        ({"curriculum": "sfl"}, ["dr", "sfl"]),
        (
            {"curriculum": "sfl", "ppo.entropy_anneal": 0.1},
            ["dr, ppo.entropy_anneal=0.5", "sfl, ppo.entropy_anneal=0.1"],
        ),
    ],
)
def test_runs_that_differ_get_rows_that_name_the_difference(seeds, settings, labels):
    assert list(grouped([seeds[0], as_if(seeds[1], settings | {"seed": 1})])) == labels


def test_a_networks_own_settings_are_named_whatever_the_curricula():
    run = ok.load_run("challenge")
    planner = run.config.planner.model_copy(update={"goals": 0})
    config = run.config.model_copy(update={"planner": planner, "curriculum": "plr"})
    assert list(grouped([run, replace(run, config=config)])) == [
        *("accel, planner.goals=12", "plr, planner.goals=0")
    ]


@pytest.mark.parametrize("role", ["init", "partner"])
def test_a_sweep_over_policies_is_compared_by_their_names(role, seeds, tmp_path):
    toy.train(tmp_path, sweep={role: [str(run.folder) for run in seeds[:2]]}, seeds=2)
    table = ok.compare(tmp_path, CUES, episodes=1)
    assert table["seeds"].to_dict() == {f"dr, {role}=base/seed-{n}": 2 for n in (0, 1)}


def test_policies_with_no_name_or_the_same_one_are_still_told_apart(seeds):
    nameless = [as_if(seeds[0], {"init": run.policy}) for run in seeds[:2]]
    namesakes = [replace(run, names={"init": "best"}) for run in nameless]
    assert len(grouped(nameless)) == len(grouped(namesakes)) == 2


def test_a_label_of_your_own_pools_only_true_seeds_and_hides_no_difference(seeds):
    other = as_if(seeds[0], {"curriculum": "sfl", "seed": 7})
    table = ok.compare({"mixed": [*seeds, other], "first": seeds[0]}, CUES, episodes=1)
    assert table[["seeds", "differs_in"]].T.to_dict("list") == {
        "mixed, curriculum=dr": [3, "curriculum=dr"],
        "mixed, curriculum=sfl": [1, "curriculum=sfl"],
        "first": [1, "curriculum=dr"],
    }
    for runs in ([seeds[0]] * 3, {"mine": [seeds[0], seeds[0].folder]}):
        with pytest.raises(ok.KitError, match="have seed 0"):
            ok.compare(runs)


def test_a_run_that_was_stopped_is_no_seed_of_finished_ones(seeds):
    assert list(grouped([seeds[0], with_card(seeds[1], steps=36)])) == ["dr", "dr, stopped_at=36"]


def test_the_steps_of_every_ancestor_count(seeds, tmp_path):
    child = toy.train(init=seeds[0])
    toy.train(tmp_path, init=child, steps=36)
    stopped = ok.load_run(tmp_path)
    assert stopped.finished and stopped.policy.card.steps == 72 + 72 + 36
    longer = ok.train(tmp_path / "config.json", tmp_path, steps=72, progress=False)
    row = ok.compare(longer, CUES, episodes=1).iloc[0]
    assert row[["steps_learned", "steps_played"]].tolist() == [216, 216]
    assert ok.load_policy("chef").card.steps == 221_184_000


def test_a_run_stored_before_cards_had_ancestors_counts_its_parent(tmp_path):
    folder = shutil.copytree(STORED / "format-1/run", tmp_path / "run")
    shutil.copy(folder / "policy.safetensors", folder / "init.safetensors")
    card = ok.load_policy(folder).card
    assert (card.steps, card.own_steps, card.steps_played) == (4 * ROUND, 2 * ROUND, None)


def test_only_true_seeds_pool_in_a_list_or_a_frame(seeds):
    for policies, cause in [([seeds[0]] * 3, "a copy"), (["chef-plr", "chef-accel"], "not seeds")]:
        with pytest.raises(ok.KitError, match=cause):
            ok.evaluate(policies, CUES)
    played = ok.cross_play(seeds, CUES, "self", episodes=1)
    with pytest.raises(ok.KitError, match="several policies"):
        ok.summarise(played)


def test_seeds_that_ended_with_equal_weights_are_still_compared(seeds):
    twin = replace(seeds[1], policy=seeds[0].policy)
    assert ok.compare([seeds[0], twin], CUES, episodes=1)["seeds"].tolist() == [2]
