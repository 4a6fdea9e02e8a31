"""Runs of equal keys, on either back end. A key may have several columns."""

from collections.abc import Sequence

import numpy as np

from gpuflow.kernels.runtime.arrays import Array, backend, namespace


def run_starts(first: Array, *others: Array) -> Array:
    """A mask of the keys that differ from the one before."""
    starts = namespace(first).ones(len(first), np.bool_)
    starts[1:] = first[1:] != first[:-1]
    for column in others:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def reduce_by_key(keys: Sequence[Array], values: Array | None) -> tuple[Array, ...]:
    """The columns of `keys` with one item for each run, and then the sum of each run's `values`, if there are any.

    Floats are added from left to right, and booleans are combined by or. Integer sums that do not fit their type
    widen to 64 bits, and raise `OverflowError` beyond that.
    """
    starts = namespace(keys[0]).flatnonzero(run_starts(*keys))
    if len(starts) == len(keys[0]):
        return *keys, values
    return *(column[starts] for column in keys), None if values is None else _sums(values, starts)


def _sums(values: Array, starts: Array) -> Array:
    xp, add_up = namespace(values), backend("primitives", values).segmented_sum
    if values.dtype.kind == "f":
        return add_up(values, starts)
    if values.dtype.kind == "c":
        parts = [add_up(xp.ascontiguousarray(part), starts) for part in (values.real, values.imag)]
        return xp.stack(parts, axis=1).view(values.dtype).reshape(-1)
    sums = add_up(values.astype(np.uint64 if values.dtype.kind == "u" else np.int64), starts)
    # A sum that wrapped around is off by a multiple of 2**64, far more than the rounding error of the sum in floats.
    if values.itemsize == 8 and (abs(add_up(values.astype(np.float64), starts) - sums) > 2.0**63).any():
        raise OverflowError("a sum does not fit 64 bits")
    narrow = sums.astype(values.dtype)
    return narrow if values.dtype.kind == "b" or (narrow == sums).all() else sums
