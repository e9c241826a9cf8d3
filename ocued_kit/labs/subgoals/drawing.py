"""The graph as a picture."""

from collections import Counter

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ocued_kit.experiment.folder import Run
from ocued_kit.labs.subgoals.graph import Graph
from ocued_kit.labs.subgoals.teacher import edge_states, graph_of
from ocued_kit.plots.style import axes

LINES = {
    "waiting": {"color": "0.35", "linewidth": 1.2},
    "open": {"color": "#de8f05", "linewidth": 2.0},
    "learned": {"color": "#029e73", "linewidth": 3.0},
    "dropped": {"color": "0.7", "linewidth": 1.2, "linestyle": ":"},
}


def draw_graph(source: Graph | Run, steps: int | None = None, ax: Axes | None = None) -> Axes:
    """A graph; or that of a run, with each edge as it stood at the end, or after `steps`."""
    graph, states = source if isinstance(source, Graph) else graph_of(source.policy), {}
    if isinstance(source, Run):
        table = edge_states(source)
        so_far = table if steps is None else table[table["steps_learned"] <= steps]
        states = so_far.groupby("edge")["state"].last().to_dict()

    ax, boxes = axes(ax), {}
    for node, place in _places(graph).items():
        frame = {"boxstyle": "round,pad=0.35", "facecolor": "#fdf6e3", "edgecolor": "0.4"}
        label = node.replace("(", "\n(").replace("Pots", "Pots\n")
        boxes[node] = ax.text(*place, label, ha="center", va="center", fontsize=9, bbox=frame)
    for before, after in graph.edges:
        (x, y), (to_x, to_y) = boxes[before].get_position(), boxes[after].get_position()
        bend = 0 if to_x - x == 1 else 0.3 if y + to_y <= 0 else -0.3  # Round the nodes between.
        arrow = {
            "arrowstyle": "-|>",
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[before].get_bbox_patch(),
            "patchB": boxes[after].get_bbox_patch(),
            **LINES[states.get(f"{before} -> {after}", "waiting")],
        }
        ax.annotate("", (to_x, to_y), (x, y), arrowprops=arrow, zorder=4)
    if states:
        keys = [Line2D([], [], label=state, **line) for state, line in LINES.items()]  # type: ignore[arg-type]
        ax.legend(handles=keys, loc="upper right", ncols=4, frameon=False, fontsize=9)
    xs, ys = zip(*(box.get_position() for box in boxes.values()), strict=True)
    ax.set(xlim=(-0.5, max(xs) + 0.5), ylim=(min(ys) - 1.3, max(ys) + 0.8))
    ax.set_axis_off()
    return ax


def _places(graph: Graph) -> dict[str, tuple[float, float]]:
    """A node's column is the longest way to it."""
    column: dict[str, int] = {}
    for node in graph.nodes:
        column[node] = max((column[a] + 1 for a, b in graph.edges if b == node), default=0)
    height, above, places = Counter(column.values()), Counter[int](), {}
    for node, x in column.items():
        places[node] = (float(x), (height[x] - 1) / 2 - above[x])
        above[x] += 1
    return places
