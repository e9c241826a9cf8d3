"""What a run was trained on: averages for every round, and now and then the levels themselves."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jax
import numpy as np

import ocued_kit.lazy_pandas as pd
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.contract import Environment
from ocued_kit.envs.stacks import count_of, unstack
from ocued_kit.errors import KitError

SNAPSHOT_LEVELS = 16

Row = dict[str, Any]
Columns = dict[str, np.ndarray]  # Not a frame, which takes milliseconds to make in every round.


def described(env: Environment, trained_on: Mapping[str, Any]) -> Columns:
    """Numbers about each level: the curriculum's own, and the environment's facts."""
    own = {name: values for name, values in trained_on.items() if name != "level"}
    columns, count = own | _facts(env)(trained_on["level"]), count_of(trained_on["level"])
    return {name: np.broadcast_to(values, count).astype(float) for name, values in columns.items()}


def averages(columns: Columns) -> Row:
    """The log's `level_*` columns. Levels that lack a number are left out of its mean."""
    known = {name: x[~np.isnan(x)] for name, x in columns.items() if name != "return"}
    return {f"level_{name}": float(x.mean()) if len(x) else np.nan for name, x in known.items()}


def snapshot(env: Environment, levels: Any, columns: Columns, row: Row) -> list[Row]:
    """Some of a round's levels as text, taken evenly from the whole batch."""
    if not env.has("write_level"):
        return []
    count, each = count_of(levels), unstack(levels)
    picked = np.linspace(0, count, min(count, SNAPSHOT_LEVELS), endpoint=False).astype(int)
    when = {"round": row["round"], "steps_learned": row["steps_learned"]}
    return [
        when | {"level": env.write_level(each[i])} | {n: float(x[i]) for n, x in columns.items()}
        for i in picked
    ]


def snapshots_by_round(snapshots: "pd.DataFrame") -> "list[pd.DataFrame]":
    """A run's snapshots, from the first to the last."""
    if snapshots.empty:
        raise KitError("This run has no snapshots of its levels. See the setting snapshot_every.")
    return [table for _, table in snapshots.groupby("round")]


def caption(row: "pd.Series") -> str:
    """Two short lines on one level of a snapshot."""
    numbers = row.dropna()
    first = [f"{name} {row[name]:z.3g}" for name in ("return", "score") if name in numbers]
    second = [f"{row['edits']:.0f} edits"] if "edits" in numbers else []
    second += ["unsolvable"] if numbers.get("solvable") == 0 else []
    second += ["hand-off"] if numbers.get("needs_handoff") == 1 else []
    return f"{', '.join(first)}\n{', '.join(second)}"


@lru_cache(16)
def _facts(env: Environment) -> Any:
    return quick_jit(jax.vmap(env.describe))
