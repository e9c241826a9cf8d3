import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import toy
from scipy import stats

import ocued_kit as ok
from ocued_kit import plots
from ocued_kit.evaluation.statistics import (
    improvement,
    interquartile_mean,
    over_seeds,
    shares_above,
)
from ocued_kit.experiment.comparison import summarise_runs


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


def test_one_episode_or_two_seeds_give_no_interval():
    assert ok.summarise(episodes([40]))["low"].isna().all()
    two = np.array([[1, 2, 3], [2, 3, 5]])
    figures = over_seeds(two) | improvement(two, np.ones((5, 3)))
    assert [name for name, value in figures.items() if not np.isnan(value)] == [
        *("mean", "iqm", "worst_tenth", "improvement")
    ]


def test_several_seeds_are_summarised_over_seeds_and_not_over_episodes():
    seeds = [episodes([mean - 20, mean + 20] * 50).assign(seed=mean) for mean in (60, 100, 200)]
    row = ok.summarise(pd.concat(seeds)).loc["a"]
    expected = stats.ttest_1samp([60, 100, 200], 0).confidence_interval()
    assert row[["low", "high"]].tolist() == pytest.approx(expected)


# Levels, and the deviations of seeds, of levels, and of one seed on one level.
WORLDS = [(1, 30, 0, 0), (5, 30, 60, 10), (5, 0, 60, 30), (24, 30, 0, 10)]
TRIALS = 1000


def simulated(world, seeds):
    """Returns [trial, seed, level], whose true mean and true IQM are 100 by symmetry."""
    (levels, of_seeds, of_levels, of_both), rng = world, np.random.default_rng(seeds)
    hardness = of_levels * np.linspace(-1, 1, levels) * (levels > 1)
    luck = of_seeds * rng.normal(size=(TRIALS, seeds, 1))
    return 100 + hardness + luck + of_both * rng.normal(size=(TRIALS, seeds, levels))


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("world", WORLDS)
def test_a_95_percent_interval_holds_the_true_mean_and_iqm_that_often(world, seeds):
    trials = pd.DataFrame(map(over_seeds, simulated(world, seeds)))
    holds = [(trials[f"{x}_low"] <= 100) & (trials[f"{x}_high"] >= 100) for x in ("mean", "iqm")]
    assert 0.93 <= holds[0].mean() <= 0.97 and 0.93 <= holds[1].mean() < 0.995


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("world", WORLDS)
def test_of_two_equal_methods_neither_is_often_called_better(world, seeds):
    both = simulated(world, 2 * seeds)
    trials = pd.DataFrame(map(improvement, both[:, :seeds], both[:, seeds:]))
    holds = (trials["improvement_low"] <= 0.5) & (trials["improvement_high"] >= 0.5)
    assert holds.mean() >= 0.93


def test_five_seeds_that_always_win_are_called_better_and_three_are_not():
    for seeds, expected in [(5, 0.5655), (3, 0.4385)]:  # Wilson's interval, from a table.
        figures = improvement(np.ones((seeds, 2)), np.zeros((seeds, 2)))
        assert list(figures.values()) == pytest.approx([1, expected, 1], abs=1e-4)


def test_the_interquartile_mean_drops_the_extremes():
    assert interquartile_mean(np.array([[900, 1, 2, 3], [4, 5, 6, -900]])) == 3.5


def test_runs_are_grouped_by_what_sets_them_apart_in_tables_and_plots():
    runs = [*toy.train(seeds=3), toy.train(settings={"ppo.epochs": 1})]
    table = ok.compare(runs, jnp.arange(2))
    assert table["seeds"].tolist() == [3, 1] and table.index[1] == "dr, ppo.epochs=1"
    means = [ok.evaluate(run.policy, jnp.arange(2))["return"].mean() for run in runs[:3]]
    low, high = stats.ttest_1samp(means, 0).confidence_interval()
    assert table.iloc[0][["mean_low", "mean", "mean_high"]].tolist() == pytest.approx(
        [low, np.mean(means), high]
    )
    curve = plots.learning_curves(runs[0]).lines[0]
    assert curve.get_ydata().tolist() == runs[0].logs["train_return"].tolist()


def test_bars_show_the_means_and_names_stay_text():
    played = pd.concat([episodes([20, 60], r"$\oops$"), episodes([0, 20], r"$\oops$", "stay")])
    ax = plots.returns_by_level(played)
    ax.figure.canvas.draw()
    assert [bar.get_height() for bar in ax.patches] == [40, 10]


def by_level(**groups):
    """A frame like that of `evaluate_runs`, from each group's returns, [seed, level]."""
    rows = [
        (label, run, 100, 200, f"level-{level}", value, value > 20)
        for label, scores in groups.items()
        for (run, level), value in np.ndenumerate(scores)
    ]
    columns = ["runs", "run", "steps_learned", "steps_played", "level", "return", "solved"]
    return pd.DataFrame(rows, columns=columns)


FIRST = np.arange(55).reshape(5, 11) * 37 % 23 * 10
SECOND = np.arange(44).reshape(4, 11) * 29 % 31 * 10


def test_the_iqm_the_improvement_and_the_profile_are_those_of_rliable():
    """The numbers came from rliable 1.2.0: its metrics, and score_distributions."""
    returns = by_level(first=FIRST, second=SECOND)
    table = summarise_runs(returns)
    assert table["iqm"].tolist() == pytest.approx([108.27586, 156.81818])
    assert table["improvement"].tolist() == pytest.approx([0.5, 0.6477273])
    assert shares_above(SECOND, [0, 100, 250]).mean(0).tolist() == pytest.approx(
        [0.9545455, 0.6818182, 0.1590909]
    )
    low, high = table.loc["second", ["improvement_low", "improvement_high"]]
    assert 0.4 < low < table.loc["second", "improvement"] < high < 0.85


def test_each_seed_has_its_own_worst_tenth_and_the_curve_passes_through_it():
    returns = by_level(_a=[[0, 10, *[50] * 9], [*[50] * 9, 40, 30]])
    row = summarise_runs(returns).loc["_a"]
    assert row["worst_tenth"] == 20
    ax = plots.worst_levels(returns)
    curve = ax.lines[0].get_xydata()
    assert curve[[0, 1, -1]].ravel() == pytest.approx([1 / 11, 15, 2 / 11, 20, 1, row["mean"]])
    assert ax.get_legend().get_texts()[0].get_text() == "_a"
    profile = plots.performance_profiles(returns).lines[0].get_xydata()
    assert profile[[0, -2, -1], 1] == pytest.approx([21 / 22, 18 / 22, 0])


def test_a_comparison_says_when_steps_or_levels_differ(capsys):
    returns = by_level(first=FIRST, second=SECOND)
    summarise_runs(returns)
    assert not capsys.readouterr().err
    summarise_runs(returns.assign(steps_learned=np.where(returns["runs"] == "first", 100, 2500)))
    assert "unequal steps (first: 100; second: 2,500)" in capsys.readouterr().err
    elsewhere = returns.assign(level=returns["runs"] + returns["level"])
    with pytest.raises(ok.KitError, match="same levels"):
        summarise_runs(elsewhere)
    with pytest.raises(ok.KitError, match="No runs"):
        ok.compare({})
    with pytest.raises(ok.KitError, match="same levels"):
        plots.worst_levels(returns.iloc[1:])
    with pytest.raises(ok.KitError, match=r"frame from ok\.evaluate,"):
        ok.summarise("runs/quick")
