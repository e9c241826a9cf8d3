"""The checks of notebook 10."""

import matplotlib.pyplot as plt
import pandas as pd

from ocued_course.checks import checked


@checked
def curves(figure):
    assert isinstance(figure, plt.Figure), "Give the figure that `training_curves` returns."
    labels = [text for ax in figure.axes if ax.get_legend() for text in ax.get_legend().texts]
    assert len(labels) <= 2, "This draws more than two runs. Give the two runs as the source."
    assert len(labels) == 2, "This draws one run. Put both into one dictionary."
    ends = {max(line.get_xdata()) for line in figure.axes[0].lines if len(line.get_xdata())}
    assert len(ends) == 2, "Both curves end at the same step. Use chef-dr and chef-sfl."
    return "Right."


@checked
def leaders(leaders):
    seeds = {"A": [100, 110], "B": [108, 130], "C": [112, 114], "D": [80, 90], "E": [102, 104]}
    rows = [
        (label, seed, level, mean + extra)
        for label, means in seeds.items()
        for seed, mean in enumerate(means)
        for level, extra in [("easy", 20), ("hard", -20)]
    ]
    scores = pd.DataFrame(rows, columns=["runs", "seed", "level", "mean_return"])
    found = set(leaders(scores.copy(), "A"))
    assert "D" not in found, "This lists a label that is behind. Is the comparison reversed?"
    assert "E" not in found, "Compare with the best seed of `label`, and not with its worst."
    assert "B" not in found, "This compares means or best seeds. Use each label's worst seed."
    assert found, "Nothing is listed. First take each seed's mean over the levels."
    assert found == {"C"}, f"It gives {found} for these seeds' means: {seeds}."
    assert set(leaders(scores.copy(), "E")) == {"B", "C"}, "Use the label that you are given."
    return "Right."
