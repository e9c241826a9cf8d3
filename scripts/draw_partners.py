"""Draw figures/partners.png: each test kitchen's best held-out partners beside one another."""

from pathlib import Path

import matplotlib.pyplot as plt

import ocued_kit as ok
from ocued_kit import plots
from ocued_kit.envs import kitchen

EPISODES = 16

if __name__ == "__main__":
    figure = plt.figure(figsize=(12, 7.6), layout="constrained")
    for place, name in enumerate(kitchen.test_levels(), 1):
        best = ok.load_population(f"held-out/{name}").policies("high").values()
        by_seed = {str(seed): policy for seed, policy in enumerate(best)}
        played = ok.cross_play(by_seed, name, by_seed, EPISODES)
        means = played.groupby(played["policy"] == played["partner"])["return"].mean()
        ax = plots.cross_play_matrix(played, figure.add_subplot(2, 3, place))
        ax.set_title(f"{name}\n{means[True]:.0f} with itself, {means[False]:.0f} with another")
    figure.savefig(Path(__file__).parents[1] / "figures/partners.png", dpi=90)
