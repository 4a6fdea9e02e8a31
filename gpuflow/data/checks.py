"""Validating users' arrays and options, and converting them to what kernels expect."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column
from gpuflow.data.device import Device, to_device
from gpuflow.data.foreign_types import is_masked, is_pandas_series, is_polars_series
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, is_array, is_cuda, namespace

_DLPACK_CUDA = 2


def as_array(values: Any, name: str) -> Array:
    """`values` as a NumPy or CuPy array, where it lives and without a copy if possible."""
    if (type(values) is np.ndarray and values.dtype.isnative) or is_cuda(values):
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return from_column(values, name)
    # NumPy would turn the nulls of a series into NaN. `from_column` refuses them.
    if is_polars_series(values) and values.null_count():
        return from_column(values.to_arrow(), name)
    if is_pandas_series(values) and not isinstance(values.dtype, np.dtype) and values.hasnans:
        return from_column(pa.array(values), name)
    if not is_array(values) and hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] == _DLPACK_CUDA:
        import cupy

        return cupy.from_dlpack(values)
    if is_masked(values) and values.mask.any():
        raise InputError(f"row {np.argwhere(np.atleast_1d(values.mask))[0, 0]} of {name} has a masked value")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is not an array: {error}") from None
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def integer_vector(values: Any, name: str, device: Device) -> Array:
    """`values` as a contiguous vector of integers on `device`."""
    array = as_array(values, name)
    if array.ndim != 1:
        raise InputError(f"{name} must have one dimension, but has shape {array.shape}")
    if array.size == 0 and array.dtype.kind not in "iu":
        array = namespace(array).empty(0, np.int32)
    if array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integers, not {array.dtype}")
    array = to_device(array, device)
    return array if array.flags.c_contiguous else namespace(array).ascontiguousarray(array)


def index_vector(values: Any, name: str, limit: int, device: Device) -> Array:
    """`values` as a contiguous int32 vector on `device`, each at least 0 and below `limit`, which fits an int32."""
    array = integer_vector(values, name, device)
    # Seen as unsigned, negative values are the largest, so one pass over the array checks both ends.
    largest = int(array.view(f"u{array.itemsize}").max()) if len(array) else -1
    if largest >= min(limit, 1 << 8 * array.itemsize - (array.dtype.kind == "i")):
        position = first_true((array < 0) | (array > min(limit - 1, np.iinfo(array.dtype).max)))
        raise InputError(
            f"{name}[{position}] is {int(array[position])}, out of range: it must be at least 0 and below {limit}"
        )
    return array.astype(np.int32, copy=False)


def first_true(mask: Array) -> int:
    """The position of the first true value in a vector that has one."""
    return int(mask.argmax())


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; use one of {', '.join(map(repr, choices))}")


def check_integer(name: str, value: object, low: int, high: int) -> int:
    """`value` as a Python int in `low..high`, both included."""
    if not isinstance(value, (int, numbers.Integral)) or not low <= int(value) <= high:
        raise InputError(f"{name} is {value!r}; it must be an integer from {low:,} to {high:,}")
    return int(value)


def check_amount(name: str, value: object) -> float:
    """`value` as a Python int or float that is finite and not negative."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} is {value!r}; it must be a finite number of at least 0")
    return int(value) if isinstance(value, numbers.Integral) else float(value)
