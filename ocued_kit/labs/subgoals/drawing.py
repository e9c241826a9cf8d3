"""Drawing a graph of sub-goals."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ocued_kit.experiment.folder import Run
from ocued_kit.labs.subgoals.graph import Graph
from ocued_kit.labs.subgoals.predicates import START
from ocued_kit.labs.subgoals.teacher import edge_states, graph_of
from ocued_kit.plots.style import axes

ROW, HALF_BOX = 0.55, (0.42, 0.24)  # In columns' widths.
LINES = {
    "waiting": {"color": "0.35", "linewidth": 1.2},
    "open": {"color": "#de8f05", "linewidth": 2.0},
    "learned": {"color": "#029e73", "linewidth": 3.0},
    "dropped": {"color": "0.7", "linewidth": 1.2, "linestyle": ":"},
}


def draw_graph(source: Graph | Run, steps: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a graph. For a run, each edge shows its state at the end, or after `steps`."""
    graph, states = source if isinstance(source, Graph) else graph_of(source.policy), {}
    if isinstance(source, Run):
        table = edge_states(source)
        so_far = table if steps is None else table[table["steps_learned"] <= steps]
        states = so_far.groupby("edge")["state"].last().to_dict()

    ax, boxes, places = axes(ax), {}, _places(graph)
    for node, (x, y) in places.items():
        frame = {"boxstyle": "round,pad=0.35", "facecolor": "#fdf6e3", "edgecolor": "0.4"}
        label = re.sub(r"(?=\(|Started|Ready)|(?<=Pots)", "\n", node)
        boxes[node] = ax.text(x, y, label, ha="center", va="center", fontsize=9, bbox=frame)
    for before, after in graph.edges:
        others = [place for node, place in places.items() if node not in (before, after)]
        bend = _bend(places[before], places[after], others)
        arrow = {
            "arrowstyle": "-|>",
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[before].get_bbox_patch(),
            "patchB": boxes[after].get_bbox_patch(),
            **LINES[states.get(f"{before} -> {after}", "waiting")],
        }
        ax.annotate("", tuple(places[after]), tuple(places[before]), arrowprops=arrow, zorder=4)
    if states:
        keys = [Line2D([], [], label=state, **line) for state, line in LINES.items()]  # type: ignore[arg-type]
        ax.legend(handles=keys, loc="upper right", ncols=4, frameon=False, fontsize=9)
    xs, ys = zip(*places.values(), strict=True)
    ax.set(xlim=(-0.5, max(xs) + 0.5), ylim=(min(ys) - 0.4, 0.85), aspect="equal")
    ax.set_axis_off()
    return ax


def _places(graph: Graph) -> dict[str, np.ndarray]:
    """A node's column is the longest way to it. Each path that adds nodes gets a row for them."""
    column: dict[str, int] = {}
    for node in graph.nodes:
        column[node] = max((column[a] + 1 for a, b in graph.edges if b == node), default=0)
    row = {START: 0}
    for path in graph.paths:
        below = max(row.values()) + (len(row) > 1)
        row = dict.fromkeys(path, below) | row
    return {node: np.array([column[node], -ROW * row[node]]) for node in graph.nodes}


def _bend(begin: np.ndarray, end: np.ndarray, others: list[np.ndarray]) -> float:
    """The slightest bend at which an arrow keeps clear of the `others`, or of most of them."""
    t, (dx, dy) = np.linspace(0, 1, 40)[:, None], end - begin

    def hits(bend: float) -> int:
        curve = begin + t * (end - begin) + 2 * t * (1 - t) * bend * np.array([dy, -dx])
        return sum((np.abs(curve - other) < HALF_BOX).all(1).any() for other in others)

    return min([0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3, 0.45, -0.45], key=hits)
