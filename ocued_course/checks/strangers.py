"""The checks of notebook 9."""

import numpy as np
import pandas as pd

from ocued_course.checks import checked


@checked
def gap(gap):
    pairs = {"policy": [*"aaabbbccc"], "partner": [*"abcabcabc"]}
    played = pd.DataFrame(pairs | {"return": [200, 20, 80, 40, 220, 0, 160, 60, 120]})
    found = gap(played.copy())
    assert np.ndim(found) == 0 and found is not None, "Return one number."
    assert not np.isclose(found, -120), "The sign is wrong. Subtract from the self-play return."
    assert not np.isclose(found, 80), "The second mean includes self-play. Leave those rows out."
    assert not np.isclose(found, 180), "Compare the two means, not the sums, nor self-play alone."
    assert np.isclose(found, 120), f"It gives {found} for this table:\n{played}"
    halved = played.assign(**{"return": played["return"] / 2})
    assert np.isclose(gap(halved), 60), "It must use the table that it is given."
    return "Right."


@checked
def costliest(costliest):
    for best, worst, costly, steady in ["abcd", "cdba"]:
        means = {best: (300, 220), worst: (60, 0), costly: (200, 40), steady: (100, 90)}
        rows = [(group, "self", alone) for group, (alone, _) in means.items()]
        rows += [(group, "stay", beside) for group, (_, beside) in means.items()]
        found = costliest(pd.DataFrame(rows, columns=["group", "partner", "return"]))
        assert isinstance(found, str) and found in means, "Return the name of a group."
        assert found != worst, "That group has the lowest return. Find the largest fall in return."
        assert found != best, "That group has the highest return. Compare the two partners."
        assert found != steady, "That group loses least. Is the sign wrong?"
    return "Right."
