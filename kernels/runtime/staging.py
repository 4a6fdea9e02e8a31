"""Uploading many small arrays in one copy."""

import itertools

import cupy as cp
import numpy as np

from gpuflow.kernels.runtime.arrays import Array

# That of the widest load.
_ALIGNMENT = 16


def upload_arrays(arrays: list[Array]) -> list[Array]:
    """GPU copies of contiguous host arrays in native byte order, as views of one block. They are complete on return."""
    *starts, size = itertools.accumulate([array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays], initial=0)
    block = cp.empty(max(size, 1), np.uint8)
    staged = np.frombuffer(cp.cuda.alloc_pinned_memory(len(block)), np.uint8, len(block))
    for array, start in zip(arrays, starts, strict=True):
        np.ndarray(array.shape, array.dtype, staged, start)[...] = array
    block.set(staged)
    cp.cuda.get_current_stream().synchronize()
    first = block.data
    return [cp.ndarray(array.shape, array.dtype, first + start) for array, start in zip(arrays, starts, strict=True)]
