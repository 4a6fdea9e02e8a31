import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuflow.engine.batch import concurrency


def most_at_once(limit, work, tasks, **options):
    running, counts = set(), []

    def task(number):
        with limit.admitted(**options):
            running.add(number)
            counts.append(len(running))
            work()
            running.remove(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(task, range(tasks)))
    return max(counts)


@pytest.fixture
def gil(monkeypatch):
    """What the samples say."""
    state = {"held": True}
    monkeypatch.setattr(concurrency, "_is_gil_held_after", lambda pause: (time.sleep(0.0002) or state["held"], pause))
    return state


def test_the_count_of_threads_follows_the_samples_both_ways(gil):
    limit = concurrency.ThreadLimit()
    assert most_at_once(limit, lambda: time.sleep(0.005), 20) == 1
    gil["held"] = False
    assert most_at_once(limit, threading.Barrier(4, timeout=60).wait, 4) == 4
    gil["held"] = True
    for _ in range(100):
        if limit.threads > 1:
            most_at_once(limit, lambda: time.sleep(0.005), 20)
    assert limit.threads == 1


def test_large_items_need_no_turn(gil):
    assert most_at_once(concurrency.ThreadLimit(), threading.Barrier(4, timeout=60).wait, 4, at_once=True) == 4


def test_a_sample_sees_a_thread_that_holds_the_gil():
    stop = threading.Event()

    def spin():
        while not stop.is_set():
            pass

    spinner = threading.Thread(target=spin)
    spinner.start()
    try:
        assert sum(concurrency._is_gil_held_after(0.001)[0] for _ in range(20)) > 10
    finally:
        stop.set()
        spinner.join()


def test_threads_that_wait_for_each_other_are_all_admitted():
    assert most_at_once(concurrency.ThreadLimit(), threading.Barrier(4, timeout=60).wait, 4) == 4
