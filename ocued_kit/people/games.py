"""A set of recorded games, and the file that keeps it as actions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ocued_kit.arguments import as_path, listed, whole
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.evaluation.episode import Episode
from ocued_kit.people.game import KITCHEN, Game, from_line, one_line
from ocued_kit.storage import tensor_file
from ocued_kit.storage.files import write_csv

GAMES_KIND, GAMES_FORMAT = "set of games", 1
STORED_FIELDS = ("name", "kitchen", "facing", "players", "split", "pair")


@dataclass(frozen=True, eq=False, repr=False)
class Games:
    """Recorded games. `games[0]` is an episode for `Replay`, and `games[:3]` is a smaller set."""

    records: tuple[Game, ...]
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
        """Those with these labels, such as `split="train"` or `kitchen=["coord_ring", ...]`.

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

    def frame(self) -> pd.DataFrame:
        """A row for each step: the game's labels, each chef before the step, and what it did."""
        rows = pd.concat(
            [g.steps().assign(**g.labels(), level=one_line(g.level)) for g in self.records],
            ignore_index=True,
        )
        return rows[list(dict.fromkeys([*self.records[0].labels(), *rows]))]

    def summary(self) -> pd.DataFrame:
        """A row for each game: its labels, `steps`, `return`, `return_per_400` and `first_400`.

        People get better within a game. So only `first_400`, the return in the first 400 steps,
        compares with a policy's return. It is NaN for a shorter game.
        """
        rows = pd.DataFrame(
            game.labels() | {"steps": len(game.actions), "return": float(game.replayed[1].sum())}
            for game in self.records
        )
        rows["return_per_400"] = 400 * rows["return"] / rows["steps"]
        first = pd.Series([float(game.replayed[1][:400].sum()) for game in self.records])
        return rows.assign(first_400=first.where(rows["steps"] >= 400))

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

    def _only(self, records: tuple[Game, ...]) -> "Games":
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
            records.append(Game(**entry | {"level": from_line(entry["level"])}, actions=actions))
        return Games(tuple(records), header["credit"])
