import shutil

import pytest
from helpers import STORED

import ocued_kit as ok
from ocued_kit.experiment.plan import make_plan
from ocued_kit.models.policy import SHIPPED


@pytest.mark.parametrize(("name", "least"), [("chef", 170), ("example", 100)])
def test_a_shipped_run_is_finished_cooks_and_can_be_repeated(name, least):
    run = ok.load_run(name)
    assert run.finished and not run.policy.card.saw_test_levels
    assert ok.evaluate(name, episodes=4)["return"].mean() > least
    again = make_plan(SHIPPED[name] / "config.json", {}).config
    assert again.model_copy(update={"fade_steps": again.steps}) == run.config


def test_your_own_policy_beats_a_shipped_one_of_the_same_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chef").mkdir()
    assert ok.load_policy("chef").card.steps > 1_000_000
    shutil.copy(STORED / "format-1/run/policy.safetensors", "chef")
    assert ok.load_policy("chef").card.steps == 160
