"""Copying large arrays to and from the GPU in chunks, on several threads with pinned staging buffers."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import cupy as cp
import numpy as np

from gpuflow.kernels.runtime.arrays import Array, finish

# One thread copies 2 to 4 GB/s from the page cache. On an H100's host of 16 cores, batches ran no faster with more than
# 12 threads. Chunks of 2, 4 and 8 MiB gave 20, 39 and 33 GB/s: small chunks make the threads contend for the GIL, and
# large ones leave threads idle at the end of an array.
THREADS = min(12, os.cpu_count() or 1)
CHUNK_BYTES = 4 << 20
# The pump is faster, but it loads numba, in up to a second. A process that reads little would never earn that back.
UPLOAD_LOOP_AFTER_BYTES = 10**9

Fill = Callable[[Array, int], None]
"""`fill(chunk, start)` writes into the host byte array `chunk` the bytes from position `start` on."""

T = TypeVar("T")

_local = threading.local()
_file_bytes = 0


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
    """`upload` for the items of an open file from `offset` on. `fill` reads the same bytes, and names any fault."""
    global _file_bytes  # Threads may lose each other's additions, which only delays the pump.
    size = count * dtype.itemsize
    _file_bytes, earlier = _file_bytes + size, _file_bytes
    if size <= CHUNK_BYTES or earlier < UPLOAD_LOOP_AFTER_BYTES:
        return upload(count, dtype, fill)
    from gpuflow.kernels.runtime.file_upload import PIECE_BYTES, Span, system_calls, upload_loop

    target = cp.empty(count, dtype)
    span, claimed = Span(descriptor, offset, size, target.data.ptr), np.zeros(1, np.int64)

    def work(stagings: Sequence[StagingBuffer]) -> bool:
        addresses = np.array([(staging.address, staging.stream.ptr) for staging in stagings], np.int64)
        return upload_loop(span, PIECE_BYTES, claimed, addresses, *system_calls())

    try:
        if all(_on_pool(target, work)):
            return target
    finally:
        claimed[0] = size  # After Ctrl-C, this stops the threads.
    del target
    return upload(count, dtype, fill)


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
    """Call `move` for each chunk of a GPU array, with a staging buffer that is not in use."""
    unclaimed = iter(range(0, array.nbytes, CHUNK_BYTES))

    def work(stagings: Sequence[StagingBuffer]) -> None:
        for staging, start in zip(itertools.cycle(stagings), unclaimed):
            finish(staging.stream)
            move(staging, staging.buffer[: array.nbytes - start], start)

    _on_pool(array, work)


def _on_pool(array: Array, work: Callable[[Sequence[StagingBuffer]], T]) -> list[T]:
    """Call `work` on up to one thread per chunk, each with its own staging buffers, and wait for all copies."""

    # `_held` keeps the array alive. After Ctrl-C the caller drops it, and its memory must not be reused while a thread
    # still writes to it.
    def run(_held: Array) -> T:
        if not hasattr(_local, "stagings"):  # Double buffering: fill one while the other is being copied.
            _local.stagings = StagingBuffer(), StagingBuffer()
        try:
            return work(_local.stagings)
        finally:
            for staging in _local.stagings:
                finish(staging.stream)

    # Kernels that are queued on this stream may still use the array's memory, even if it was just allocated.
    with array.device:
        finish(cp.cuda.get_current_stream())
    workers = [_pool(array.device.id).submit(run, array) for _ in range(0, array.nbytes, CHUNK_BYTES)[:THREADS]]
    wait(workers)
    return [worker.result() for worker in workers]


@functools.cache
def _pool(device: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "gpuflow-transfer", initializer=cp.cuda.runtime.setDevice, initargs=(device,))
