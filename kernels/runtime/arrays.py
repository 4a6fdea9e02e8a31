"""Telling NumPy arrays from CuPy arrays, without importing CuPy."""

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
    """How often each integer below `bound` is among `values`, of which there are fewer than 2**31."""
    if not is_cuda(values):
        return np.bincount(values, minlength=bound)
    # CuPy's `bincount` gives every block of threads bins of its own: 4 GB for the nodes of 150,000 routed nets.
    counts = namespace(values).zeros(bound, np.int32)
    namespace(values).add.at(counts, values, 1)
    return counts


def finish(stream: Any) -> None:
    # Asking keeps the GIL. Waiting gives it up, and must then queue for it behind the other threads.
    if not stream.done:
        stream.synchronize()


def backend(problem: str, array: Array) -> Any:
    """The kernels of `problem` that run where `array` lives.

    On the CPU, `"color"` is the module `color.cpu`, and `"color.recolor"` is `color.recolor_cpu`.
    """
    separator = "_" if "." in problem else "."
    return _import(f"gpuflow.kernels.{problem}{separator}{'cuda' if is_cuda(array) else 'cpu'}")


def offset_dtype(entries: int) -> np.dtype[Any]:
    """The narrowest type for the offsets of so many entries."""
    return np.dtype(np.int32 if entries <= INT32_MAX else np.int64)
