import contextlib
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.formats.graphs.binary import BinaryFile


@pytest.fixture
def transfer(monkeypatch):
    from gpuflow.kernels.runtime import transfer

    loaded = Future()
    loaded.set_result(transfer._kvikio())
    monkeypatch.setattr(transfer, "_kvikio_loading", loaded)
    return transfer


@pytest.mark.cuda
def test_files_read_at_once_arrive_by_kvikio_alone(tmp_path, transfer):
    pytest.importorskip("kvikio")

    def read(seed):
        items = np.random.default_rng(seed).integers(0, 2**31, 3 * transfer.CHUNK_BYTES + seed, np.int32)
        path = tmp_path / str(seed)
        path.write_bytes(b"odd" + items.tobytes())
        with path.open("rb") as file:
            arrived = transfer.upload_file(file.fileno(), 3, len(items), items.dtype, fill=None)
        return np.array_equal(arrived.get(), items)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(read, range(4)))


@pytest.mark.cuda
def test_kvikio_loads_only_once_uploads_overlap(transfer, monkeypatch):
    def upload(fill):
        transfer.upload_file(-1, 0, transfer.CHUNK_BYTES + 1, np.dtype(np.uint8), fill)

    monkeypatch.setattr(transfer, "_kvikio_loading", None)
    monkeypatch.setattr(transfer, "_kvikio", lambda: None)
    monkeypatch.setattr(transfer, "upload", lambda _count, _dtype, fill: fill())
    upload(lambda: None)
    upload(lambda: None)
    assert transfer._kvikio_loading is None
    upload(lambda: upload(lambda: None))
    assert transfer._kvikio_loading.result() is None


@pytest.mark.cuda
def test_a_file_cut_while_it_is_read_is_named_as_cut(tmp_path, transfer):
    size, path = 3 * transfer.CHUNK_BYTES, tmp_path / "cut"
    path.write_bytes(bytes(size - 5))
    with path.open("rb") as file, pytest.raises(gf.InputError, match=f"cut to {size - 5:,} bytes"):
        BinaryFile(size, file.fileno()).array(0, size, "u1", "cuda")


@pytest.mark.cuda
def test_an_interrupted_read_does_not_write_into_the_next_array(transfer, monkeypatch):
    import cupy

    def interrupt(_workers):
        raise KeyboardInterrupt

    size, go_on = 3 * transfer.CHUNK_BYTES, threading.Event()
    with ThreadPoolExecutor(1, initializer=cupy.cuda.Device().use) as pool:
        pool.submit(go_on.wait, 60)
        monkeypatch.setattr(transfer, "_pool", lambda _device: pool)
        monkeypatch.setattr(transfer, "wait", interrupt)
        with contextlib.suppress(KeyboardInterrupt):
            transfer.upload(size, np.dtype(np.uint8), lambda chunk, _start: chunk.fill(1))
        following = cupy.zeros(size, np.uint8)
        cupy.cuda.get_current_stream().synchronize()
        go_on.set()
    assert not following.any()
