"""Threads made per call: a pool that outlived the call would hang after fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from threading import get_ident
from typing import TYPE_CHECKING, TypeVar

from gaptree._errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def thread_count(workers: int) -> int:
    if not isinstance(workers, Integral) or (workers < 1 and workers != -1):
        raise InputError(f"workers must be a positive whole number, or -1 for all cores, not {workers!r}.")
    if workers != -1:
        return min(int(workers), 256)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(function: Callable[[Task], Outcome], tasks: Iterable[Task], workers: int) -> Iterator[Outcome]:
    """`map` on threads. Few tasks are in flight at once, which bounds memory and lets Ctrl-C through."""
    threads = thread_count(workers)
    if threads == 1 or (isinstance(tasks, list | range) and len(tasks) < 2):
        yield from map(function, tasks)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads, thread_name_prefix="gaptree")
    pending: deque[Future[Outcome]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(function, task))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """(start, stop) pairs that cover `total` in steps of `size`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


class Crew:
    """Threads for work that branches, for the length of a `with` block. Outside one, all work is done at once."""

    def __init__(self, workers: int) -> None:
        self.size = thread_count(workers)
        self._pool: ThreadPoolExecutor | None = None
        self._owner = get_ident()
        self._stopped = False

    def __enter__(self) -> None:
        if self.size > 1:
            from concurrent.futures import ThreadPoolExecutor

            self._pool, self._owner = ThreadPoolExecutor(self.size, thread_name_prefix="gaptree"), get_ident()

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._stopped = True
            self._pool.shutdown(cancel_futures=True)
            self._pool, self._stopped = None, False

    def start(self, function: Callable[[], Outcome]) -> Callable[[], Outcome]:
        """Returns the way to wait for the outcome, which only the thread that holds the crew may do."""
        if self._pool:
            return self._pool.submit(function).result
        outcome = function()
        return lambda: outcome

    def map(self, function: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
        """A member of the crew does the tasks that no other has taken up, so it never waits on a full pool."""
        if self._pool is None or len(tasks) < 2:
            return [function(task) for task in tasks]
        futures = [self._pool.submit(function, task) for task in tasks]
        own = {
            k: function(tasks[k])
            for k in reversed(range(len(tasks)))
            if get_ident() != self._owner and not self._stopped and futures[k].cancel()
        }
        return [own[k] if k in own else future.result() for k, future in enumerate(futures)]
