"""The settings that come with the kit: a few files, and the paper's 24 runs as changes to one."""

from itertools import product
from pathlib import Path
from typing import Any

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

_CURRICULA = {
    "dr": "dr",
    "p_plr": "parallel-plr",
    "p_accel": "parallel-accel",
    "pop_paired": "paired",  # The paper's population is two students.
}
_NETWORKS: dict[str, dict[str, Any]] = {
    "lstm": {},
    "s5": {"network.memory": "s5"},
    "softmoe_lstm": {"network.encoder": "softmoe", "network.hidden": [64, 64]},
}
_SIZES: dict[str, dict[str, Any]] = {"": {}, "5x5": {"env.height": 5, "env.width": 5}}

# By the original's name for each run: what it changes in the preset `paper`.
PAPER_RUNS = {
    f"baseline_{curriculum}_{network}{size}": (
        {"curriculum": _CURRICULA[curriculum]} | _NETWORKS[network] | _SIZES[size]
    )
    for size, network, curriculum in product(_SIZES, _NETWORKS, _CURRICULA)
}
