"""Filling GPU arrays at the speed of the bus, through a few pinned buffers."""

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
    # The pool may have handed out memory that a kernel queued on this stream still reads.
    cp.cuda.get_current_stream().synchronize()
    if target.nbytes > CHUNK_BYTES:
        pool = _pool(target.device.id)
        copies = [pool.submit(_copy_chunk, target, start, fill) for start in range(0, target.nbytes, CHUNK_BYTES)]
        wait(copies)
        for copy in copies:
            copy.result()
    return target


@functools.cache
def _pool(device: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, "gpuflow-upload", initializer=cp.cuda.runtime.setDevice, initargs=(device,))


def _copy_chunk(target: Array, start: int, fill: Fill) -> None:
    if not hasattr(_local, "buffer"):
        _local.stream = cp.cuda.Stream(non_blocking=True)
        _local.buffer = np.frombuffer(cp.cuda.alloc_pinned_memory(CHUNK_BYTES), np.uint8, CHUNK_BYTES)
    chunk = _local.buffer[: target.nbytes - start]
    fill(chunk, start)
    runtime = cp.cuda.runtime
    runtime.memcpyAsync(
        target.data.ptr + start, chunk.ctypes.data, len(chunk), runtime.memcpyHostToDevice, _local.stream.ptr
    )
    _local.stream.synchronize()
