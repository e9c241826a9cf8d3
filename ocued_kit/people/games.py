"""Recorded games. Only their starts and actions are kept, and the rules give all the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

import ocued_kit.lazy_pandas as pd
from ocued_kit.arguments import as_path, listed, whole
from ocued_kit.compiler import quick_jit
from ocued_kit.envs import kitchen
from ocued_kit.envs.contract import Size
from ocued_kit.envs.kitchen import rules
from ocued_kit.envs.kitchen.codes import DOWN, INTERACT, LEFT, RIGHT, SOUP_REWARD, STAY, UP
from ocued_kit.envs.kitchen.level import needed_size, standard_size
from ocued_kit.envs.stacks import unstack
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.evaluation.episode import PERSON, Episode
from ocued_kit.storage import tensor_file
from ocued_kit.storage.files import write_csv

GAMES_KIND, GAMES_FORMAT = "set of games", 1
STORED_FIELDS = ("name", "kitchen", "facing", "players", "split", "pair")
MAX_STEPS = 20_000  # In one game.
SEATS = (0, 1)
KITCHEN = kitchen.Kitchen()
WORDS_FOR_PERSON = (PERSON, "people", "human", "humans", "participant", "none", "na", "-")
MIRRORED = np.array([UP, DOWN, LEFT, RIGHT, STAY, INTERACT])  # By action or facing.


@dataclass(frozen=True, eq=False)
class RecordedGame:
    """A game that starts with empty hands, counters and pots, and has no time limit."""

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
            raise KitError(
                f"Game {self.name}, step {step}: action_{seat} is {self.actions[step, seat]:g}. "
                "The actions are 0 up, 1 down, 2 right, 3 left, 4 stay and 5 interact."
            )
        object.__setattr__(self, "actions", self.actions.astype(np.int32))

    @cached_property
    def replayed(self) -> tuple[rules.State, np.ndarray]:
        """The states and the rewards, with the kitchen padded to its standard size."""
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

    def mirrored(self) -> "RecordedGame":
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
        """The labels of the game, by the names of their columns."""
        names = {"game": self.name, "split": self.split, "kitchen": self.kitchen, "pair": self.pair}
        return names | {f"player_{seat}": self.players[seat] for seat in SEATS}

    def steps(self) -> "pd.DataFrame":
        """A table with a row for each step."""
        states, rewards = self.replayed
        return step_rows(states.position, states.facing, states.holding, self.actions, rewards)


@dataclass(frozen=True, eq=False, repr=False)
class Games:
    """Recorded games. `games[0]` is an episode for `Replay`, and `games[:3]` is a smaller set."""

    records: tuple[RecordedGame, ...]
    credit: str = ""  # Who recorded them, and their licence.

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Episode]:
        return (game.episode() for game in self.records)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._only(self.records[index])
        return self.records[whole("A game's place", index, -len(self), len(self) - 1)].episode()

    def select(self, **wanted: Any) -> "Games":
        """The games with these labels, such as `split="train"` or `kitchen=["coord_ring"]`.

        The labels are `game`, `split`, `kitchen`, `pair`, `player_0` and `player_1`.
        """
        labels = pd.DataFrame(game.labels() for game in self.records)
        is_kept = np.ones(len(self), bool)
        for column, values in wanted.items():
            if column not in labels:
                raise unknown("label", column, labels)
            have, names = labels[column].str.lower(), [str(x).lower() for x in listed(values)]
            if strays := set(names) - set(have):
                known = [label for label in labels[column].unique() if label]
                none = KitError(f"These games have no {column}.")
                raise unknown(column, min(strays), known) if known else none
            is_kept &= have.isin(names).to_numpy()
        return self._only(tuple(self.records[place] for place in np.flatnonzero(is_kept)))

    def frame(self) -> "pd.DataFrame":
        """A row for each step: the game's labels, each chef before the step, and what it did."""
        rows = pd.concat(
            [g.steps().assign(**g.labels(), level=one_line(g.level)) for g in self.records],
            ignore_index=True,
        )
        return rows[list(dict.fromkeys([*self.records[0].labels(), *rows]))]

    def summary(self) -> "pd.DataFrame":
        """A row for each game: its labels, `steps`, `return`, `return_per_400` and `first_400`.

        People get better within a game. So only `first_400`, the return in the first 400 steps,
        compares with a policy's return. It is NaN for a shorter game.
        """
        rewards = [game.replayed[1].astype(float) for game in self.records]
        rows = pd.DataFrame(game.labels() | {"steps": len(game.actions)} for game in self.records)
        rows["return"] = [each.sum() for each in rewards]
        rows["return_per_400"] = 400 * rows["return"] / rows["steps"]
        rows["first_400"] = [each[:400].sum() if len(each) >= 400 else np.nan for each in rewards]
        return rows

    def save_csv(self, path: str | Path) -> None:
        """Write `frame` as a CSV file that `load_games` reads."""
        write_csv(as_path("path", path), self.frame())

    def save(self, path: str | Path) -> None:
        """Write a safetensors file that `load_games` reads. It takes one byte for each step."""
        path = as_path("path", path)
        if path.suffix.lower() == ".csv":
            raise KitError("`save` writes a safetensors file. For a CSV file, use `save_csv`.")
        entries = [
            {name: getattr(game, name) for name in STORED_FIELDS} | {"level": one_line(game.level)}
            for game in self.records
        ]
        arrays = {
            str(place): (game.actions @ [KITCHEN.actions, 1]).astype(np.uint8)
            for place, game in enumerate(self.records)
        }
        header = {"credit": self.credit, "games": entries}
        tensor_file.save(path, GAMES_KIND, GAMES_FORMAT, header, arrays)

    def __repr__(self) -> str:
        steps = sum(len(game.actions) for game in self.records)
        return f"Games({len(self)} game{'s' * (len(self) != 1)}, {steps:,} steps)"

    def _only(self, records: tuple[RecordedGame, ...]) -> "Games":
        if not records:
            raise KitError("That leaves no game.")
        return replace(self, records=records)


def read_games(path: Path) -> Games:
    """The games that `Games.save` wrote."""
    with about(path):
        header, arrays = tensor_file.load(path, GAMES_KIND, GAMES_FORMAT)
        records = []
        for place, entry in enumerate(header["games"]):
            actions = np.stack(np.divmod(arrays[str(place)].astype(int), KITCHEN.actions), axis=1)
            entry |= {name: tuple(entry[name]) for name in ("facing", "players")}
            level = from_line(entry.pop("level"))
            records.append(RecordedGame(**entry, level=level, actions=actions))
        return Games(tuple(records), header["credit"])


def usual_player(name: str) -> str:
    """`person` for another word for it, such as `Human`. Any other name stays as it is."""
    return PERSON if name.lower() in WORDS_FOR_PERSON else name


def step_rows(
    position: Any, facing: Any, holding: Any, actions: Any, rewards: Any
) -> "pd.DataFrame":
    """A row for each step: each chef before the step, its action, and the soups served."""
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


@quick_jit
def _replay(level: kitchen.Level, facing: Array, steps: int, actions: Array) -> tuple[Any, Array]:
    def step(state: kitchen.State, taken: Array) -> tuple[kitchen.State, Any]:
        after, outcome = KITCHEN.step(jax.random.key(0), state, taken)
        return after, (state, outcome.reward)

    return jax.lax.scan(step, rules.start(level, facing, steps), actions)[1]
