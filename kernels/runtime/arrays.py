"""Helpers for code that takes both NumPy and CuPy arrays. None of them imports CuPy."""

import functools
import importlib
import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""

INT32_MAX = 2**31 - 1

_import = functools.cache(importlib.import_module)


def is_cuda(array: object) -> bool:
    return type(array) is not np.ndarray and isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def array_types() -> tuple[type, ...]:
    return np.ndarray, getattr(sys.modules.get("cupy"), "ndarray", np.ndarray)


def is_array(value: object) -> bool:
    return isinstance(value, array_types())


def namespace(array: Array) -> Any:
    """`cupy` or `numpy`, whichever `array` belongs to."""
    return sys.modules["cupy"] if is_cuda(array) else np


def to_host(array: Array) -> Array:
    if not is_cuda(array):
        return array
    from gpuflow.kernels.runtime.transfer import download

    return download(array)


def histogram(values: Array, bound: int) -> Array:
    """Count each integer below `bound` in `values`. There must be fewer than 2**31 values."""
    if not is_cuda(values):
        return np.bincount(values, minlength=bound)
    # CuPy's `bincount` allocates separate bins for every thread block: 4 GB for the nodes of 150,000 routed nets.
    counts = namespace(values).zeros(bound, np.int32)
    namespace(values).add.at(counts, values, 1)
    return counts


def finish(stream: Any) -> None:
    # Check `stream.done` first: `synchronize()` releases the GIL, and getting it back is slow when other threads are
    # busy.
    if not stream.done:
        stream.synchronize()


def backend(problem: str, array: Array) -> Any:
    """The kernels of `problem` that run where `array` lives.

    On the CPU, `"color"` is the module `color.cpu`, and `"color.recolor"` is `color.recolor_cpu`.
    """
    separator = "_" if "." in problem else "."
    return _import(f"gpuflow.kernels.{problem}{separator}{'cuda' if is_cuda(array) else 'cpu'}")


def offset_dtype(entries: int) -> np.dtype[Any]:
    """The narrowest dtype that holds offsets up to `entries`."""
    return np.dtype(np.int32 if entries <= INT32_MAX else np.int64)
