"""JaxMARL's layout dicts, which list the cells of each kind by their number in reading order."""

from collections.abc import Mapping
from typing import Any

from ocued_kit.arguments import listed, whole
from ocued_kit.envs.kitchen.codes import MAX_SIDE
from ocued_kit.envs.kitchen.rows import lacking_features, mistake
from ocued_kit.errors import KitError

STATIONS = {"onion_pile_idx": "O", "plate_pile_idx": "B", "pot_idx": "P", "goal_idx": "X"}
KEYS = ("height", "width", "wall_idx", "agent_idx", *STATIONS)


def rows_of(layout: Mapping[str, Any]) -> list[str]:
    """The layout's rows in OGC's letters. The chefs take their seats in the order of the list."""
    if missing := [key for key in KEYS if key not in layout]:
        raise KitError(f"This JaxMARL layout has no {' and no '.join(missing)}.")
    if others := [key for key in layout if key not in KEYS]:
        raise lacking_features("This JaxMARL layout", dict.fromkeys(others, "unknown keys"))
    height, width = (whole(key, layout[key], 3, MAX_SIDE) for key in KEYS[:2])

    def cells(key: str) -> list[int]:
        return [whole(f"A cell of {key}", x, 0, height * width - 1) for x in listed(layout[key])]

    chefs = cells("agent_idx")
    if len(chefs) != 2:
        raise KitError(f"agent_idx must list two chefs, and it lists {len(chefs)}.")
    letters = dict.fromkeys(cells("wall_idx"), "W")
    placed = [(cell, letter) for key, letter in STATIONS.items() for cell in cells(key)]
    for cell, letter in [*placed, *zip(chefs, "12", strict=True)]:
        # JaxMARL lists the stations among the walls too.
        if letters.get(cell) not in (None, letter, None if letter in "12" else "W"):
            raise mistake(*divmod(cell, width), f"two things are put on cell {cell}.")
        letters[cell] = letter
    return ["".join(letters.get(r * width + c, " ") for c in range(width)) for r in range(height)]
