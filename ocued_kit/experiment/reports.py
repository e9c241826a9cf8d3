"""Tables to print: in a terminal, as JSON, or in a paper."""

import json
import re
from typing import Any

import ocued_kit.lazy_pandas as pd

# The columns that are shown, each with its heading in LaTeX and the format of its numbers.
COLUMNS = {
    "seeds": ("seeds", "{:.0f}"),
    "steps_learned": ("steps learned", "{:,.0f}"),
    "steps_played": ("steps played", "{:,.0f}"),
    "mean": ("mean", None),
    "iqm": ("IQM", None),
    "worst_tenth": ("worst tenth", None),
    "improvement": ("improvement", "{:.2f}"),
    "solved_rate": ("solved", "{:.0%}"),
    "stalled": ("stalled", "{:.1%}"),
    "of_best": ("of best", "{:.0%}"),  # Only beside a population that knows its best responses.
    "gap": ("gap to self-play", None),  # Only beside the partner `seeds`.
}
SEEN = " (trained on test levels)"  # Follows the label of such a row.
SPELLED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum"}
SPELLED |= {"<": "less", ">": "greater", "|": "bar"}
ESCAPES = {x: rf"\{x}" for x in "&%$#_{}"} | {x: rf"\text{name}{{}}" for x, name in SPELLED.items()}
ESCAPES |= {"[": "{[}", "*": "{*}"}  # At a row's start, they would belong to the line break.


def records(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    """Rows for JSON, in which NaN is null."""
    return json.loads(frame.to_json(orient="records"))


def plain(frame: "pd.DataFrame", formatters: dict[str, Any], floats: Any) -> str:
    """Any table, for a terminal."""
    return frame.to_string(index=False, formatters=formatters, float_format=floats, na_rep="-")


def readable(table: "pd.DataFrame") -> "pd.DataFrame":
    """Every number as text, with its interval beside it if it has one."""
    returns = "{:z.2f}" if table["mean"].abs().max() < 10 else "{:z.1f}"

    def cell(row: "pd.Series", name: str) -> str:
        show = (COLUMNS[name][1] or returns).format
        low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
        if pd.isna(row[name]):
            return "-"
        return show(row[name]) + ("" if pd.isna(low) else f" ({show(low)} to {show(high)})")

    cells = {name: table.apply(cell, axis=1, args=[name]) for name in COLUMNS if name in table}
    labels = [f"{label}{SEEN if row.get('seen') else ''}" for label, row in table.iterrows()]
    return pd.DataFrame({"runs": labels} | cells).reset_index(drop=True)


def with_differences(table: "pd.DataFrame") -> str:
    """An experiment's table for each test, for a terminal, and then what sets each arm apart."""
    tests = table.groupby("test", sort=False)
    tables = [f"{name}\n{readable(rows).to_string(index=False)}\n" for name, rows in tests]
    lines = {f"{label}: {words}": None for label, words in table["differs_in"].items() if words}
    return "\n".join([*tables, *lines]).rstrip()


def latex(table: "pd.DataFrame") -> str:
    """A `tabular` that needs no package."""
    headings = [heading for name, (heading, _) in COLUMNS.items() if name in table]
    rows = [["runs", *headings], *readable(table).to_numpy()]
    first, *others = (" & ".join(map(_escaped, row)) + r" \\" for row in rows)
    begin, rule = rf"\begin{{tabular}}{{l{'r' * len(headings)}}}", r"\hline"
    return "\n".join([begin, rule, first, rule, *others, rule, r"\end{tabular}", ""])


def _escaped(text: str) -> str:
    """Text that LaTeX prints as it is. Two hyphens, for one, would become a dash."""
    one_line = " ".join(text.translate(str.maketrans(ESCAPES)).split())
    return re.sub("-(?=-)", "-{}", one_line)
