"""Doing one job on a second thread while the first makes the next."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_background(
    work: Callable[[Item], Result], items: Iterable[Item], lead: int
) -> Generator[Result, None, None]:
    """`map(work, items)`, with `items` drawn up to `lead` ahead of the work.

    However it ends, the job in hand is finished first, and those that wait are dropped.
    """
    waiting: deque[Future[Result]] = deque()

    def after(earlier: Future[Result] | None, item: Item) -> Result:
        if earlier:
            earlier.result()  # Raises its error again, if it had one.
        return work(item)

    thread = ThreadPoolExecutor(1)
    try:
        for item in items:
            waiting.append(thread.submit(after, waiting[-1] if waiting else None, item))
            while waiting and (len(waiting) > lead or waiting[0].done()):
                yield _first_of(waiting)
        while waiting:
            yield _first_of(waiting)
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
        while not all(job.done() for job in waiting):
            with suppress(KeyboardInterrupt):  # The job may be writing a file.
                time.sleep(0.01)


def _first_of(waiting: deque[Future[Result]]) -> Result:
    waiting[0].result()  # It stays in line for as long as it runs.
    return waiting.popleft().result()
