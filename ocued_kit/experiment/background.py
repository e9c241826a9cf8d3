"""Doing one job on a second thread while the first makes the next."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_background(
    work: Callable[[Item], Result], items: Iterable[Item], lead: int
) -> Generator[Result, None, None]:
    """`map(work, items)`, with `items` drawn up to `lead` ahead of the work.

    Work stops at its first error. If drawing an item fails, those before it are still worked on.
    """
    waiting: deque[Future[Result]] = deque()

    def after(earlier: Future[Result] | None, item: Item) -> Result:
        if earlier:
            earlier.result()  # Raises its error again, if it had one.
        return work(item)

    with ThreadPoolExecutor(1) as thread:
        for item in items:
            waiting.append(thread.submit(after, waiting[-1] if waiting else None, item))
            while waiting and (len(waiting) > lead or waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
