"""The launcher for radix.cu. `stable_order` is documented in cpu.py.

`cupy.argsort` sorts by every bit of the key's type and carries 64-bit positions. This sort does neither.
"""

import cupy as cp

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program

_RADIX = Program("sort/radix.cu")
_DIGIT_BITS = 8
_SHAPES = {4: (512, 16, 2), 8: (512, 8, 2)}
"""Threads in a block, keys for each thread and blocks on a multiprocessor, by the bytes of a key."""
_MIN_KEYS = 1 << 22  # Below this, on an H100, launching the passes from Python costs more than they save.


def stable_order(keys: Array, bits: int) -> Array:
    return cp.argsort(keys).astype(cp.int32) if len(keys) < _MIN_KEYS else radix_order(keys, bits)


def radix_order(keys: Array, bits: int) -> Array:
    count = len(keys)
    block, items, blocks = _SHAPES[keys.itemsize]
    tiles = -(-count // (block * items))
    options = {"block": block, "KEY": keys.dtype, "THREADS": block, "ITEMS": items, "BLOCKS": blocks}
    counts = cp.empty(tiles << _DIGIT_BITS, cp.int32)
    order, next_order, next_keys = cp.empty(count, cp.int32), cp.empty(count, cp.int32), cp.empty_like(keys)
    for shift in range(0, bits, _DIGIT_BITS):
        _RADIX.launch("count_digits", tiles * block, keys, count, shift, counts, **options)
        running_counts = cp.cumsum(counts, dtype=cp.int32)
        is_last = int(shift + _DIGIT_BITS >= bits)
        arguments = keys, order, count, shift, is_last, running_counts, next_keys, next_order
        _RADIX.launch("scatter", tiles * block, *arguments, **options)
        keys, order, next_keys, next_order = next_keys, next_order, keys, order
    return order
