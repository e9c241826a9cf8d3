import json
import pickle
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import STORED, TINY, contents, same, train

import ocued_kit as ok
from ocued_kit.evaluation.partners import resolve_partner
from ocued_kit.evaluation.population import Member, Meta
from ocued_kit.experiment import populating
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.populating import _stages, choose, folder_for_each

MINE = "WWPWW\nOA AX\nWWBWW"
SMALL = {"preset": "quick", "seeds": 1, "settings": TINY, "progress": False}


@pytest.fixture(scope="module", autouse=True)
def short_ratings():
    """Choosing and rating then share one compiled program."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(populating, "RATING", populating.CHOOSING)
        yield


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("population")
    ok.make_population(folder, {"mine": MINE}, **SMALL)
    return folder


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "format-3/population", tmp_path / "population")


def rewrite(folder, **changes):
    record = json.loads((folder / "population.json").read_text()) | changes
    (folder / "population.json").write_text(json.dumps(record))


def test_stages_are_the_best_and_those_before_it_nearest_to_a_fifth_and_a_half():
    returns = np.array([0, 30, 45, 90, 120, 200, 100, 40])
    assert choose(returns) == {"low": 2, "mid": 3, "high": 5}


def test_the_list_has_the_originals_shape_and_the_specialist_is_from_another_run(made):
    record = json.loads((made / "population.json").read_text())
    assert record["population_size"] == 3
    assert [record[f"{n}_meta"]["skill"] for n in "123"] == ["low", "mid", "high"]
    assert (record["3_meta"]["seed"], record["specialist_meta"]["seed"]) == (1000, 1001)
    policy = ok.load_policy(made / record["3"])
    assert all(name.startswith("actor") for name in policy.params)
    assert ok.evaluate("stay", partner=made, episodes=1)["level"].unique().tolist() == ["mine"]


def test_members_are_the_stages_that_their_skills_say(tiny_run, tmp_path):
    shipped = ok.load_population("held-out/cramped_room").policies()
    for step, skill in enumerate(["mid", "low", "high", "low"]):
        shipped[f"seed-0-{skill}"].save(tmp_path / f"archive/steps-{step}.safetensors")
    members = _stages(replace(tiny_run, folder=tmp_path), "cramped_room", False, False)
    for skill, member in members.items():
        assert same(member.policy.params, shipped[f"seed-0-{skill}"].params)
    assert members["low"].meta.self_play < 100 < 200 < members["high"].meta.self_play


def test_a_population_that_was_cut_short_ends_the_same(made, tmp_path):
    def stop(config, row):
        if row["round"] == 2:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        train(
            tmp_path / "training",
            {"archive_every": 2},
            levels=MINE,
            seeds=[1000, 1001],
            callback=stop,
        )
    assert not ok.load_run(tmp_path / "training/seed-1000").finished
    ok.make_population(tmp_path, {"mine": MINE}, **SMALL)
    for name in ("population.json", "training/seed-1001/logs.csv"):
        assert (tmp_path / name).read_text() == (made / name).read_text()
    assert len(list(tmp_path.glob("training/seed-1000/archive/*"))) == 4


def test_a_folder_is_not_given_to_another_level(made):
    before = contents(made)
    with pytest.raises(ok.KitError, match="other levels"):
        ok.make_population(made, "rooms-0", **SMALL)
    with pytest.raises(ok.KitError, match="another --seed or --held-out"):
        ok.make_population(made, {"mine": MINE}, held_out=True, **SMALL)
    with pytest.raises(ok.KitError, match="a single level"):
        folder_for_each(made, ["rooms-0", "rooms-1"], None)
    assert contents(made) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": "WWPWWWW\nOAAWWXW\nWBWWWWW"}, "cannot be solved"),
        ({"level": "test"}, "for one level, and that is 5"),
        ({"seeds": 0}, "seeds must be from 1"),
        ({"settings": {"partner": "stay"}}, "needs partner=self"),
    ],
)
def test_a_mistake_is_named_before_any_training(arguments, message, tmp_path):
    with pytest.raises(ok.KitError, match=message):
        ok.make_population(tmp_path, **arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (Path.unlink, "no such policy file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"), "checksum"),
        (lambda path: path.write_bytes(pickle.dumps({})), "Pickles are never opened"),
    ],
)
def test_a_missing_or_damaged_member_is_named(harm, message, folder):
    harm(folder / "seed-0-mid.safetensors")
    with pytest.raises(ok.KitError, match=rf"member 2: .*seed-0-mid.safetensors: .*{message}"):
        ok.evaluate("stay", partner=folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"2": "logs/checkpoint.pkl"}, "member 2: .*checkpoint.pkl: .*can run code"),
        ({"population_size": 4}, "member 4: It needs the path of a policy"),
        ({"population_size": 2}, "lists a member 3"),
        ({"population_size": 10**9}, "from 1 to 1,000"),
        ({"format": 2}, "Upgrade ocued-kit"),
    ],
)
def test_a_faulty_list_is_refused(changes, message, folder):
    rewrite(folder, **changes)
    with pytest.raises(ok.KitError, match=message):
        ok.load_population(folder)


def test_a_list_typed_by_hand_may_name_runs_and_say_nothing_of_them(tiny_run, tmp_path):
    shutil.copytree(tiny_run.folder, tmp_path / "lr=0.1")
    text = '\ufeff{\r\n "population_size": 2,\r\n "1": "lr=0.1", "2": "lr=0.1", "1_meta": "x"}\r\n'
    (tmp_path / "mine.json").write_bytes(text.encode())
    policies = ok.load_population(tmp_path / "mine.json").policies("unrated")
    assert len(policies) == 2 and same(policies["lr=0.1"].params, tiny_run.policy.params)


def test_a_skill_may_be_typed_in_any_case(folder):
    rewrite(folder, **{"1_meta": {"skill": " High "}})
    assert len(ok.load_population(folder).policies("high")) == 2


def test_a_member_that_states_no_seed_is_a_run_of_its_own(folder):
    rewrite(folder, **{"1_meta": None})
    played = ok.evaluate("stay", partner=folder, episodes=1)
    assert played.groupby("member", sort=False)["partner_seed"].first().tolist() == [1, 0, 0]


def test_members_are_saved_inside_the_folder_whatever_their_names(folder, tmp_path):
    member = ok.load_population(folder).members["seed-0-low"]
    ok.Population({"../x": member, "specialist": member}, member).save(str(tmp_path / "copy"))
    assert len(list(tmp_path.glob("copy/*.safetensors"))) == 3
    assert len(ok.load_population(tmp_path / "copy").members) == 2


def test_your_own_held_out_folder_is_used_with_a_note(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(folder, "held-out/mine")
    assert len(resolve_partner("held-out")) == 1 and "your own" in capsys.readouterr().err
    assert len(ok.load_population("held-out/coord_ring").members) == 24


def test_compact_and_whole_policies_can_be_trained_beside_together(tiny_run):
    policies = {"whole": tiny_run.policy, "compact": tiny_run.policy.compact()}
    mixed = ok.Population({n: Member(p, Meta()) for n, p in policies.items()}, home={"mine": MINE})
    plan = make_plan("quick", {"partner": mixed})
    assert len(plan.population.members) == 2 and "know mine only" in plan.notes[0]


def test_a_run_keeps_a_copy_of_its_population_and_goes_on_without_the_first(folder, tmp_path):
    run = train(tmp_path / "run", {"pairing.joint": True}, partner=folder)
    assert run.logs["level_partner_member"].between(0, 2).all()
    shutil.rmtree(folder)
    assert ok.train(run.folder / "config.json", run.folder, steps=400, progress=False).finished


def test_training_refuses_held_out_partners_and_mixed_networks(folder, tiny_run):
    for arguments in (
        {"partner": "held-out"},
        {"partner": "held-out/coord_ring"},
        {"partner": "held-out/coord_ring/seed-0-high.safetensors"},
        {"init": "held-out/coord_ring/specialist.safetensors"},
    ):
        with pytest.raises(ok.KitError, match="for testing"):
            ok.train(**arguments)
    members = ok.load_population(folder).members
    odd = Member(tiny_run.policy, members["seed-0-low"].meta)
    with pytest.raises(ok.KitError, match="odd and seed-0-low differ"):
        ok.train(partner=ok.Population({**members, "odd": odd}))


def test_a_compact_policy_can_be_trained_on(tiny_run):
    run = train(init=tiny_run.policy.compact())
    assert "critic_head" in run.policy.params and not run.policy.card.compact
