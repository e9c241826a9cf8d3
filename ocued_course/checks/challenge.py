"""The checks of notebook 11."""

import numpy as np
import pandas as pd
from scipy import ndimage

from ocued_course.checks import checked
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen import codes

TEXT = "WWWWPWWWW\nW2......X\n{}\nW...1...W\nO.......W\nWWWWBWWWW"
CHEF, POT = (3, 4), (0, 4)


def _floor(row):
    return np.asarray(kitchen.Level.from_text(TEXT.format(row)).cells) == codes.FLOOR


def _to_go(cost, goal):
    to_go = np.full(cost.shape, np.inf)
    for _ in range(30):
        to_go[goal] = 0
        cross = ndimage.generate_binary_structure(2, 1)
        to_go = np.minimum(to_go, cost + ndimage.minimum_filter(to_go, footprint=cross))
    return to_go


@checked
def move(best_move):
    found = []  # The action chosen, and the cost-to-go after each of the four moves.
    for floor in map(_floor, ["W.WWWWWWW", "WWWWWWW.W"]):
        for goal in [POT, (5, 4)]:
            to_go = _to_go(np.where(floor, 1.0, 30.0), goal)
            for cell in np.argwhere(floor):
                action = best_move(to_go.copy(), tuple(cell.tolist()))
                is_action = np.ndim(action) == 0 and action in (0, 1, 2, 3)
                assert is_action, f"Return an action from 0 to 3, not {action!r}."
                found.append((int(action), to_go[tuple((cell + codes.STEPS).T)]))

    def always(pick, order=(0, 1, 2, 3)):
        return all(after[order[action]] == pick(after) for action, after in found)

    if not always(min):
        assert not always(max), "This picks the highest cost-to-go. A cost should be low."
        assert not always(min, (0, 1, 3, 2)), "Right and left are swapped."
        assert not always(min, (1, 0, 2, 3)), "Up and down are swapped. Row 0 is at the top."
        raise AssertionError(
            "Some moves do not lead to the best neighbour. Check the four actions."
        )
    return "Right: it finds the way from every cell."


@checked
def cost(x):
    assert np.ndim(x) == 0 and not isinstance(x, str), "Give one number."
    around = _to_go(np.where(_floor("W.WWWWWWW"), 1.0, np.inf), POT)[CHEF]
    assert not np.isclose(x, around), (
        "That is the whole way round. The straight path has floor too."
    )
    extra_moves = around - (CHEF[0] - POT[0])
    assert not np.isclose(x, extra_moves), "That counts only the extra moves of the way round."
    straight = x + CHEF[0] - POT[0] - 1
    assert straight > around - 0.1, "Too low: the plan still goes through the counter."
    assert straight < around + 0.1, "Too high: a lower cost already makes the plan go round."
    return f"Right. The straight path then costs {straight:.0f}, and the way round {around:.0f}."


@checked
def share(share):
    played = pd.DataFrame(
        {
            "policy": ["challenge"] * 4 + ["specialist"] * 4,
            "level": ["easy", "easy", "hard", "hard"] * 2,
            "return": [80.0, 120.0, 40.0, 80.0, 260.0, 340.0, 0.0, 40.0],
        }
    )
    found = share(played)
    assert found is not None and np.size(found) == 1, "Return one number for all kitchens."
    mistakes = {
        5 / 3: "This is the mean of each kitchen's share. Take the means first, and then divide.",
        2: "This divides the specialist's return by the policy's.",
        50: "This is in per cent. Return a fraction.",
        -80: "This is a difference. A share is a ratio.",
    }
    for value, message in mistakes.items():
        assert not np.isclose(found, value, atol=0.01), message
    assert np.isclose(found, 0.5, atol=0.01), "Use the mean return of each of the two policies."
    return "Right."
