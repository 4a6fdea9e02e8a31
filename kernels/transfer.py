"""Moving large arrays to and from the GPU at the speed of the bus, through a few pinned buffers."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import cupy as cp
import numpy as np

from gpuflow.kernels.arrays import Array

# It takes about ten threads that copy from the page cache to fill the bus. Smaller chunks make them queue for the
# GIL: on an H100, chunks of 8, 4 and 2 MiB gave 36, 29 and 15 GB/s.
THREADS = min(12, os.cpu_count() or 1)
CHUNK_BYTES = 8 << 20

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

    def send(chunk: Array, start: int) -> None:
        fill(chunk, start)
        _copy(target.data.ptr + start, chunk.ctypes.data, len(chunk), cp.cuda.runtime.memcpyHostToDevice)

    _in_chunks(target, send)
    return target


def download(source: Array) -> Array:
    """A NumPy copy of a GPU array."""
    if source.nbytes <= CHUNK_BYTES or not source.flags.c_contiguous:
        return source.get()
    target = np.empty(source.shape, source.dtype)
    target_bytes = target.reshape(-1).view(np.uint8)

    def fetch(chunk: Array, start: int) -> None:
        _copy(chunk.ctypes.data, source.data.ptr + start, len(chunk), cp.cuda.runtime.memcpyDeviceToHost)
        target_bytes[start : start + len(chunk)] = chunk

    _in_chunks(source, fetch)
    return target


def _in_chunks(array: Array, move: Fill) -> None:
    """Call `move` on the pool's threads with a pinned buffer for each chunk of a GPU array, and wait for all."""

    def run(start: int) -> None:
        if not hasattr(_local, "buffer"):
            _local.stream = cp.cuda.Stream(non_blocking=True)
            _local.buffer = np.frombuffer(cp.cuda.alloc_pinned_memory(CHUNK_BYTES), np.uint8, CHUNK_BYTES)
        move(_local.buffer[: array.nbytes - start], start)

    # Kernels that are queued on this stream may still use the array's memory, even if it was just allocated.
    cp.cuda.get_current_stream().synchronize()
    moves = [_pool(array.device.id).submit(run, start) for start in range(0, array.nbytes, CHUNK_BYTES)]
    wait(moves)
    for each in moves:
        each.result()


@functools.cache
def _pool(device: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "gpuflow-transfer", initializer=cp.cuda.runtime.setDevice, initargs=(device,))


def _copy(target: int, source: int, size: int, direction: int) -> None:
    cp.cuda.runtime.memcpyAsync(target, source, size, direction, _local.stream.ptr)
    _local.stream.synchronize()
