"""The checks of the course's exercises: a module for each notebook, and here what they share."""

import inspect
import re
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any

import jax
import numpy as np

from ocued_kit.source_hash import is_users

SOLUTIONS = "ocued_course.solutions"
GAP = re.compile(r"(=|return|^) *\.\.\. *(#.*)?$", re.MULTILINE)
CANNOT_COMPILE: dict[type[Exception], str] = {  # The first that fits is given.
    jax.errors.TracerBoolConversionError: (
        "Python's `if`, `and`, `or` and `max` cannot read an array. Use `jnp.where` to choose "
        "between values and `runners.either` between functions, and `&`, `|` and `jnp.maximum`."
    ),
    jax.errors.NonConcreteBooleanIndexError: (
        "`x[mask]` has a size that depends on the data. Keep every entry, and use `jnp.where`. "
        "To skip a write, give it an index past the end."
    ),
    jax.errors.UnexpectedTracerError: "Does a function change its argument in place, as `|=` does?",
    jax.errors.JAXTypeError: "Use `jnp` in place of `np`, and do not turn an array into a number.",
}
HINTS = {  # By words of the error that an answer raises.
    "broadcast|shapes": "Is an axis wrong?",
    "positional-only": "Give these arguments in their order, without names.",
    "a callable value|should be callable": "Give the functions themselves, without calling them.",
    "branches must have|cond branch": "Both branches must return the same things, in one order.",
    "object has no attribute '(kind|levels|replace|draws|edits)'": (
        "Do you unpack the results of a method in the wrong order?"
    ),
    "inhomogeneous shape": "Give one flat array of numbers, and no lists inside a list.",
    "rank should be at least 1": "What is no batch must stay out of `vmap`. Put it in a `lambda`.",
    "Expected dict, got None": "`either` runs its first function if the test is true.",
    "does not accept dtype": "`|` and `&` are for true and false. Compare first, as in `(x > 0)`.",
    "carry input and carry output": "What a `scan` carries must keep its form from step to step.",
}


class NotYet(AssertionError):
    """An answer is not right yet."""

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of a traceback, which would show the check's answers."""
        return [f"Not yet. {self}"]


def is_borrowed(*answers: Any) -> bool:
    """Whether any of them is one of the kit's solutions, or a function that calls one."""
    codes = [answer.__code__ for answer in answers if inspect.isfunction(answer)]
    modules = [getattr(answer, "__module__", None) for answer in answers]
    return SOLUTIONS in modules or any("solutions" in code.co_names for code in codes)


def checked(check: Callable[..., str]) -> Callable[..., None]:
    """Make a check print its verdict, or stop the cell with one message that names the mistake."""

    @wraps(check)
    def verdict(*answers: Any, **named: Any) -> None:
        given = [*answers, *named.values()]
        if any(map(_has_gap, given)):
            raise NotYet("Put your own code in the place of each `...`.")
        try:
            said = check(*answers, **named)
        except AssertionError as error:
            raise NotYet(str(error)) from None
        except Exception as error:
            raise NotYet(_failure(error)) from None
        print(
            "You go on with the kit's solution. It earns no mark." if is_borrowed(*given) else said
        )

    return verdict


def compare(found: Any, right: Any, mistakes: Mapping[str, Any], shape: str, case: str) -> None:
    """Refuse `found` unless it is `right`. `mistakes` maps messages to what each mistake gives.

    `shape` is the message for another shape, and `case` describes the inputs.
    """
    assert found is not None, "It gives nothing. End the function with `return`."
    try:
        found = np.asarray(found, float)
    except (TypeError, ValueError):
        raise AssertionError(f"{shape} This is no array of numbers.") from None
    assert found.shape == np.shape(right), f"{shape} This has the shape {found.shape}."
    if not np.allclose(found, right, atol=1e-3):
        for message, wrong in mistakes.items():
            assert not np.allclose(found, wrong, atol=1e-3, equal_nan=True), message
        raise AssertionError(f"For {case} it should not give\n{found.round(3)}")


def compiles(function: Callable[..., Any], *arguments: Any) -> None:
    """Refuse a function that training could not compile."""
    try:
        results = jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arguments)[1]
    except tuple(CANNOT_COMPILE) as error:
        raise AssertionError(_why_not_compiled(error)) from None
    assert not isinstance(results, list), "Training needs an array, not a list. Use `jnp.array`."


def _has_gap(answer: Any) -> bool:
    with suppress(OSError, TypeError):  # It is no function, or it has no source.
        return bool(GAP.search(inspect.getsource(answer)))
    return answer is ...


def _failure(error: Exception) -> str:
    """An error in words, with the student's own line in which it happened."""
    frames = traceback.walk_tb(error.__traceback__)
    own = [(frame, line) for frame, line in frames if _is_students(frame.f_globals.get("__name__"))]
    text = "".join(step.line or "" for step in traceback.StackSummary.extract(own[-1:]))
    where = f"Your line `{text}` fails." if text else "The check cannot use this answer."
    if isinstance(error, tuple(CANNOT_COMPILE)):
        return f"{where} {_why_not_compiled(error)}"
    hints = "".join(f" {hint}" for words, hint in HINTS.items() if re.search(words, str(error)))
    return f"{where}{hints} {type(error).__name__}: {error}"


def _why_not_compiled(error: Exception) -> str:
    advice = next(words for kind, words in CANNOT_COMPILE.items() if isinstance(error, kind))
    return f"JAX cannot compile this. {advice}"


def _is_students(module: str | None) -> bool:
    return is_users(module) and not str(module).startswith("ocued_course")
