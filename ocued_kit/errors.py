"""The one error that a user's mistake raises, and helpers that word it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class KitError(ValueError):
    """Something that the user can put right. The message says what, and needs no traceback.

    `keys` name the settings, or the value, that it is about. The user is then told who gave them.
    """

    def __init__(self, *message: object, keys: Iterable[str] = ()) -> None:
        super().__init__(*message)
        self.keys = tuple(keys)


def unknown(kind: str, name: str, known: Iterable[str], advice: str = "") -> KitError:
    """The error for a name that does not exist, offering the nearest one that does."""
    by_lower_case = {other.lower(): other for other in known}
    # A setting is often typed without its group, or under the wrong one.
    close = [key for key in by_lower_case if key.split(".")[-1] == name.lower().split(".")[-1]]
    close += difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if close:
        hint = f"Did you mean {by_lower_case[close[0]]!r}?"
    else:
        hint = f"Choose from: {', '.join(by_lower_case.values())}."
    return KitError(f"Unknown {kind} {name!r}. {hint} {advice}".strip(), keys=[name])


def unequal_steps(budgets: Iterable[tuple[str, int]]) -> str | None:
    """Words for runs, each a label and its steps, that are no fair match. None if they are one."""
    distinct = dict.fromkeys(budgets)
    listed = "; ".join(f"{label}: {steps:,}" for label, steps in distinct)
    return f"unequal steps ({listed})" if len({steps for _, steps in distinct}) > 1 else None


@contextmanager
def about(subject: object, keys: Iterable[str] = ()) -> Iterator[None]:
    """Put `subject`, such as a file's name, before the message of any mistake found inside."""
    try:
        yield
    except KitError as error:
        raise KitError(
            f"{subject}: {error}" if subject else error, keys=keys or error.keys
        ) from None
    except Exception as error:  # A crash, as in a user's own loss, keeps its traceback.
        if subject:
            error.add_note(f"This happened in {subject}.")
        raise
