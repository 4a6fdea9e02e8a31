"""Launchers for radix_sort.cu and segmented_sum.cu. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, offset_dtype
from gpuflow.kernels.runtime.program import Program

_RADIX_SORT = Program("primitives/radix_sort.cu")
_SEGMENTED_SUM = Program("primitives/segmented_sum.cu")

_DIGIT_BITS = 8
_SHAPES = {4: (512, 16, 2), 8: (512, 8, 2)}
"""Threads per block, keys per thread and blocks per multiprocessor, by the bytes of a key."""
MIN_RADIX_KEYS = 1 << 22  # Below this, on an H100, launching the passes from Python costs more than they save.


def sort_pairs(keys: Array, values: Array | None, bits: int, return_keys: bool = True) -> tuple[Array, Array]:
    count, dtype = len(keys), keys.dtype
    if not MIN_RADIX_KEYS <= count <= INT32_MAX:
        order = cp.argsort(keys)
        values = order.astype(offset_dtype(count), copy=False) if values is None else values[order]
        return keys[order] if return_keys else None, values

    keys = cp.ascontiguousarray(keys).view(f"u{dtype.itemsize}")
    values = None if values is None else cp.ascontiguousarray(values)
    block, items, blocks = _SHAPES[dtype.itemsize]
    tiles = -(-count // (block * items))
    options = {"block": block, "KEY": keys.dtype, "THREADS": block, "ITEMS": items, "BLOCKS": blocks}
    counts = cp.empty(tiles << _DIGIT_BITS, cp.int32)
    for shift in range(0, max(bits, 1), _DIGIT_BITS):
        _RADIX_SORT.launch("count_digits", tiles * block, keys, count, shift, counts, **options)
        ends, next_values = cp.cumsum(counts, dtype=cp.int32), cp.empty(count, cp.int32)
        next_keys = cp.empty_like(keys) if return_keys or shift + _DIGIT_BITS < bits else None
        _RADIX_SORT.launch(
            "scatter", tiles * block, keys, values, count, shift, ends, next_keys, next_values, **options
        )
        keys, values = next_keys, next_values
    return keys.view(dtype) if return_keys else None, values


def segmented_sum(values: Array, starts: Array) -> Array:
    sums = cp.empty(len(starts), values.dtype)
    arguments = values, len(values), starts, len(starts), sums
    _SEGMENTED_SUM.launch("segmented_sum", len(starts), *arguments, VALUE=values.dtype)
    return sums
