import shutil

import ladder
import pandas as pd
import pytest
from helpers import ROOT, STORED
from PIL import Image
from typer.testing import CliRunner

import ocued_kit as ok
from ocued_kit.cli import app
from ocued_kit.experiment import training
from ocued_kit.experiment.grouping import grouped
from ocued_kit.running import read_experiment

FILE = STORED / "experiment-1/experiment.toml"


def test_an_experiment_ends_in_a_table_and_a_figure_and_a_repeat_trains_nothing(
    tmp_path, monkeypatch
):
    result = CliRunner().invoke(app, ["experiment", str(FILE), "--out", str(tmp_path)])
    assert "Two epochs, $2$: ppo.epochs=2" in result.stdout, result.exception
    table = pd.read_csv(tmp_path / "table.csv", index_col="runs")
    assert table["test"].tolist() == ["both", "both", "one", "one"]
    assert table["seeds"].to_dict() == {"Control": 3, "Two epochs, $2$": 1}
    returns = pd.read_csv(tmp_path / "returns.csv")
    assert returns["test"].value_counts().to_dict() == {"both": 4 * 2, "one": 4}
    assert Image.open(tmp_path / "figure.png").width > 1000
    run = ok.load_run(tmp_path / "two-epochs-2/seed-5")
    assert (run.config.ppo.epochs, run.config.envs, run.finished) == (2, 4, True)

    assert len(grouped(tmp_path)) == 2
    monkeypatch.delattr(training, "train_seeds")
    again = ok.run_experiment(FILE, tmp_path, progress=False)
    assert again["mean"].tolist() == pytest.approx(table["mean"].tolist())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ppo.epochs", "ppo.epoch", r"\[arms.Two epochs.*Did you mean 'ppo.epochs'"),
        ("ppo.epochs = 2", 'learner = "broken"', r"Two epochs.*: partner_action needs"),
        ("Labyrinth", "Labyrint", r"\[tests.both\].*Did you mean 'Labyrinth'"),
        ("episodes = 2", "episode = 2", "Did you mean 'tests.both.episodes'"),
        ("episodes = 2", 'partner = "stay"', "needs an environment of two agents"),
        ("Two epochs, $2$", "control!", r"(?i)\[arms.control\] needs letters or digits of its own"),
        ("[tests.both]", "[test]\n[tests.both]", r"both \[test\] and \[tests"),
        ("[arms.", "[arm.", "needs a table of settings for each arm"),
        ("[tests.both]", "[tests]", "needs a table of settings for each test"),
        ("format = 1", "format = 2", "Upgrade ocued-kit"),
    ],
)
def test_a_slip_anywhere_is_named_before_anything_trains(old, new, message, tmp_path, own_names):
    @ok.register_learner("broken")
    class Broken(ok.PPO):
        def loss(self, outputs, batch, advantage, ppo):
            return batch.partner_action

    (tmp_path / "a.toml").write_text(FILE.read_text().replace(old, new))
    with pytest.raises(ok.KitError, match=message):
        ok.run_experiment(tmp_path / "a.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_crash_in_an_arms_own_code_names_the_arm(tmp_path, own_names):
    ok.register_learner("broken")(type("Broken", (ok.PPO,), {"loss": lambda *_: 1 / 0}))
    (tmp_path / "a.toml").write_text(FILE.read_text() + '\n[arms.Mine]\nlearner = "broken"')
    with pytest.raises(ZeroDivisionError, match="This happened in Mine"):
        ok.run_experiment(tmp_path / "a.toml", tmp_path / "out")


def test_an_arm_is_traced_once_to_check_it_and_to_train_it(tmp_path, own_names):
    traces = []

    @ok.register_curriculum("traced")
    class Traced(ok.runners.PLR):
        def update(self, state, note=traces.append):
            note(1)
            return super().update(state)

    (tmp_path / "a.toml").write_text("[arms.A]")
    arms, _ = read_experiment(tmp_path / "a.toml", tmp_path, 2, ladder.settings("traced"))
    training.trace(*arms["A"])
    assert traces == [1]
    assert len(training.train_groups(arms["A"], None, False)) == 2 and traces == [1]


def test_one_test_needs_no_name(tmp_path):
    (tmp_path / "a.toml").write_text("[arms.DR]\n[test]\nepisodes = 3")
    assert read_experiment(tmp_path / "a.toml", tmp_path)[1]["test"].episodes == 3


@pytest.mark.parametrize("file", sorted(ROOT.glob("experiments/*.toml")), ids=lambda x: x.stem)
def test_our_own_files_are_those_of_their_kept_returns(file, tmp_path, monkeypatch, own_names):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "format-3/population", "runs/population")
    ok.import_code(ROOT / "scripts/ungated.py")
    arms, tests = read_experiment(file, tmp_path / "out")
    kept = pd.read_csv(ROOT / f"figures/data/experiments/{file.stem}.csv")
    assert set(kept["test"]) == set(tests)
    seeds = {name: len(group.jobs) for name, (group,) in arms.items()}
    assert kept.groupby("runs")["run"].nunique().to_dict() == seeds


def test_train_names_the_command_for_a_file_with_arms():
    with pytest.raises(ok.KitError, match="ocued experiment"):
        ok.train(FILE)
