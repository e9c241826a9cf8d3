"""A population of partners, and the `population.json` that lists it in the original's shape."""

import difflib
import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, NonNegativeFloat, StringConstraints

from ocued_kit.arguments import as_path, whole
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.models.policy import Policy, load_policy, locate
from ocued_kit.settings import Settings
from ocued_kit.storage.files import read_json, without_twins, write_json
from ocued_kit.storage.places import POLICY_FILE, POPULATION_FILE
from ocued_kit.storage.tensor_file import check_format

POPULATION_FORMAT = 1
HELD_OUT = "held-out"
MAX_MEMBERS = 1000
OTHER_KEYS = ("population_size", "format", "level")


class Meta(Settings):
    """What `population.json` says about a member. A list written by hand may say nothing."""

    model_config = ConfigDict(extra="ignore")

    seed: int | None = None  # Members with the same one are stages of one run.
    skill: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] = "unrated"
    self_play: float | None = None  # Its mean return with itself.
    # By the name of its own level, or of a test level: a best response's return in each seat.
    best: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Member:
    """One partner."""

    policy: Policy
    meta: Meta


@dataclass(frozen=True, eq=False)
class Population:
    """Frozen policies to be tested or trained beside."""

    members: Mapping[str, Member] = field(repr=False)
    specialist: Member | None = field(default=None, repr=False)  # From a run of its own.
    home: Mapping[str, str] = field(default_factory=dict)  # Its one level's name and text, if any.

    @classmethod
    def of(cls, seeds: Sequence[Any], without: int | None = None) -> "Population":
        """A population of a policy's seeds, named by their places. One place may be left out."""
        return cls({str(n): Member(x, Meta(seed=n)) for n, x in enumerate(seeds) if n != without})

    def policies(self, skill: str | None = None) -> dict[str, Policy]:
        """The members by name: all, or those of one skill."""
        skills = {member.meta.skill for member in self.members.values()}
        if skill is not None and skill not in skills:
            raise unknown("skill", skill, sorted(skills))
        return {n: m.policy for n, m in self.members.items() if skill in (None, m.meta.skill)}

    def save(self, folder: str | Path) -> None:
        """Write the members into a folder. Their list goes last, so it never names a lost file."""
        folder = as_path("folder", folder)
        record: dict[str, Any] = {"population_size": len(self.members)}
        files = {str(n): (name, m) for n, (name, m) in enumerate(self.members.items(), 1)}
        files |= {"specialist": ("specialist", self.specialist)} if self.specialist else {}
        for key, (name, member) in files.items():
            is_plain = key == name or re.fullmatch(r"(?!specialist$)[a-z][a-z\d-]*", name)
            file = name if is_plain else key  # Another name may be a path, or a namesake.
            record |= {
                key: f"{file}.safetensors",
                f"{key}_meta": member.meta.model_dump(mode="json"),
            }
            member.policy.save(folder / record[key])
        record |= {"format": POPULATION_FORMAT, "level": dict(self.home)}
        write_json(folder / POPULATION_FILE, record)

    def __repr__(self) -> str:
        return f"Population({len(self.members)} members{''.join(f', for {n}' for n in self.home)})"


def population_files(source: str | Path) -> list[Path]:
    """The `population.json` that `source` is or holds, or those in its folders, one a level."""
    path = locate(source)
    if path.suffix.lower() == ".json" and not path.is_dir():
        return [path]
    if (path / POLICY_FILE).exists():
        return []  # A run keeps a copy of the population that it trains beside.
    return list(path.glob(POPULATION_FILE)) or sorted(path.glob(f"*/{POPULATION_FILE}"))


def load_population(source: str | Path) -> Population:
    """The population in a folder or JSON file, or a shipped one such as `held-out/coord_ring`."""
    if not (files := population_files(source)):
        raise KitError(f"{source} is not a population: it has no {POPULATION_FILE}.")
    if len(files) > 1:
        each = ", ".join(f"{source}/{file.parent.name}" for file in files)
        raise KitError(f"{source} has a population for each of several levels. Name one of {each}.")
    with about(files[0]):
        return _read(files[0])


def _read(path: Path) -> Population:
    record = _entries(read_json(path, _is_read))
    size = whole('Its "population_size"', record.get("population_size"), 1, MAX_MEMBERS)
    check_format("population", record, POPULATION_FORMAT, 1)
    keys = [str(number) for number in range(1, size + 1)]
    if extra := [key for key in record if key.isdigit() and key not in keys]:
        raise KitError(f"It lists a member {extra[0]}, but its members count from 1 to {size}.")
    listed = [*keys, "specialist"]
    _name_slips(record, [*listed, *(f"{key}_meta" for key in listed), *OTHER_KEYS], path)
    home = record.get("level", {})
    if not isinstance(home, dict) or [type(text) for text in home.values()] not in ([], [str]):
        raise KitError('"level" must be {"NAME": "TEXT"}, for the one level that it was made for.')

    members = {}
    for key in keys:
        member = _member(path, record, key)
        name = Path(record[key]).as_posix().removesuffix(".safetensors")
        members[f"{name} ({key})" if name in members else name] = member
    specialist = _member(path, record, "specialist") if record.get("specialist") else None
    return Population(members, specialist, home)


def _member(path: Path, record: Mapping[str, Any], key: str) -> Member:
    with about(f"member {key}"):
        name, meta = record.get(key), _entries(record.get(f"{key}_meta"))
        if not isinstance(name, str) or not Path(name).name:
            raise KitError(f"It needs the path of a policy, not {json.dumps(name)}.")
        _name_slips(meta, list(Meta.model_fields), f"{path}: member {key}")
        return Member(load_policy(path.parent / as_path("A member", name)), Meta.checked(meta))


def _entries(record: Any) -> dict[str, Any]:
    """The entries of a JSON object that are not empty, by their keys in small letters."""
    pairs = record.items() if isinstance(record, dict) else []  # The original's meta is a path.
    given = [(key, value) for key, value in pairs if value is not None and str(value).strip()]
    return without_twins(((key.strip().lower(), value) for key, value in given), _is_read)


def _is_read(key: str) -> bool:
    name = key.strip().lower().removesuffix("_meta")
    return name.isdigit() or name in ("specialist", *OTHER_KEYS, *Meta.model_fields)


def _name_slips(record: Mapping[str, Any], known: list[str], place: object) -> None:
    """Name each unknown key that looks like a missing one. Any other is the user's own note."""
    missing = [key for key in known if key not in record]
    for key in record:
        if key not in known and (close := difflib.get_close_matches(key, missing, n=1)):
            print(f"{place}: {key!r} is not read. Did you mean {close[0]!r}?", file=sys.stderr)
