"""What an environment may add to the three methods that training needs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from jax import Array

from ocued_kit.errors import KitError, unknown

Size = tuple[int, int]  # Height and width.


class Protocols:
    """The optional methods. Each does what the kit falls back on if an environment lacks it."""

    tile: ClassVar[int] = 48  # What `draw` is given for a picture of one level.
    action_names: ClassVar[tuple[str, ...]] = ()  # The last stands for all later actions too.
    agent_name: ClassVar[str] = "Agent"

    def has(self, method: str) -> bool:
        """Whether this environment has written one of the optional methods."""
        return getattr(type(self), method) is not getattr(Protocols, method, None)

    def require(self, method: str, reason: str) -> None:
        """Refuse to go on without one of the optional methods."""
        if not self.has(method):
            raise KitError(f"{reason}, but {type(self).__name__} has no method {method}.")

    # For ACCEL, and for the curricula that have a teacher.

    def mutate(self, key: Array, level: Any, edits: int) -> Any:
        """`level` after some small random changes."""
        raise NotImplementedError

    def empty_level(self, key: Array) -> Any:
        """A random level with no obstacles, to start from."""
        raise NotImplementedError

    def designer(self) -> Any:
        """A `Designer`: the game in which a teacher builds a level."""
        raise NotImplementedError

    # For levels that are chosen by name, or stored as text.

    def level_sets(self) -> Mapping[str, Mapping[str, Any]]:
        """Fixed sets of named levels. Training logs the return on each."""
        return {}

    def suites(self) -> Mapping[str, Callable[[], Mapping[str, Any]]]:
        """Larger sets, which are loaded and played only when someone names them."""
        return {}

    def read_level(self, source: str | Path) -> Any:
        """The level that a name, a file or a text stands for."""
        raise unknown("set of levels", str(source), self.level_sets())

    def write_level(self, level: Any) -> str:
        """Text that `read_level` turns back into `level`."""
        raise KitError(f"{type(self).__name__} has no write_level, so it cannot store levels.")

    def is_test_level(self, level: Any) -> bool:
        """Whether training on `level` would spoil the test."""
        return False

    # For levels of several sizes, which must be padded to one before they are stacked.

    def generated_size(self) -> Size:
        """The size of a `random_level`."""
        return (1, 1)

    def size_of(self, level: Any) -> Size:
        """The size to which `level` is padded when any size will do."""
        return (1, 1)

    def fit(self, level: Any, size: Size) -> Any:
        """The same level to play, held in arrays of `size`."""
        return level

    # For logs and evaluation.

    def describe(self, level: Any) -> dict[str, Array]:
        """Numbers about a level, for the logs. No curriculum reads them."""
        return {}

    def optimal_return(self, level: Any) -> Array:
        """The most that an episode on `level` can earn. Only the score `oracle-regret` asks."""
        raise NotImplementedError

    def work(self, before: Any, after: Any) -> dict[str, Array]:
        """bool[agent] for each piece of work: who did it in the step between two states."""
        return {}

    def for_evaluation(self) -> Self:
        """The rules under which policies are evaluated, if they differ from those of training."""
        return self

    def scripted(self) -> Any:
        """A hand-written `Player`."""
        raise KitError(f"{type(self).__name__} has no scripted player.")

    def creature(self) -> Any:
        """A quick script with random habits, for `pairing.habits`. The kitchen's is `Creature`."""
        raise KitError(
            f"pairing.habits needs a method creature, and {type(self).__name__} has none."
        )

    # For galleries, GIFs and the widgets.

    def scene(self, level_or_state: Any, /) -> Any:
        """An `artwork.Scene`: the sprites of its cells and of its agents."""
        raise KitError(f"The widgets cannot draw {type(self).__name__}, which has no method scene.")

    def palette(self) -> Any:
        """An `artwork.Palette`, with which the level editor paints and judges levels."""
        raise NotImplementedError

    def draw(self, states: Any, captions: Sequence[str] | None, tile: int) -> Any:
        """A Pillow image of `states` side by side, at `tile` pixels a cell."""
        raise KitError(f"{type(self).__name__} cannot draw itself.")
