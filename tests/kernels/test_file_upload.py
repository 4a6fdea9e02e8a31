import contextlib
import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.kernels.runtime.file_upload import Copy, Read, Span, Wait, upload_loop

PIECE = 64
CONTENT = np.random.default_rng(0).integers(0, 256, 10_000, np.uint8)


@pytest.fixture
def descriptor(tmp_path):
    CONTENT.tofile(tmp_path / "content")
    with open(tmp_path / "content", "rb") as file:
        yield file.fileno()


def uploaded(descriptor, offset, size, threads=1, copy_status=0, wait_status=0):
    """Whether the loop succeeds, and what arrives, over a bus that copies as late as it may."""
    target, claimed, pending = np.zeros(size + PIECE, np.uint8), np.zeros(1, np.int64), {}

    @Copy
    def copy(to, source, count, stream):
        pending[stream] = to, source, count
        return copy_status

    @Wait
    def wait(stream):
        if stream in pending:
            ctypes.memmove(*pending.pop(stream))
        return wait_status

    buffers = np.zeros((threads, 2, PIECE), np.uint8)
    stagings = [np.array([(buffer.ctypes.data,) * 2 for buffer in pair], np.int64) for pair in buffers]
    span, read = Span(descriptor, offset, size, target.ctypes.data), Read(("pread", ctypes.CDLL(None)))
    with ThreadPoolExecutor(threads) as pool:
        succeeded = all(list(pool.map(lambda own: upload_loop(span, PIECE, claimed, own, read, copy, wait), stagings)))
    for stream in list(pending):
        wait(stream)
    assert not target[size:].any()
    return succeeded, target[:size]


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize(("offset", "size"), [(0, 0), (3, 1), (0, PIECE), (7, 3 * PIECE + 1), (1, len(CONTENT) - 1)])
def test_every_byte_of_the_span_arrives(descriptor, offset, size, threads):
    succeeded, arrived = uploaded(descriptor, offset, size, threads)
    assert succeeded
    np.testing.assert_array_equal(arrived, CONTENT[offset : offset + size])


def test_any_failed_call_is_reported(descriptor):
    assert not uploaded(descriptor, 1, len(CONTENT))[0]
    assert not uploaded(-1, 0, 100)[0]
    assert not uploaded(descriptor, 0, 100, copy_status=1)[0]
    assert not uploaded(descriptor, 0, 100, wait_status=1)[0]


@pytest.fixture
def transfer(monkeypatch):
    from gpuflow.kernels.runtime import transfer

    monkeypatch.setattr(transfer, "UPLOAD_LOOP_AFTER_BYTES", 0)
    return transfer


@pytest.mark.cuda
def test_files_read_at_once_arrive_by_the_upload_loop_alone(tmp_path, transfer):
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
def test_a_file_cut_under_the_upload_loop_is_named_as_cut(tmp_path, transfer):
    size, path = 3 * transfer.CHUNK_BYTES, tmp_path / "cut"
    path.write_bytes(bytes(size - 5))
    with path.open("rb") as file, pytest.raises(gf.InputError, match=f"cut to {size - 5:,} bytes"):
        BinaryFile(size, file.fileno()).array(0, size, "u1", "cuda")


@pytest.mark.cuda
def test_an_interrupted_read_does_not_write_into_the_next_array(tmp_path, transfer, monkeypatch):
    import cupy

    def interrupt(_workers):
        raise KeyboardInterrupt

    size, path = 3 * transfer.CHUNK_BYTES, tmp_path / "ones"
    path.write_bytes(b"\1" * size)
    go_on = threading.Event()
    with path.open("rb") as file, ThreadPoolExecutor(1, initializer=cupy.cuda.Device().use) as pool:
        pool.submit(go_on.wait, 60)
        monkeypatch.setattr(transfer, "_pool", lambda _device: pool)
        monkeypatch.setattr(transfer, "wait", interrupt)
        with contextlib.suppress(KeyboardInterrupt):
            transfer.upload_file(file.fileno(), 0, size, np.dtype(np.uint8), fill=None)
        following = cupy.zeros(size, np.uint8)
        cupy.cuda.get_current_stream().synchronize()
        go_on.set()
    assert not following.any()
