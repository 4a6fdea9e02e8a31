"""Running CPU kernels on several cores, with plain threads: kernels release the GIL.

Arrow's `cpu_count` is the number of cores, so `pyarrow.set_cpu_count` and `OMP_NUM_THREADS` limit it. The tasks of a
batch that run at the same time share them equally.
"""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from gpuflow.kernels.runtime.arrays import Array

R = TypeVar("R")

_MOST_THREADS = 256
_BYTES_PER_THREAD = 1 << 21
_tasks: list[None] = []  # An item for each running task. `append` and `pop` are atomic.


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Count the caller among the tasks that share this process's cores."""
    _tasks.append(None)
    try:
        yield
    finally:
        _tasks.pop()


def thread_count() -> int:
    """How many threads a kernel may use now. No result may depend on it."""
    return int(min(max(pa.cpu_count() // max(len(_tasks), 1), 1), _MOST_THREADS))


def map_parts(function: Callable[[int], R], parts: int, most_threads: int = _MOST_THREADS) -> list[R]:
    """`[function(part) for part in range(parts)]`, on up to `thread_count()` threads, of which the caller is one."""
    threads = min(parts, most_threads)
    if threads <= 1 or (threads := min(threads, thread_count())) == 1:
        return [function(part) for part in range(parts)]
    results: list[Any] = [None] * parts
    turns = iter(range(parts))

    def work() -> None:
        try:
            for part in turns:
                results[part] = function(part)
        finally:
            deque(turns, 0)  # After an error, leave no parts for the other threads.

    others = [_pool().submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        errors = [other.exception() for other in others if not other.cancel()]
    for error in filter(None, errors):
        raise error
    return results


def for_slices(function: Callable[[slice], object], count: int, grain: int) -> None:
    """Call `function` on slices that cover `range(count)`. Each has at least `grain` items, if there are that many."""
    parts = 1 if count < 2 * grain else min(count // grain, thread_count())
    map_parts(lambda part: function(slice(count * part // parts, count * (part + 1) // parts)), parts)


def concatenate(arrays: Sequence[Array]) -> Array:
    """`np.concatenate` for arrays of one dtype. One array is returned as it is."""
    if len(arrays) == 1:
        return arrays[0]
    ends = np.cumsum([0, *map(len, arrays)])
    joined = np.empty((ends[-1], *arrays[0].shape[1:]), arrays[0].dtype)
    threads = joined.nbytes // _BYTES_PER_THREAD
    map_parts(lambda part: np.copyto(joined[ends[part] : ends[part + 1]], arrays[part]), len(arrays), threads)
    return joined


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, "gpuflow-kernel")


if hasattr(os, "register_at_fork"):  # A forked process has none of the pool's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
