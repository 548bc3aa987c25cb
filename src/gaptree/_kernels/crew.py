"""Threads for work that branches."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import get_ident
from typing import Any

from gaptree._kernels.pool import Outcome, Task, thread_count


class Crew:
    """Threads that help the one that holds them, for the length of a `with` block. Outside one, work is done at once.

    Python is best left to the holder: two threads in it at once spend their time passing the GIL to and fro.
    """

    def __init__(self, workers: int) -> None:
        self.size = thread_count(workers)
        self._pool: ThreadPoolExecutor | None = None
        self._unclaimed: dict[Future[Any], Callable[[], object]] = {}
        self._unfinished: set[Future[Any]] = set()

    def __enter__(self) -> None:
        if self.size > 1:
            self._pool, self._holder = ThreadPoolExecutor(self.size - 1, thread_name_prefix="gaptree"), get_ident()

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
            for future in self._unfinished.copy():  # left by an error or Ctrl-C
                future.cancel()
            self._unclaimed.clear()
            self._pool.shutdown()
            self._pool = None

    def start(self, function: Callable[[], Outcome]) -> Callable[[], Outcome]:
        """Returns the way to wait for the outcome."""
        if self._pool is None:
            outcome = function()
            return lambda: outcome
        future: Future[Outcome] = Future()
        self._unfinished.add(future)
        self._unclaimed[future] = function
        self._pool.submit(self._take_up, future)
        return partial(self._wait, future)

    def map(self, function: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
        if len(tasks) < 2:
            return [function(task) for task in tasks]
        waits = [self.start(partial(function, task)) for task in tasks]
        return [wait() for wait in reversed(waits)][::-1]  # the others take them from the front

    def _take_up(self, future: Future[Any]) -> None:
        if function := self._unclaimed.pop(future, None):
            self._run(future, function)

    def _run(self, future: Future[Any], function: Callable[[], object]) -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)
        self._unfinished.discard(future)

    def _wait(self, future: Future[Outcome]) -> Outcome:
        """Whoever waits does the work if no other has. The holder takes up more rather than be idle."""
        self._take_up(future)
        with suppress(KeyError):  # there is no more
            while get_ident() == self._holder and not future.done():
                self._run(*self._unclaimed.popitem())
        return future.result()
