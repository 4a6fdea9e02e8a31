import threading

import pyarrow as pa
import pytest

import gpuflow as gf
from gpuflow.kernels.runtime.threads import for_slices, map_parts, sharing_cores, thread_count


@pytest.fixture(autouse=True)
def six_cores(monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: 6)


def test_parts_run_at_once_and_return_in_order():
    barrier = threading.Barrier(6, timeout=20)
    assert map_parts(lambda part: (barrier.wait(), part)[1], 6) == list(range(6))


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_parts(lambda part: 1 / (part - 40), 100)


@pytest.mark.parametrize("count", [0, 1, 19, 20, 1000])
def test_slices_cover_the_range(count):
    covered = []
    for_slices(lambda part: covered.extend(range(count)[part]), count, 10)
    assert sorted(covered) == list(range(count))


def test_running_tasks_share_the_cores():
    with sharing_cores(), sharing_cores():
        assert thread_count() == 3
    assert thread_count() == 6


def test_the_tasks_of_a_batch_count_as_running():
    @gf.stage
    def threads(item: int) -> int:
        return thread_count()

    with sharing_cores():
        assert max(threads.map(range(4)).compute()) <= 3
