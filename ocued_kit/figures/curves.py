"""The figures with lines: learning, the worst levels, and speed."""

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from ocued_kit.figures.tables import Source, Tables, comparable, method, required, worded
from ocued_kit.plots import returns
from ocued_kit.plots.style import as_given, axes, colours, entry, over_training, page, plain

CURVES = {"train_return": "on its own training levels", "test_return": "in the test kitchens"}


def training_curves(source: Source = None) -> Figure:
    """Figure 3: return over training, with a row of panels for each view and generator."""
    tables = Tables(source)
    rows, curves = comparable(worded(tables["runs"])), tables["curves"]
    figure = page(0.6 + 3.2 * len(rows), "Self-play return over training. Bands span the seeds.")
    for part, own in zip(figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True):
        part.suptitle(plain(method(own)), fontsize=11)
        lines = curves[curves["runs"].isin(own["runs"])]
        lines = lines.assign(runs=lines["runs"].map(entry))
        pair = part.subplots(1, 2, sharex=True, sharey=True)
        for ax, (column, title) in zip(map(axes, pair), CURVES.items(), strict=True):
            over_training(ax, lines, column, "runs", style="runs")
            ax.set_title(title, fontsize=10)
            ax.set(ylabel="return")
        pair[1].legend().remove()
        as_given(pair[0].legend(frameon=False, fontsize=9))
    return figure


def worst_levels(source: Source = None) -> Figure:
    """Mean return in the worst share of the suite, or of the validation kitchens without it."""
    tables = Tables(source)
    kitchens = "validation" if tables["suite"].empty else "suite"
    scores, runs = required(tables, kitchens), worded(tables["runs"])
    scores = scores.rename(columns={"seed": "run", "mean_return": "return"}).fillna({"run": 0})
    panels = comparable(runs[runs["runs"].isin(scores["runs"])])
    rows, columns = -(-len(panels) // 2), min(len(panels), 2)
    title = f"Self-play in the worst {kitchens} kitchens. Bands are 95% intervals over seeds."
    figure = page(0.6 + 3.2 * rows, title)
    for place, own in enumerate(panels, 1):
        ax = figure.add_subplot(rows, columns, place, sharey=next(iter(figure.axes), None))
        returns.worst_levels(scores[scores["runs"].isin(own["runs"])], ax)
        ax.axvline(0.1, color="grey", linestyle=":")  # The worst tenth.
        ax.set_title(plain(method(own)), fontsize=9)
    return figure


def speed(source: Source = None) -> Figure:
    """Figure 6: environment steps a second, beside JaxMARL's."""
    rates = worded(Tables(source)["speed"])
    names = (rates["library"] + ", " + rates["view"] + " view").map(entry)
    figure = page(4, "Kitchen steps a second, with both chefs' views written out")
    ax = axes(figure.subplots())
    looks = {"hue": names, "style": names, "palette": colours(names), "markers": True}
    sns.lineplot(rates, x="envs", y="steps_per_second", ax=ax, **looks)
    ax.set(xscale="log", yscale="log", xlabel="envs stepped at once", ylabel="steps a second")
    ax.set_xticks(rates["envs"].unique(), [f"{count:,}" for count in rates["envs"].unique()])
    ax.tick_params(axis="x", which="minor", length=0)
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set_title(plain(rates["machine"].iloc[0]), fontsize=10)
    as_given(ax.legend(frameon=False))
    return figure
