import threading

import pytest

import gpuflow as gf

pytestmark = pytest.mark.cuda


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setenv("GPUFLOW_DEVICE", "cuda")
    return pytest.importorskip("cupy")


def test_items_that_run_at_once_have_their_own_non_blocking_streams(cupy):
    together = threading.Barrier(3, timeout=30)

    @gf.stage
    def stream_of(item):
        together.wait()
        stream = cupy.cuda.get_current_stream()
        return stream.ptr, stream.is_non_blocking

    streams = set(stream_of.map(range(3)).compute())
    assert len(streams) == 3
    assert all(pointer != 0 and non_blocking for pointer, non_blocking in streams)


def test_streams_are_few_and_last_from_batch_to_batch(cupy):
    stream_of = gf.stage(lambda item: cupy.cuda.get_current_stream())
    streams = [stream for _ in range(10) for stream in stream_of.map(range(20)).compute()]
    assert len({stream.ptr for stream in streams}) <= 8


def test_work_is_complete_before_and_after_each_task(cupy):
    @gf.stage
    def count_up(array):
        array = array.copy()
        for _ in range(20):
            array += 1
        return array

    source = count_up(cupy.zeros(1 << 22, "int32"))
    assert int(count_up.lazy(count_up.lazy(source)).compute().min()) == 60
    assert [int(each.min()) for each in count_up.map([count_up(source)] * 4).compute()] == [60] * 4
