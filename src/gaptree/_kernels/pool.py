"""Threads made per call: a pool that outlived the call would hang after fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import TypeVar

from gaptree._errors import InputError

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
