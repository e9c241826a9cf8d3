"""What earlier releases stored, brought up to date as it is read.

The readers call these, and themselves know only today's formats.
`tests/stored` has a sample of each earlier one.
"""

import re
from pathlib import Path
from typing import Any

from ocued_kit.storage import tensor_file
from ocued_kit.storage.tensor_file import Arrays

RENAMED_SETTINGS = {  # Up to run format 5.
    "fade_steps": "anneal_steps",
    "learning_rate_fade": "learning_rate_anneal",
    "entropy_fade": "entropy_anneal",
}
# A checkpoint of format 1 kept the kit's own parts in `extra`. Then, up to run format 6, a user's
# buffer or pair of students in `extra` was stored as if it were the kit's.
MOVED_ARRAYS = {
    "^extra/0/": "teacher/",
    "^extra/1/": "antagonist/",
    "^extra/": "buffer/",
    "^teacher/": "extra/0/",
    "^antagonist/": "extra/1/",
    "^buffer/": "extra/",
    "optimiser/(?=count$|mu/|nu/)": "optimiser/1/",
    "traits/lots$": "traits/mask_draws",
}
OLD_PADDING = (32, 32)


def run_config(values: dict[str, Any]) -> dict[str, Any]:
    """A run's settings by today's names. Up to format 5, an unused group was stored as null."""

    def renamed(group: dict[str, Any]) -> dict[str, Any]:
        return {RENAMED_SETTINGS.get(key, key): value for key, value in group.items()}

    values = renamed({key: value for key, value in values.items() if value is not None})
    return values | {"ppo": renamed(values["ppo"])} if type(values.get("ppo")) is dict else values


def swept_key(key: str, out: Path | None) -> str:
    """A swept key as the folders in `out` spell it, if that sweep began before it was renamed."""
    for old, new in RENAMED_SETTINGS.items():
        if out and new in key and any(out.glob(f"*{key.replace(new, old)}=*")):
            return key.replace(new, old)
    return key


def log_row(row: dict[str, Any]) -> dict[str, Any]:
    """A row of `logs.csv`. Up to run format 6, a teacher's run called its antagonist a rival."""
    renamed = {"rival_return": "antagonist_return"} if "teacher_loss" in row else {}
    return {renamed.get(name, name): value for name, value in row.items()}


def policy_card(header: dict[str, Any], parent: Path | None, supported: int) -> dict[str, Any]:
    """Up to format 5 a card counted only its own run. `parent` is that run's `init`, if any."""
    if "inherited_steps" in header or not (parent and parent.is_file()):
        return header
    inherited = tensor_file.load(parent, "policy", supported)[0]["steps"]
    return header | {"steps": header["steps"] + inherited, "inherited_steps": inherited}


def study_rating(rating: str | int, scale: list[str]) -> str:
    """The chosen label. Study format 1 stored its place from 1, or its number if all were plain."""
    if isinstance(rating, str):
        return rating
    if all(re.fullmatch(r"[-+]?[0-9]{1,9}", label) for label in scale):
        return {int(label): label for label in scale}[rating]
    return scale[rating - 1]


def checkpoint(arrays: Arrays) -> Arrays:
    """The arrays under every name that they may have today. A state takes those that it has."""
    for old, new in MOVED_ARRAYS.items():
        arrays = {re.sub(old, new, name): array for name, array in arrays.items()} | arrays
    return arrays


def checkpoint_header(
    header: dict[str, Any], logs: list[Any], snapshots: list[Any], learned: int, every: int
) -> dict[str, Any]:
    """Format 1 held the round alone, so the rest is estimated from the rows that the tables have.

    The run has `learned` from so many steps, and takes a snapshot `every` so many, or with 0 none.
    If the last snapshot is missing, their number is unknown, and so it is None.
    """
    last = logs[-1] if logs else {}
    pace = last["steps_played"] / last["steps_learned"] if last.get("steps_learned") else 1
    takes_any = every and (snapshots or any(key.startswith("level_") for key in last))
    lacks = takes_any and (
        not snapshots or snapshots[-1]["steps_learned"] < learned // every * every
    )
    rows = {"logs": header["round"], "snapshots": None if lacks else len(snapshots)}
    return rows | {"steps_played": round(pace * learned)} | header


def padding(arrays: Arrays) -> tuple[int, int] | None:
    """The size of a checkpoint's kitchens, if it is that to which all over 16 by 16 were padded."""
    sizes = {array.shape[-2:] for name, array in arrays.items() if name.endswith("/cells")}
    return OLD_PADDING if OLD_PADDING in sizes else None


def can_compare(code_hash: str | None) -> bool:
    """Up to run format 6 and policy format 5, a user's code was hashed otherwise, or not at all."""
    return code_hash is not None and not re.fullmatch(r"[0-9a-f ]*", code_hash)
