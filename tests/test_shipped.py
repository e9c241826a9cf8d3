import shutil

import jax
import pandas as pd
import pytest
import ship
from helpers import ROOT, STORED

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.experiment.plan import make_plan
from ocued_kit.models.policy import SHIPPED, SHIPPED_GAMES, weight_shapes
from ocued_kit.running import read_experiment
from ocued_kit.storage.files import read_json

RUNS = sorted(name for name in SHIPPED if not name.startswith(("held-out", "human")))


def test_all_of_it_is_under_fifteen_megabytes():
    files = [file for file in SHIPPED_GAMES.parent.rglob("*") if file.is_file()]
    assert 5e6 < sum(file.stat().st_size for file in files) < 15e6


def test_every_shipped_policy_has_the_weights_of_its_network():
    def shapes(weights):
        return jax.tree.map(lambda x: (x.shape, x.dtype), weights)

    files = list(SHIPPED_GAMES.parent.rglob("*.safetensors"))
    policies = [ok.load_policy(file) for file in files if SHIPPED_GAMES not in file.parents]
    assert len(policies) > 125
    for policy in policies:
        assert shapes(policy.params) == shapes(weight_shapes(policy.card))


@pytest.mark.parametrize("name", RUNS)
def test_a_shipped_run_is_finished_scores_as_it_says_and_can_be_repeated(name, optimised):
    run = ok.load_run(name)
    assert run.finished and not run.policy.card.saw_test_levels
    stated = read_json(SHIPPED[name] / "scores.json")["self-play"]["return"]["mean"]
    assert ok.evaluate(name, episodes=12)["return"].mean() == pytest.approx(stated, rel=0.1)
    again = make_plan(SHIPPED[name] / "config.json", {}).config
    assert again.model_copy(update={"anneal_steps": again.steps}) == run.config


def test_the_chefs_first_stage_is_what_its_preset_trains():
    config, shipped = make_plan("chef", {}).config, ok.load_run("chef-detour").config
    assert config.model_copy(update={"anneal_steps": config.steps}) == shipped


@pytest.mark.parametrize("name", ship.RECIPES)
def test_a_shipped_chef_is_a_seed_of_its_experiment_file(name, tmp_path):
    (group,) = read_experiment(ROOT / f"experiments/{name}.toml", tmp_path)[0][name]
    shipped = ok.load_run(name)
    job = group.jobs[shipped.config.seed]
    assert job.config.model_copy(update={"anneal_steps": job.config.steps}) == shipped.config
    assert job.hashes == shipped.hashes and shipped.config.partner == "partner-design"
    start = ok.load_policy(f"{name}/init.safetensors").card
    assert shipped.policy.card.steps == start.steps + shipped.config.steps


# In the order of the test kitchens, and about a tenth below what was measured.
FLOORS = {
    "chef": {
        "self": [215, 340, 250, 160, 155],
        "scripted": [200, 365, 240, 185, 160],
        "stubborn": [195, 315, 205, 185, 155],
    },
    "challenge": {"self": [175, 295, 165, 155, 135]},
    "challenge-partners": {
        "self": [195, 275, 185, 180, 140],
        "stubborn": [195, 285, 180, 195, 145],
    },
    "chef-detour": {"self": [190, 370, 190, 140, 150]},
}


@pytest.mark.parametrize("name", FLOORS)
def test_a_shipped_chef_keeps_to_its_floor_in_every_test_kitchen(name, optimised):
    partners = {"stubborn": "held-out-rules/stubborn.safetensors"}
    for partner, floors in FLOORS[name].items():
        played = ok.cross_play(name, "test", partners.get(partner, partner), episodes=12)
        means = played.groupby("level", sort=False)["return"].mean()
        assert (means >= floors).all() and played["stalled"].mean() <= 0.02, (partner, means)


def test_the_chef_is_far_ahead_of_the_specialists_beside_their_strangers(optimised):
    table = ok.cross_play_table(ok.cross_play(["chef", "specialist"], episodes=1))
    chef = table.loc[("chef", "held-out", "mean")]
    assert chef["of_specialist"] >= 1.4 and 0.75 < chef["of_best"] < 1


def test_the_chef_goes_round_a_useless_partner_wherever_the_script_can():
    episodes = {"chef": 12, "scripted": 3}  # The script is slow to play, and varies little.
    played = pd.concat(ok.cross_play(x, "test", ["stay", "random"], n) for x, n in episodes.items())
    means = played.pivot_table("return", ["partner", "level", "seat"], "policy")
    possible = means[means["scripted"] > 40]
    assert len(possible) == 14 and (possible["chef"] > 0.7 * possible["scripted"]).all()


@pytest.mark.parametrize("name", kitchen.test_levels())
def test_the_held_out_partners_are_small_and_of_three_skills(name, optimised):
    population = ok.load_population(f"held-out/{name}")
    assert list(population.home) == [name]
    members = [*population.members.values(), population.specialist]
    for policy in (member.policy for member in members):
        assert policy.card.held_out and policy.card.compact and policy.card.view == "local"
        assert sum(weights.size for weights in jax.tree.leaves(policy.params)) <= 50_000
    assert len({member.policy.fingerprint() for member in members}) == 25

    skills = {skill: list(population.policies(skill).values()) for skill in ("low", "mid", "high")}
    played = ok.cross_play(skills, name, "self", episodes=4)
    means = played.pivot_table("return", "seed", "policy")
    assert len(means) == 8 and means["high"].min() >= 100
    assert means["low"].mean() < means["mid"].mean() < means["high"].mean()


def test_your_own_policy_beats_a_shipped_one_of_the_same_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chef").mkdir()
    shutil.copy(STORED / "format-1/run/policy.safetensors", "chef/other.safetensors")
    assert ok.load_policy("chef").card.steps > 1_000_000
    shutil.copy(STORED / "format-1/run/policy.safetensors", "chef")
    assert ok.load_policy("chef").card.steps == 160
