import threading
import time

import pytest

from gaptree._kernels.crew import Crew


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_nested_work_is_done_once_and_comes_back_in_order(workers):
    crew, done = Crew(workers), []

    def leaf(task):
        time.sleep(1e-4)
        done.append(task)
        return task

    with crew:
        waits = [crew.start(lambda k=k: crew.map(leaf, range(10 * k, 10 * k + 10))) for k in range(30)]
        assert [task for wait in waits for task in wait()] == list(range(300))
    assert sorted(done) == list(range(300))


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_error_stops_the_rest_and_leaves_no_thread(error):
    crew, done, before = Crew(3), [], threading.active_count()

    def leaf(task):
        time.sleep(1e-3)
        if threading.current_thread() is threading.main_thread():
            raise error
        done.append(task)

    with pytest.raises(error), crew:
        for _ in range(2):
            crew.start(lambda: crew.map(leaf, range(1000)))
        crew.map(leaf, range(10))
    assert len(done) < 1000 and threading.active_count() == before
