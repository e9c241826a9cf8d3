import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import toy

import ocued_kit as ok
from ocued_kit import plots
from ocued_kit.evaluation.statistics import interquartile_mean, over_seeds


def episodes(returns, level="a", partner="self"):
    frame = pd.DataFrame({"level": level, "partner": partner, "seat": "both", "return": returns})
    return frame.assign(solved=frame["return"] > 20)


def test_intervals_match_the_normal_formula_and_levels_weigh_equally():
    returns = np.random.default_rng(0).normal(100, 30, 400)
    table = ok.summarise(pd.concat([episodes(returns), episodes([0, 0], "b")]))
    half = 1.96 * returns.std() / 20
    assert table.loc["a", ["low", "high"]].tolist() == pytest.approx(
        [returns.mean() - half, returns.mean() + half], abs=0.3
    )
    assert table.loc["mean", "mean_return"] == pytest.approx(returns.mean() / 2)
    assert table.loc["mean", "high"] - table.loc["mean", "low"] == pytest.approx(half, rel=0.1)


def test_one_episode_or_seed_gives_no_interval():
    assert ok.summarise(episodes([40]))["low"].isna().all()
    assert np.isnan(over_seeds(np.ones((1, 5)))["mean_low"])


def test_the_interquartile_mean_drops_the_extremes():
    assert interquartile_mean(np.array([[900, 1, 2, 3], [4, 5, 6, -900]])) == 3.5


def test_runs_are_grouped_by_what_sets_them_apart_in_tables_and_plots():
    runs = [*toy.train(seeds=2), toy.train(settings={"ppo.epochs": 1})]
    table = ok.compare(runs, jnp.arange(2))
    assert table["seeds"].tolist() == [2, 1] and table.index[1] == "dr, ppo.epochs=1"
    means = [ok.evaluate(run.policy, jnp.arange(2))["return"].mean() for run in runs[:2]]
    assert table.iloc[0][["mean_low", "mean", "mean_high"]].tolist() == pytest.approx(
        [min(means), np.mean(means), max(means)]
    )
    curve = plots.learning_curves(runs[0]).lines[0]
    assert curve.get_ydata().tolist() == runs[0].logs["train_return"].tolist()
    with pytest.raises(ok.KitError, match="have seed 0"):
        ok.compare([runs[0], runs[0]])


def test_bars_show_the_means_and_names_stay_text():
    played = pd.concat([episodes([20, 60], r"$\oops$"), episodes([0, 20], r"$\oops$", "stay")])
    ax = plots.returns_by_level(played)
    ax.figure.canvas.draw()
    assert [bar.get_height() for bar in ax.patches] == [40, 10]
