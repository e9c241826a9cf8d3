"""Draw the suite's kitchens. They are stored, so that no change to JAX's generator moves them.

python scripts/make_suite.py > ocued_kit/envs/kitchen/suite_levels.toml
"""

from collections import defaultdict
from itertools import chain, islice

import numpy as np
from make_validation_set import drawn, group_of

from ocued_kit.envs import kitchen

SEED, EACH = 2126, 100


def is_narrow(facts: kitchen.Facts) -> bool:
    """The chefs share a floor, and half of it or more is in no open square of two by two."""
    floor = facts.reach.any(0)
    squares = floor[1:, 1:] & floor[1:, :-1] & floor[:-1, 1:] & floor[:-1, :-1]
    wide = np.any([np.pad(squares, [(a, 1 - a), (b, 1 - b)]) for a in (0, 1) for b in (0, 1)], 0)
    return facts.reach.all(0).any() and 2 * wide.sum() <= floor.sum()


def main() -> None:
    # Within a group, the generators or the kinds of hand-off take turns.
    groups: dict[str, dict[str, list[kitchen.Level]]] = defaultdict(lambda: defaultdict(list))
    taken = set(kitchen.validation_levels().values())
    for generator, level, facts in drawn(SEED, 20_000):
        if facts.solvable and level not in taken:
            taken.add(level)
            group = "handoff" if facts.needs_handoff else "narrow" if is_narrow(facts) else "solo"
            groups[group][group_of(generator, facts)].append(level)

    print("# Written by scripts/make_suite.py. A name is a group and a number.")
    for group in ("solo", "narrow", "handoff"):
        kinds = [levels for _, levels in sorted(groups[group].items())]
        for number, level in enumerate(islice(chain(*zip(*kinds, strict=False)), EACH)):
            print(f'\n{group}-{number} = """\n{level.to_text()}\n"""')


if __name__ == "__main__":
    main()
