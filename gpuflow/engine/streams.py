"""Lending CUDA streams to the work that dask runs."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpuflow.data.device import gpu_obstacle, resolve_device
from gpuflow.kernels.runtime.arrays import finish

# On an H100, 2, 4 and 8 threads read and colored large files at 19, 22 and 20 GB/s.
THREADS_PER_GPU = 4

# CuPy's pool keeps freed memory apart for each stream, so streams are reused, the last returned first. There are never
# more of them than the most items that have run at once.
_idle: defaultdict[int, list[Any]] = defaultdict(list)


def gpu_in_use() -> bool:
    return gpu_obstacle() is None if "cupy" in sys.modules else resolve_device() == "cuda"


def finish_pending_work() -> None:
    """Wait for the current stream, so that other streams may read what it has written."""
    if "cupy" in sys.modules and gpu_in_use():
        finish(sys.modules["cupy"].cuda.get_current_stream())


@contextmanager
def own_stream() -> Iterator[Any]:
    """Make current a non-blocking stream that nothing else uses, and give it; None without a GPU.

    Its work is complete on exit, also after an error.
    """
    if not gpu_in_use():
        yield None
        return
    import cupy

    finish_pending_work()  # dask unpickles inputs onto the default stream.
    idle = _idle[cupy.cuda.runtime.getDevice()]
    try:
        stream = idle.pop()
    except IndexError:
        stream = cupy.cuda.Stream(non_blocking=True)
    try:
        with stream:
            yield stream
    finally:
        finish(stream)
        idle.append(stream)


def has_sticky_error() -> bool:
    """Whether a fault in a kernel has made every further CUDA call of this process fail."""
    if "cupy" not in sys.modules or not gpu_in_use():
        return False
    try:
        sys.modules["cupy"].cuda.runtime.deviceSynchronize()
    except RuntimeError:
        return True
    return False
