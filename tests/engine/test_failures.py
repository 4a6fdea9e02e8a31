"""Bad items, full memory, dead workers and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import psutil
import pytest

import gpuflow as gf
from gpuflow.engine.batch import chunks
from tests.engine.clusters import mark, marks, present, python, wait_until
from tests.graphs import grid

same = gf.stage(lambda item: item)


@gf.stage
def invert(number: int) -> float:
    return 1 / number


def test_record_finishes_the_rest_and_keeps_positions(anywhere):
    results = gf.pipeline(lambda number: invert(same(number))).map([1, 0, 2, 0, 4]).compute(on_error="record")
    assert results == [1, None, 0.5, None, 0.25]
    assert [(failure.item, failure.stage) for failure in results.failures] == [(1, "invert"), (3, "invert")]
    assert isinstance(results.failures[0].error, ZeroDivisionError)
    assert "return 1 / number" in results.failures[0].traceback
    assert repr(results) == "Results(5 items, 2 failed, 0 resumed)"


def test_raise_names_item_and_stage_once(anywhere, tmp_path):
    paths = [gf.write_graph(grid(2, 2), tmp_path / "good.egr"), tmp_path / "missing.egr"]
    with pytest.raises(gf.InputError) as caught:
        gf.read_graph.map(paths).compute()
    assert str(caught.value) == f"read_graph() failed on item 1 ({paths[1]}): no such file"


def test_raise_stops_promptly(anywhere, tmp_path):
    noted = gf.stage(lambda item: mark(tmp_path, item) or time.sleep(0.02) or item)
    with pytest.raises(ZeroDivisionError, match=r"invert\(\) failed on item 5"):
        gf.pipeline(lambda item: invert(noted(item))).map(range(-5, 1000)).compute()
    time.sleep(0.5)
    assert len(marks(tmp_path)) < 200


def test_failure_in_the_code_of_the_pipeline_belongs_to_its_item(anywhere):
    @gf.pipeline
    def parsed(text):
        return invert(int(text))

    results = parsed.map(["2", "two"]).compute(on_error="record")
    assert (results, results.failures[0].stage, type(results.failures[0].error)) == ([0.5, None], "parsed", ValueError)


def test_stage_that_exits(anywhere):
    (failure,) = gf.stage(lambda item: sys.exit(3)).map([0]).compute(on_error="record").failures
    assert "sys.exit(3)" in str(failure.error)


@pytest.mark.parametrize("on_error", ["raise", "record"])
def test_failure_holds_no_arrays(on_error):
    made = []

    @gf.stage
    def fails(array):
        made.append(weakref.ref(array))
        raise ValueError

    wired = gf.pipeline(lambda size: fails(gf.stage(lambda: np.ones(size))()))
    try:
        error = wired.map([9]).compute(on_error=on_error).failures[0].error
    except ValueError as raised:
        error = raised
    assert (type(error), made[0]()) == (ValueError, None)


class NeedsTwo(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


class NeverArrives:
    def __reduce__(self):
        return int, ("no number",)


def test_what_cannot_travel_fails_alone(client):
    @gf.stage
    def awkward(item):
        if item == "error":
            raise NeedsTwo(1, 2)
        return {"lock": threading.Lock(), "broken": NeverArrives()}.get(item, item)

    results = awkward.map([1, threading.Lock(), NeverArrives(), "lock", "broken", "error", 2]).compute(
        on_error="record"
    )
    assert results == [1, None, None, None, None, None, 2]
    expected = ["sent to a worker", "no number", "sent from the worker", "sent from the worker", "NeedsTwo: 1 and 2"]
    assert all(text in str(failure.error) for text, failure in zip(expected, results.failures, strict=True))
    with pytest.raises(gf.InputError, match="cannot be sent to workers"):
        gf.stage(lambda item, lock: item).map([1], threading.Lock()).compute()


def test_item_that_runs_out_of_memory_is_retried_alone(anywhere, tmp_path):
    @gf.stage
    def hungry(item):
        mark(tmp_path, item)
        with present(tmp_path) as count:
            if item == 1 and marks(tmp_path).count(1) == 1:
                wait_until(lambda: count() > 1)
            if item == 0:
                wait_until(lambda: 1 in marks(tmp_path))
                time.sleep(0.2)
            time.sleep(0.02)
            if item == 7 or (item == 1 and count() > 1):
                raise MemoryError("no room")
        return item

    results = hungry.map(range(12)).compute(on_error="record")
    assert results == [*range(7), None, *range(8, 12)]
    assert [(failure.item, type(failure.error)) for failure in results.failures] == [(7, MemoryError)]
    assert marks(tmp_path) == sorted([*range(12), 1, 7])


def test_window_narrows_once_memory_has_run_out(tmp_path):
    @gf.stage
    def needs_it_all(item):
        mark(tmp_path, item)
        with present(tmp_path) as count:
            time.sleep(0.01)
            if count() > 1:
                raise MemoryError

    needs_it_all.map(range(100)).compute()
    assert len(marks(tmp_path)) < 100 + 2 * os.cpu_count() + 8


def test_killed_worker_loses_nothing(client, tmp_path):
    victim = min(client.run(os.getpid).values())

    @gf.stage
    def work(item, factor):
        mark(tmp_path, item)
        time.sleep(0.01)
        return item * factor

    killer = threading.Thread(target=lambda: wait_until(lambda: len(marks(tmp_path)) > 40) or os.kill(victim, 9))
    killer.start()
    assert work.map(range(300), 2).compute() == list(range(0, 600, 2))
    killer.join()
    assert victim not in client.run(os.getpid).values()


def test_item_that_kills_its_worker_fails_alone(client):
    deadly = gf.stage(lambda item: os.kill(os.getpid(), signal.SIGKILL) if item == 150 else item)
    results = deadly.map(range(200)).compute(on_error="record")
    assert results == [*range(150), None, *range(151, 200)]
    assert [(failure.item, "worker died" in str(failure.error)) for failure in results.failures] == [(150, True)]


@gf.stage
def ruins_context(item):
    """Acts like a kernel with an illegal access: from then on every call in this process fails."""
    if item == 5:
        chunks.has_sticky_error = lambda: True
    if chunks.has_sticky_error():
        raise RuntimeError("illegal memory access")
    return item


def test_ruined_context_restarts_the_worker(client):
    before = set(client.run(os.getpid).values())
    results = ruins_context.map(range(30)).compute(on_error="record")
    assert [(failure.item, failure.stage, str(failure.error)) for failure in results.failures] == [
        (5, "ruins_context", "illegal memory access")
    ]
    assert set(client.run(os.getpid).values()) != before
    assert ruins_context.map(range(6, 20)).compute() == list(range(6, 20))


def test_ruined_context_without_a_cluster_keeps_what_is_done(monkeypatch):
    monkeypatch.setattr(chunks, "has_sticky_error", chunks.has_sticky_error)
    results = ruins_context.map([0, *range(6, 50), 5, *range(50, 5000)]).compute(on_error="record")
    assert (len(results), results[0], results[45], results[-1]) == (4996, 0, None, None)
    assert "gf.cluster()" in str(results.failures[-1].error)


INTERRUPTED = """
import contextlib, sys, time
import gpuflow as gf
from tests.engine.clusters import mark

@gf.stage
def slow(item, folder):
    mark(folder, item)
    time.sleep(0.2)

if __name__ == "__main__":
    with gf.cluster(device="cpu", n_workers=1) if sys.argv[2] == "cluster" else contextlib.nullcontext():
        slow.map(range(10_000), sys.argv[1]).compute()
"""


@pytest.mark.parametrize("where", ["threads", "cluster"])
def test_ctrl_c_stops_the_batch_and_leaves_no_process(tmp_path, where):
    (tmp_path / "script.py").write_text(INTERRUPTED)
    # A shell starts background jobs with the signal ignored.
    options = {"stderr": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with python(tmp_path / "script.py", tmp_path, where, env={"GPUFLOW_DEVICE": "cpu"}, **options) as process:
        wait_until(lambda: len(marks(tmp_path)) > 2)
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        # The pipe closes only once every process that has inherited it is gone.
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        assert bool(children) == (where == "cluster")
        wait_until(lambda: not any(map(is_alive, children)))
    assert len(marks(tmp_path)) < 200


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
