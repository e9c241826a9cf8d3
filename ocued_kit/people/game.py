"""One recorded game. It keeps a start and the actions, and the rules give everything else."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array

from ocued_kit.envs import kitchen
from ocued_kit.envs.contract import Size
from ocued_kit.envs.kitchen import rules
from ocued_kit.envs.kitchen.codes import DOWN, INTERACT, LEFT, RIGHT, SOUP_REWARD, STAY, UP
from ocued_kit.envs.kitchen.level import needed_size, standard_size
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError
from ocued_kit.evaluation.episode import PERSON, Episode

MAX_STEPS = 20_000  # In one game.
SEATS = (0, 1)
KITCHEN = kitchen.Kitchen()
WORDS_FOR_PERSON = (PERSON, "people", "human", "humans", "participant", "none", "na", "-")
MIRRORED = np.array([UP, DOWN, LEFT, RIGHT, STAY, INTERACT])  # By action or facing.


@dataclass(frozen=True, eq=False)
class Game:
    """It starts with empty hands, counters and pots, and has no time limit."""

    name: str
    kitchen: str  # The level's name.
    level: Any
    facing: tuple[int, ...]  # By seat, at the start.
    actions: np.ndarray  # int[time, seat]
    players: tuple[str, ...] = (PERSON, PERSON)
    split: str = ""
    pair: str = ""  # Games with the same one were played by the same two people.

    def __post_init__(self) -> None:
        if not 0 < len(self.actions) <= MAX_STEPS:
            raise KitError(
                f"Game {self.name} has {len(self.actions):,} steps. "
                f"A game may have from 1 to {MAX_STEPS:,}."
            )
        for step, seat in np.argwhere(~np.isin(self.actions, range(KITCHEN.actions))):
            raise self.mistake(
                step,
                f"action_{seat} is {self.actions[step, seat]:g}. The actions are 0 up, 1 down, "
                "2 right, 3 left, 4 stay and 5 interact.",
            )
        object.__setattr__(self, "actions", self.actions.astype(np.int32))

    @cached_property
    def replayed(self) -> tuple[rules.State, np.ndarray]:
        """`replay` at the size that the game would be played at."""
        return self.replay(standard_size(self.level))

    def replay(self, size: Size) -> tuple[rules.State, np.ndarray]:
        """The states before each step and after the last, as a stack, and each step's reward."""
        steps = len(self.actions)
        # Games are padded to a few lengths, so that a new one seldom recompiles.
        actions = np.zeros((max(2048, 1 << steps.bit_length()), 2), np.int32)
        actions[:steps] = self.actions
        level = self.level.padded(*size)
        states, rewards = jax.device_get(_replay(level, np.array(self.facing), steps, actions))
        return jax.tree.map(lambda x: x[: steps + 1].copy(), states), rewards[:steps]

    def episode(self) -> Episode:
        """The game with all its states, for `Replay`."""
        (states, rewards), env = self.replayed, kitchen.Kitchen(time_limit=len(self.actions))
        return Episode(unstack(states), self.actions, rewards, env, self.players)

    def mirrored(self) -> "Game":
        """The same game with left and right swapped."""
        level = self.level.padded(*needed_size(self.level))
        chefs = np.asarray(level.chefs) * [1, -1] + [0, level.size[1] - 1]
        level = level.replace(cells=np.asarray(level.cells)[:, ::-1], chefs=chefs.astype(np.int32))
        facing = tuple(MIRRORED[list(self.facing)].tolist())
        return replace(self, level=level, facing=facing, actions=MIRRORED[self.actions])

    def seats_of(self, player: str) -> list[int]:
        """The seats that `player`, such as `person`, sat in."""
        wanted = usual_player(player).lower()
        return [seat for seat in SEATS if usual_player(self.players[seat]).lower() == wanted]

    def labels(self) -> dict[str, str]:
        """What is true of the whole game, by column."""
        names = {"game": self.name, "split": self.split, "kitchen": self.kitchen, "pair": self.pair}
        return names | {f"player_{seat}": self.players[seat] for seat in SEATS}

    def steps(self) -> pd.DataFrame:
        """A row for each step."""
        states, rewards = self.replayed
        return step_rows(states.position, states.facing, states.holding, self.actions, rewards)

    def check(self, recorded: pd.DataFrame) -> None:
        """Refuse a record, with some columns of `steps`, at the first step that the rules deny."""
        true = self.steps()[recorded.columns]
        differs = (recorded.to_numpy() != true.to_numpy()) & recorded.notna().to_numpy()
        for step, column in np.argwhere(differs):
            raise self.mistake(
                step,
                f"{true.columns[column]} is {recorded.iat[step, column]:g}, but by the rules the "
                f"actions so far give {true.iat[step, column]}.",
            )

    def mistake(self, step: int, cause: str) -> KitError:
        """The error for something wrong at one step."""
        return KitError(f"Game {self.name}, step {step}: {cause}")


def usual_player(name: str) -> str:
    """`person` for another word for it, such as `Human`. Any other name stays as it is."""
    return PERSON if name.lower() in WORDS_FOR_PERSON else name


def step_rows(position: Any, facing: Any, holding: Any, actions: Any, rewards: Any) -> pd.DataFrame:
    """Each chef before a step, what it then did, and the soups that the step served."""
    parts = {"row": position[..., 0], "column": position[..., 1], "facing": facing}
    parts |= {"holding": holding, "action": actions}
    steps = len(actions)
    chefs = {f"{name}_{seat}": x[:steps, seat] for seat in SEATS for name, x in parts.items()}
    return pd.DataFrame({"step": range(steps), **chefs, "soups": rewards / SOUP_REWARD}).astype(int)


def one_line(level: kitchen.Level) -> str:
    """A level's text as it fits a table's cell: rows parted by slashes, and dots for floor."""
    return level.padded(*needed_size(level)).to_text().replace(" ", ".").replace("\n", "/")


def from_line(line: str) -> kitchen.Level:
    """The level that `one_line` wrote."""
    return kitchen.Level.from_text(line.replace("/", "\n"))


def kitchen_name(level: kitchen.Level) -> str:
    """A test kitchen's name, wherever its chefs start. Any other is named by a hash of its text."""
    cells = level.padded(*standard_size(level)).cells
    names = (n for n, known in kitchen.test_levels().items() if np.array_equal(known.cells, cells))
    return next(names, f"kitchen_{sha256(one_line(level).encode()).hexdigest()[:6]}")


@jax.jit
def _replay(level: kitchen.Level, facing: Array, steps: int, actions: Array) -> tuple[Any, Array]:
    def step(state: kitchen.State, taken: Array) -> tuple[kitchen.State, Any]:
        after, outcome = KITCHEN.step(jax.random.key(0), state, taken)
        return after, (state, outcome.reward)

    return jax.lax.scan(step, rules.start(level, facing, steps), actions)[1]
