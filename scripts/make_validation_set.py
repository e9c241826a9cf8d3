"""Draw the validation kitchens. The set is stored, so that no change to JAX's generator moves it.

python scripts/make_validation_set.py > ocued_kit/envs/kitchen/validation_levels.toml
"""

from collections import defaultdict
from collections.abc import Iterator

import jax

from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen.analysis import PASSABLE
from ocued_kit.envs.stacks import unstack

SEED, DRAWS = 2026, 20_000
ONE_CHEF, EACH_HANDOFF = 40, 6


def group_of(generator: str, facts: kitchen.Facts) -> str:
    if not facts.needs_handoff:
        return generator
    items = [name for name, must in zip(PASSABLE, facts.must_pass, strict=True) if must]
    return "pass_" + "_".join(items) if items else "share_pot"


def drawn(seed: int, draws: int) -> Iterator[tuple[str, kitchen.Level, kitchen.Facts]]:
    for index, generator in enumerate(["paper", "rooms"]):
        keys = jax.random.split(jax.random.key(seed + index), draws)
        levels = jax.vmap(kitchen.Kitchen(generator=generator).random_level)(keys)
        analysed = jax.vmap(kitchen.analyse)(levels)
        for level, facts in zip(unstack(levels), unstack(analysed), strict=True):
            yield generator, level, facts


def main() -> None:
    groups: dict[str, list[kitchen.Level]] = defaultdict(list)
    for generator, level, facts in drawn(SEED, DRAWS):
        if facts.solvable and (generator == "rooms" or not facts.needs_handoff):
            groups[group_of(generator, facts)].append(level)

    print("# Written by scripts/make_validation_set.py. A name is a group and a number.")
    for group in ["paper", "rooms", *sorted(set(groups) - {"paper", "rooms"})]:
        wanted = ONE_CHEF if group in ("paper", "rooms") else EACH_HANDOFF
        for number in range(wanted):
            print(f'\n{group}-{number} = """\n{groups[group][number].to_text()}\n"""')


if __name__ == "__main__":
    main()
