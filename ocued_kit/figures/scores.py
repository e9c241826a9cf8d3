"""The figures of returns: with a copy of itself, and with strangers."""

from collections.abc import Mapping

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ocued_kit.errors import KitError
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.populating import SKILLS
from ocued_kit.figures import measuring
from ocued_kit.figures.tables import Source, Tables, method, required, worded
from ocued_kit.models.policy import SHIPPED_GAMES
from ocued_kit.people.loading import GAMES_FILE, load_games
from ocued_kit.plots.style import axes, colours, heat, page, plain

ROW = 0.27  # Inches.
THEIRS = "From the OGC authors' evaluation logs"
SHORT = {
    "cramped_room": "cramped",
    "asymm_advantages": "asymm",
    "coord_ring": "ring",
    "forced_coord": "forced",
    "counter_circuit": "circuit",
}
NETWORKS = {"cnn_lstm": "CNN-LSTM", "cnn_s5": "CNN-S5", "softmoe_lstm": "SoftMoE-LSTM"}
MEASURES = {"mean_return": "return", "solved_rate": "solved rate"}


def self_play(source: Source = None) -> Figure:
    """Figure 4: return and solved rate in the test kitchens, by run and by kitchen."""
    tables = Tables(source)
    runs, scores = worded(tables["runs"]), _in_common_kitchens(tables["self_play"])
    figure = page(2.4 + 2 * ROW * runs["runs"].nunique(), "Self-play in the test kitchens")
    grid = figure.subplots(2, 2, sharey=True)
    networks = dict(zip(runs["runs"], runs["network"] + ", " + runs["view"], strict=True))
    for (left, right), measure in zip(grid, MEASURES, strict=True):
        _by_kitchen(right, scores, measure)
        _means(left, scores, measure, networks)
    _key(figure, networks, plain(f"{method(runs)}. A dot is a seed."))
    return figure


def with_partners(source: Source = None) -> Figure:
    """Figure 5: return beside held-out partners, from the authors' logs and from the kit."""
    tables = Tables(source)
    theirs, runs = _published(tables, "6x9"), worded(tables["runs"])
    ours = _in_common_kitchens(tables["with_partners"])
    baselines = tables["baselines"].replace({"runs": {x: f"{x} (baseline)" for x in ours["runs"]}})
    ours = pd.concat([ours, baselines[baselines["level"].isin(ours["level"])]])
    panels = {
        f"{THEIRS}: grid view, paper generator, 384M steps, 3 seeds, their partners": theirs,
        f"{method(runs)}, the kit's partners": ours,
    }
    heights = [1.1 + ROW * scores["runs"].nunique() for scores in panels.values()]
    figure = page(1 + sum(heights), "Return with held-out partners: two different tasks")
    networks = dict(pd.concat([theirs, runs])[["runs", "network"]].dropna().to_numpy())
    parts = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    for part, (title, scores) in zip(parts, panels.items(), strict=True):
        part.suptitle(plain(title), fontsize=11)
        left, middle, right = part.subplots(1, 3, sharey=True, width_ratios=[4, 5, 3])
        overall = scores[scores["partners"] == "all"]
        by_skill = scores.pivot_table("mean_return", "runs", "partners", sort=False)
        by_skill = by_skill.reindex(overall["runs"].unique(), columns=list(SKILLS))
        _heat(right, by_skill, "by partner's skill")
        _by_kitchen(middle, overall, "mean_return")
        _means(left, overall, "mean_return", networks)
    _key(figure, networks, "A dot is a seed. Their logs have no random or stay rows.")
    return figure


def with_proxy(source: Source = None) -> Figure:
    """Return beside `human-proxy`, the model of people, and what two people earned."""
    ours = _in_common_kitchens(required(source, "with_proxy"))
    games = load_games(SHIPPED_GAMES / GAMES_FILE).summary()
    people = games.groupby("kitchen")["first_400"].mean()[ours["level"].unique()]
    label = "two people" + " (recorded)" * ("two people" in set(ours["runs"]))
    theirs = pd.DataFrame({"runs": label, "level": people.index, "mean_return": people.to_numpy()})
    scores = pd.concat([ours, theirs])
    figure = page(1.7 + ROW * scores["runs"].nunique(), "Return beside human-proxy")
    left, right = figure.subplots(1, 2, sharey=True)
    _by_kitchen(right, scores, "mean_return")
    _means(left, scores, "mean_return", dict.fromkeys(ours["runs"], "ours"))
    note = "A proxy is not a person. Two people: their first 400 steps (Carroll et al., 2019)."
    figure.supxlabel(note, fontsize=10)
    return figure


def parameters_and_5x5(source: Source = None) -> Figure:
    """Figure 8: the networks' sizes, and the published results in small kitchens."""
    tables = Tables(source)
    cards = [make_plan(f"baseline_dr_{name.removeprefix('cnn_')}", {}).card for name in NETWORKS]
    theirs = pd.DataFrame(map(measuring.network, cards)).assign(whose="the paper's")
    sizes = pd.concat([theirs, worded(tables["runs"]).assign(whose=lambda x: x["view"] + " view,")])
    sizes.index = pd.Index(map(plain, sizes["whose"] + " " + sizes["network"]))
    sizes = sizes.drop_duplicates(["whose", "network", "actor", "critic"])
    figure = page(3.6 + ROW * len(sizes), "Parameter counts, and the published 5 by 5 results")
    heights = [1 + ROW * len(sizes), 2.2]
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]

    top.suptitle("Counted in ocued-kit. A shared trunk counts as the actor's.", fontsize=11)
    ax, parts = axes(top.subplots()), sizes[["actor", "critic"]]
    _, critics = parts.plot.barh(ax=ax, stacked=True, width=0.8, color=colours(parts)).containers
    ax.grid(False)
    counts = [f"{row.actor:,} + {row.critic:,}" for row in sizes.itertuples()]
    ax.bar_label(critics, counts, padding=4, fontsize=9)
    ax.set(xlabel="parameters", xlim=(0, 1.25 * parts.sum(axis=1).max()))
    ax.set(ylim=(len(sizes) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.legend(frameon=False, loc="lower right")

    bottom.suptitle(f"{THEIRS}: 5 by 5 kitchens with held-out partners, 1 seed", fontsize=11)
    for ax, measure in zip(bottom.subplots(1, 2, sharey=True), MEASURES, strict=True):
        _by_kitchen(ax, _published(tables, "5x5"), measure)
    return figure


def partner_matrices(source: Source = None) -> Figure:
    """How the best held-out partners of each kitchen do beside one another."""
    kitchens = Tables(source)["partners"].groupby("level", sort=False)
    figure = page(7.4, "The kit's eight best held-out partners in each kitchen, in pairs")
    for place, (name, pairs) in enumerate(kitchens, 1):
        means = pairs.groupby(pairs["policy"] == pairs["partner"])["mean_return"].mean()
        ax = figure.add_subplot(2, 3, place)
        _heat(ax, pairs.pivot_table("mean_return", "policy", "partner"), "partner's seed")
        title = f"{name}\n{means[True]:.0f} with itself, {means[False]:.0f} with another"
        ax.set_title(plain(title), fontsize=10)
    return figure


def _in_common_kitchens(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of the kitchens that every run played. A view of 5 by 5 holds only three."""
    runs = scores.groupby("level")["runs"].transform("nunique")
    if (common := scores[runs == scores["runs"].nunique()]).empty:
        raise KitError("These runs have no kitchen in common, so no figure can compare them.")
    return common


def _published(tables: Tables, size: str) -> pd.DataFrame:
    """The authors' rows, labelled and ordered as the kit's are."""
    rows = tables["published"].query("size == @size")
    ranks = {name: rank for rank, name in enumerate(["dr", "plr", "paired", "accel", *NETWORKS])}
    rows = rows.sort_values(["network", "curriculum"], key=lambda names: names.map(ranks))
    networks = rows["network"].map(NETWORKS)
    labels = (rows["curriculum"].str.upper() + ", " + networks).fillna(rows["curriculum"])
    return rows.assign(runs=labels, network=networks)


def _means(ax: Axes, scores: pd.DataFrame, measure: str, kinds: Mapping[str, str]) -> None:
    """A bar for each label, coloured by its kind, and a dot for each seed."""
    seeds = scores.groupby(["runs", "seed"], sort=False, dropna=False)[measure].mean()
    palette = colours(sorted(kinds.values()))
    for row, (label, values) in enumerate(seeds.groupby("runs", sort=False)):
        mean, y = values.mean(), row + 0.5  # As in the heat map beside it.
        ax.barh(y, mean, color=palette.get(kinds.get(label), "silver"))
        ax.plot(values, [y] * len(values), "k.", markersize=4 * (len(values) > 1))
        text = f"  {mean:.0%}" if measure == "solved_rate" else f"  {mean:.0f}"
        ax.text(values.max(), y, text, va="center", fontsize=9)
    ax.set(xlabel=f"mean {MEASURES[measure]}", xlim=(0, 1.15 * seeds.max() or 1))
    if measure == "solved_rate":
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params(axis="y", length=0, rotation=0)
    sns.despine(ax=ax)


def _by_kitchen(ax: Axes, scores: pd.DataFrame, measure: str) -> None:
    means = scores.pivot_table(measure, "runs", "level", sort=False)
    means = means[[name for name in dict.fromkeys([*SHORT, *means]) if name in means]]
    means = means.rename(columns=SHORT)
    _heat(ax, means, f"{MEASURES[measure]} by kitchen", is_share=measure == "solved_rate")


def _heat(ax: Axes, means: pd.DataFrame, label: str, is_share: bool = False) -> None:
    form, top = (".0%", 1) if is_share else (".0f", None)
    heat(ax, means, form, vmax=top, cmap="Blues", annot_kws={"size": 9}, yticklabels=True)
    ax.set(xlabel=label, ylabel=None)
    ax.tick_params(length=0, rotation=0)


def _key(figure: Figure, kinds: Mapping[str, str], note: str) -> None:
    patches = [Patch(color=c, label=plain(x)) for x, c in colours(sorted(kinds.values())).items()]
    figure.legend(handles=patches, title=note, loc="outside lower center", ncols=4, frameon=False)
