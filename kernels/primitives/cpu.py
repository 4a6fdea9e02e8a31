"""Sorting and segmented sums on the CPU."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit

_MAX_DIGIT_BITS = 11


def sort_pairs(keys: Array, values: Array | None, bits: int, return_keys: bool = True) -> tuple[Array, Array]:
    """`keys` in `0..2**bits - 1` and their int32 `values`, in a stable order by key.

    Without `values`, the keys' positions take their place. Without `return_keys`, the first result means nothing. On
    the CPU the inputs are overwritten. This is a radix sort, which NumPy has only for keys of up to 16 bits.
    """
    passes = max(-(-bits // _MAX_DIGIT_BITS), 1)
    digit_bits = -(-bits // passes)
    values = np.arange(len(keys), dtype=np.int32) if values is None else values
    next_keys, next_values = np.empty_like(keys), np.empty_like(values)
    for number in range(passes):
        shift, mask = np.uint64(number * digit_bits), np.uint64((1 << digit_bits) - 1)
        _sort_by_digit(keys.view(f"u{keys.itemsize}"), values, shift, mask, next_keys, next_values)
        keys, values, next_keys, next_values = next_keys, next_values, keys, values
    return keys, values


@jit
def _sort_by_digit(
    keys: Array, values: Array, shift: np.uint64, mask: np.uint64, next_keys: Array, next_values: Array
) -> None:
    counts = np.zeros(int(mask) + 1, np.int64)
    for key in keys:
        counts[key >> shift & mask] += 1
    cursors = (np.cumsum(counts) - counts).astype(np.uint32)
    for i in range(len(keys)):
        digit = keys[i] >> shift & mask
        place = cursors[digit]
        cursors[digit] += 1
        next_keys[place], next_values[place] = keys[i], values[i]


@jit
def segmented_sum(values: Array, starts: Array) -> Array:
    """The sum of each segment of real `values`, added from left to right. A segment ends where the next one starts."""
    sums: Array = values[starts]
    for segment in range(len(starts)):
        for i in range(starts[segment] + 1, starts[segment + 1] if segment + 1 < len(starts) else len(values)):
            sums[segment] += values[i]
    return sums
