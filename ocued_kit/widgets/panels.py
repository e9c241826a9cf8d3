"""An observation cut into labelled pieces, so that a person can read what a policy was shown."""

from typing import Any, NamedTuple

import jax
import numpy as np

from ocued_kit.envs.contract import View


class Panel(NamedTuple):
    """A table if it has labels, and otherwise a small picture."""

    title: str
    values: np.ndarray  # [time, row, column]
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


def panels(view: View, seen: Any) -> list[Panel]:
    """One agent's observations, `[time, ...]`. A view without labels is shown array by array."""
    if labels := vars(type(view)).get("labels"):
        return _labelled(seen, labels)
    parts = jax.tree.leaves_with_path(seen)
    return [p for path, x in parts for p in _unlabelled(jax.tree_util.keystr(path) or "view", x)]


def _labelled(seen: Any, labels: Any) -> list[Panel]:
    """A dict has labels for each key, an image a title by channel, and a vector some tables."""
    if isinstance(seen, dict):
        return [panel for key in labels for panel in _labelled(seen[key], labels[key])]
    if isinstance(labels, dict):
        return [Panel(title, seen[..., channel]) for channel, title in labels.items()]
    ends = np.cumsum([len(rows) * len(columns) for _, rows, columns in labels])
    return [
        Panel(title, part.reshape(len(part), len(rows), len(columns)), rows, columns)
        for (title, rows, columns), part in zip(labels, np.split(seen, ends[:-1], 1), strict=True)
    ]


def _unlabelled(name: str, values: np.ndarray) -> list[Panel]:
    if values.ndim == 4:
        return _labelled(values, {n: f"{name} {n}" for n in range(values.shape[-1])})
    flat = values.reshape(len(values), -1)
    width = values.shape[-1] if values.ndim == 3 else min(flat.shape[1], 16)
    padded = np.pad(flat, [(0, 0), (0, -flat.shape[1] % width)])
    return [Panel(name, padded.reshape(len(values), -1, width))]
