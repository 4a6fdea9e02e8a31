"""Radix sorting on the CPU, where NumPy's stable sort compares keys that are wider than 16 bits."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit

_MAX_DIGIT_BITS = 11


def stable_order(keys: Array, bits: int) -> Array:
    """The int32 positions of contiguous unsigned `keys`, all below `2**bits`, in stable order. Overwrites `keys`."""
    passes = -(-bits // _MAX_DIGIT_BITS)
    digit_bits = -(-bits // passes)
    order = np.arange(len(keys), dtype=np.int32)
    next_keys, next_order = np.empty_like(keys), np.empty_like(order)
    for shift in range(0, bits, digit_bits):
        _sort_by_digit(keys, order, np.uint64(shift), np.uint64((1 << digit_bits) - 1), next_keys, next_order)
        keys, order, next_keys, next_order = next_keys, next_order, keys, order
    return order


@jit
def _sort_by_digit(
    keys: Array, order: Array, shift: np.uint64, mask: np.uint64, next_keys: Array, next_order: Array
) -> None:
    counts = np.zeros(int(mask) + 1, np.int64)
    for key in keys:
        counts[key >> shift & mask] += 1
    cursors = (np.cumsum(counts) - counts).astype(np.uint32)
    for i in range(len(keys)):
        digit = keys[i] >> shift & mask
        place = cursors[digit]
        cursors[digit] += 1
        next_keys[place], next_order[place] = keys[i], order[i]
