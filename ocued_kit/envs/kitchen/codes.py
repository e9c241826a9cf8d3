"""The small integers that a kitchen is made of, and their letters."""

import numpy as np

# Cells.
FLOOR, COUNTER, ONION_PILE, PLATE_PILE, POT, HATCH = range(6)
STATIONS = {ONION_PILE: "onion pile", PLATE_PILE: "plate pile", POT: "pot", HATCH: "serving hatch"}

# Items, in a chef's hands or on a counter.
NOTHING, ONION, PLATE, SOUP = range(4)

# Actions. The first four are also the facings.
UP, DOWN, RIGHT, LEFT, STAY, INTERACT = range(6)
STEPS = np.array([[-1, 0], [1, 0], [0, 1], [0, -1]], np.int32)  # (row, column) of each move.

FULL = 3  # Onions in a soup.
COOKING_TIME = 20
SOUP_REWARD = 20.0

MAX_SIDE = 32


# Level text. Each letter's place is its cell's code.
OGC = " WOBPX"
OVERCOOKED_AI = " XODPS"
