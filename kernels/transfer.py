"""Moving large arrays to and from the GPU at the speed of the bus, through a few pinned buffers."""

import functools
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import cupy as cp
import numpy as np

from gpuflow.kernels.arrays import Array, finish

# One thread copies 2 to 4 GB/s from the page cache. On an H100, chunks of 2, 4 and 8 MiB gave 20, 39 and 33 GB/s: small
# ones make the threads queue for the GIL, and large ones leave them idle at the end of an array.
THREADS = min(16, os.cpu_count() or 1)
CHUNK_BYTES = 4 << 20

Fill = Callable[[Array, int], None]
"""`fill(chunk, start)` writes into the host byte array `chunk` the bytes from position `start` on."""

_local = threading.local()


def upload(count: int, dtype: np.dtype[Any], fill: Fill) -> Array:
    """A new GPU array of `count` items, whose bytes come from `fill`. The copy is complete on return."""
    target = cp.empty(count, dtype)
    if target.nbytes <= CHUNK_BYTES:
        host = np.empty(count, dtype)
        fill(host.view(np.uint8), 0)
        target.set(host)
        cp.cuda.get_current_stream().synchronize()
        return target

    def send(lane: _Lane, chunk: Array, start: int) -> None:
        fill(chunk, start)
        lane.copy(target.data.ptr + start, chunk.ctypes.data, len(chunk), cp.cuda.runtime.memcpyHostToDevice)

    _in_chunks(target, send)
    return target


def download(source: Array) -> Array:
    """A NumPy copy of a GPU array."""
    if source.nbytes <= CHUNK_BYTES or not source.flags.c_contiguous:
        return source.get()
    target = np.empty(source.shape, source.dtype)
    target_bytes = target.reshape(-1).view(np.uint8)

    def fetch(lane: _Lane, chunk: Array, start: int) -> None:
        lane.copy(chunk.ctypes.data, source.data.ptr + start, len(chunk), cp.cuda.runtime.memcpyDeviceToHost)
        finish(lane.stream)
        target_bytes[start : start + len(chunk)] = chunk

    _in_chunks(source, fetch)
    return target


class _Lane:
    """A pinned buffer, and the stream of its copies."""

    def __init__(self) -> None:
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.buffer = np.frombuffer(cp.cuda.alloc_pinned_memory(CHUNK_BYTES), np.uint8, CHUNK_BYTES)

    def copy(self, target: int, source: int, size: int, direction: int) -> None:
        cp.cuda.runtime.memcpyAsync(target, source, size, direction, self.stream.ptr)


def _in_chunks(array: Array, move: Callable[[_Lane, Array, int], None]) -> None:
    """Call `move` on the pool's threads with an idle lane for each chunk of a GPU array, and wait for all copies."""
    starts = range(0, array.nbytes, CHUNK_BYTES)
    unclaimed = iter(starts)

    def work() -> None:
        if not hasattr(_local, "lanes"):  # With two, a thread fills one while the other is on the bus.
            _local.lanes = _Lane(), _Lane()
        try:
            for lane, start in zip(itertools.cycle(_local.lanes), unclaimed):
                finish(lane.stream)
                move(lane, lane.buffer[: array.nbytes - start], start)
        finally:
            for lane in _local.lanes:
                finish(lane.stream)

    # Kernels that are queued on this stream may still use the array's memory, even if it was just allocated.
    finish(cp.cuda.get_current_stream())
    workers = [_pool(array.device.id).submit(work) for _ in starts[:THREADS]]
    wait(workers)
    for worker in workers:
        worker.result()


@functools.cache
def _pool(device: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "gpuflow-transfer", initializer=cp.cuda.runtime.setDevice, initargs=(device,))
