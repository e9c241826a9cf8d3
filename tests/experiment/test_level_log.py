"""What a run records about its levels, and the plots of it."""

import shutil

import ladder
import pandas as pd
import pytest
import toy
from helpers import ROUND, train

import ocued_kit as ok
from ocued_kit import plots
from ocued_kit.envs import kitchen


def test_snapshots_are_taken_at_the_start_at_intervals_and_at_the_end_of_learning():
    run = ladder.train("robust-plr", {"snapshot_every": 3 * ladder.ROUND})
    assert (run.snapshots["steps_learned"].unique() // ladder.ROUND).tolist() == [1, 3, 6, 8]
    assert ladder.train("robust-plr", {"snapshot_every": 0}).snapshots.empty
    by_round = run.snapshots.groupby("round")[["height", "score", "return"]].mean()
    logged = run.logs.set_index("round").loc[by_round.index]
    columns = ["level_height", "level_score", "train_return"]
    assert by_round.to_numpy() == pytest.approx(logged[columns].to_numpy(), abs=1e-6)


def test_a_snapshot_holds_the_levels_themselves_with_their_facts(tiny_run):
    snapshots = ok.load_run(tiny_run.folder).snapshots
    for row in snapshots.itertuples():
        assert kitchen.analyse(kitchen.Level.from_text(row.level)).solvable == row.solvable
    assert set(snapshots["solvable"]) == {0, 1}


def test_snapshots_newer_than_the_checkpoint_are_not_recorded_twice(tmp_path):
    whole = train(tmp_path / "whole", {"snapshot_every": ROUND})
    folder = shutil.copytree(whole.folder, tmp_path / "killed")
    max(folder.glob("checkpoints/*")).unlink()
    resumed = train(folder, {"snapshot_every": ROUND})
    pd.testing.assert_frame_equal(resumed.snapshots, whole.snapshots, check_exact=True)


def test_curves_show_the_rounds_that_were_learned_from_and_labels_name_the_curricula():
    runs = [ladder.train("robust-plr"), ladder.train("dr", {"steps": 50})]
    height, score = plots.level_curves(runs)
    learned = runs[0].logs.dropna(subset="loss")
    assert len(learned) < len(runs[0].logs)
    assert height.lines[0].get_ydata().tolist() == learned["level_height"].tolist()
    assert score.lines[0].get_ydata().tolist() == learned["level_score"].tolist()
    assert [text.get_text() for text in height.figure.legends[0].texts] == [
        "robust-plr, steps=192, ppo.learning_rate_anneal=0.02, ppo.entropy_anneal=0.1",
        "dr, steps=50, ppo.learning_rate_anneal=0.1, ppo.entropy_anneal=0.5",
    ]
    with pytest.raises(ok.KitError, match="Did you mean 'height'"):
        plots.level_curves(runs, ["hieght"])


def test_a_gallery_goes_from_the_first_snapshot_to_the_last(tiny_run):
    grid = plots.level_gallery(tiny_run.folder, rows=9, columns=3)
    assert grid.shape == (2, 3)
    assert [ax.get_ylabel() for ax in grid[:, 0]] == ["after 80 steps", "after 320 steps"]
    last = tiny_run.snapshots.iloc[-1]
    assert ("unsolvable" in grid[-1, -1].get_title("left")) != last["solvable"]
    with pytest.raises(ok.KitError, match="no snapshots"):
        plots.level_gallery(toy.train())
