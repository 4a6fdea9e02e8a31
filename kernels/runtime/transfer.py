"""Copying large arrays to and from the GPU in chunks, on several threads with pinned staging buffers."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import cupy as cp
import numpy as np

from gpuflow.kernels.runtime.arrays import Array, finish

# One thread copies 2 to 4 GB/s from the page cache. On an H100's host of 16 cores, batches ran no faster with more than
# 12 threads. Chunks of 2, 4 and 8 MiB gave 20, 39 and 33 GB/s: small chunks make the threads contend for the GIL, and
# large ones leave threads idle at the end of an array.
THREADS = min(12, os.cpu_count() or 1)
CHUNK_BYTES = 4 << 20

Fill = Callable[[Array, int], None]
"""`fill(chunk, start)` writes into the host byte array `chunk` the bytes from position `start` on."""

_local = threading.local()
_file_uploads: list[None] = []  # An item for each large one that is running. `append` and `pop` are atomic.
_kvikio_loading: Future[Any] | None = None
_kvikio_settings = threading.Lock()


def upload(count: int, dtype: np.dtype[Any], fill: Fill) -> Array:
    """A new GPU array of `count` items, whose bytes come from `fill`. The copy is complete on return."""
    target = cp.empty(count, dtype)
    if target.nbytes <= CHUNK_BYTES:
        host = np.empty(count, dtype)
        fill(host.view(np.uint8), 0)
        target.set(host)
        cp.cuda.get_current_stream().synchronize()
        return target

    def send(staging: StagingBuffer, chunk: Array, start: int) -> None:
        fill(chunk, start)
        staging.copy(target.data.ptr + start, staging.address, len(chunk), cp.cuda.runtime.memcpyHostToDevice)

    _in_chunks(target, send)
    return target


def upload_file(descriptor: int, offset: int, count: int, dtype: np.dtype[Any], fill: Fill) -> Array:
    """`upload` for the items of an open file from `offset` on. `fill` reads the same bytes, and names any fault.

    On an H200's host, `.map` reads and colors files of 300 MB at 41 GB/s with KvikIO, and at 30 with `upload`. One file
    at a time runs at 30 either way. KvikIO takes 0.15 s to start, so it loads in the background once uploads overlap.
    """
    if count * dtype.itemsize <= CHUNK_BYTES:
        return upload(count, dtype, fill)
    _file_uploads.append(None)
    try:
        if kvikio := _kvikio_if_ready():
            target = cp.empty(count, dtype)
            finish(cp.cuda.get_current_stream())  # Queued kernels may still use this memory.
            with contextlib.suppress(RuntimeError, OSError), _open_with_kvikio(kvikio, descriptor) as file:
                if file.pread(target, file_offset=offset, task_size=CHUNK_BYTES).get() == target.nbytes:
                    return target
        # After a fault `target` stays alive until this returns, since KvikIO's other tasks may still be writing to it.
        return upload(count, dtype, fill)
    finally:
        _file_uploads.pop()


def _kvikio_if_ready() -> Any:
    global _kvikio_loading  # Two threads may both start it, which is harmless.
    if _kvikio_loading is None and len(_file_uploads) > 1:
        _kvikio_loading = ThreadPoolExecutor(1, "gpuflow-kvikio").submit(_kvikio)
    return _kvikio_loading.result() if _kvikio_loading and _kvikio_loading.done() else None


def _kvikio() -> Any:
    """The module, or None where it is not installed. It exists only for Linux."""
    try:
        import kvikio.defaults
    except (ImportError, RuntimeError):  # The second is for a missing cuFile library.
        return None
    with _kvikio_settings:
        if kvikio.defaults.get("num_threads") == 1:  # Its default. Any other number is the user's choice.
            kvikio.defaults.set("num_threads", THREADS)
    return kvikio


def _open_with_kvikio(kvikio: Any, descriptor: int) -> Any:
    # Compatibility mode reads through the page cache. The setting is global, but only read when a file is opened.
    with _kvikio_settings, kvikio.defaults.set("compat_mode", kvikio.CompatMode.ON):
        return kvikio.CuFile(f"/proc/self/fd/{descriptor}")


def download(source: Array) -> Array:
    """A NumPy copy of a GPU array."""
    if source.nbytes <= CHUNK_BYTES or not source.flags.c_contiguous:
        return source.get()
    target = np.empty(source.shape, source.dtype)
    target_bytes = target.reshape(-1).view(np.uint8)

    def fetch(staging: StagingBuffer, chunk: Array, start: int) -> None:
        staging.copy(staging.address, source.data.ptr + start, len(chunk), cp.cuda.runtime.memcpyDeviceToHost)
        finish(staging.stream)
        target_bytes[start : start + len(chunk)] = chunk

    _in_chunks(source, fetch)
    return target


class StagingBuffer:
    """A pinned buffer, and the stream of its copies."""

    def __init__(self) -> None:
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.buffer = np.frombuffer(cp.cuda.alloc_pinned_memory(CHUNK_BYTES), np.uint8, CHUNK_BYTES)
        self.address = self.buffer.ctypes.data

    def copy(self, target: int, source: int, size: int, direction: int) -> None:
        cp.cuda.runtime.memcpyAsync(target, source, size, direction, self.stream.ptr)


def _in_chunks(array: Array, move: Callable[[StagingBuffer, Array, int], None]) -> None:
    """Call `move` for each chunk of a GPU array, on several threads, with a staging buffer that is not in use."""
    unclaimed = iter(range(0, array.nbytes, CHUNK_BYTES))

    # Each thread holds the array. After Ctrl-C the caller drops it, and its memory must not be reused during a copy.
    def work(held: Array) -> None:
        if not hasattr(_local, "stagings"):  # Double buffering: fill one while the other is being copied.
            _local.stagings = StagingBuffer(), StagingBuffer()
        try:
            for staging, start in zip(itertools.cycle(_local.stagings), unclaimed):
                finish(staging.stream)
                move(staging, staging.buffer[: held.nbytes - start], start)
        finally:
            for staging in _local.stagings:
                finish(staging.stream)

    # Kernels that are queued on this stream may still use the array's memory, even if it was just allocated.
    with array.device:
        finish(cp.cuda.get_current_stream())
    workers = [_pool(array.device.id).submit(work, array) for _ in range(0, array.nbytes, CHUNK_BYTES)[:THREADS]]
    wait(workers)
    for worker in workers:
        worker.result()


@functools.cache
def _pool(device: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "gpuflow-transfer", initializer=cp.cuda.runtime.setDevice, initargs=(device,))
