"""Curve codes on the CPU.

Points are converted to cells in chunks that fit the cache, so only the small conversion loops are compiled for each
coordinate type. Each table look-up is then done for the whole chunk, so that consecutive look-ups are independent.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from gpuflow.kernels.hilbert.curves import Curve, Grid, tables
from gpuflow.kernels.primitives.cpu import sort_pairs
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit

_LEVELS = {2: 6, 3: 3}  # Levels per look-up: the most for which the table fits the L1 cache.
_CHUNK = 1 << 13
_CURVES: tuple[Curve, Curve] = ("morton", "hilbert")


def extents(columns: Sequence[Array]) -> list[tuple[float, float]]:
    """The least and the greatest finite value of each column; (inf, -inf) where there is none."""
    return [_extent(column) for column in columns]


def encode(
    curve: Curve, columns: Sequence[Array], grid: Grid, clip: bool, batch: Array | None, dtype: np.dtype[Any]
) -> tuple[Array, int | None]:
    """The code of each point, with its batch number in the high bits if given, and the first invalid row or None.

    A row is invalid if it holds NaN, if it is outside the grid and `clip` is false, or if its batch number does not fit
    `dtype`. The codes are then undefined.
    """
    dims, count = len(columns), len(columns[0])
    table, spans = tables(curve, dims, _LEVELS[dims]), grid.spans()
    codes = np.empty(count, dtype)
    unsigned = codes.view(f"u{dtype.itemsize}")
    cells = np.zeros((3, min(count, _CHUNK)), np.uint32)  # In two dimensions the first row stays zero.
    for start in range(0, count, _CHUNK):
        rows = slice(start, start + _CHUNK)
        chunk = unsigned[rows]
        good = len(chunk)
        for axis, column in enumerate(columns):
            fill, span = (_scaled_cells, spans[axis]) if spans else (_whole_cells, ())
            good = min(good, fill(column[rows], cells[axis - dims], grid.last_cell, clip, *span))
        if batch is not None:
            good = min(good, _count_within(batch[rows], int(np.iinfo(dtype).max) >> dims * grid.bits))
        if good < len(chunk):
            return codes, start + good
        _walk_to_codes(cells, table.encode, dims, table.levels, *table.plan(grid.bits), chunk)
        if batch is not None:
            chunk |= batch[rows].astype(chunk.dtype) << dims * grid.bits
    return codes, None


def decode(
    curve: Curve, codes: Array, bits: int, axes: Sequence[int], dtype: np.dtype[Any]
) -> tuple[Array, int | None]:
    """The cell of each code, with the curve's axes in the columns `axes`, and the first invalid row or None."""
    dims = len(axes)
    table = tables(curve, dims, _LEVELS[dims])
    points = np.empty((len(codes), dims), dtype)
    cells = np.empty((3, min(len(codes), _CHUNK)), np.uint32)
    for start in range(0, len(codes), _CHUNK):
        chunk = codes[start : start + _CHUNK]
        if (good := _count_within(chunk, (1 << dims * bits) - 1)) < len(chunk):
            return points, start + good
        _walk_to_cells(chunk.astype(np.uint64), table.decode, dims, table.levels, *table.plan(bits), cells)
        for axis, column in enumerate(axes):
            points[start : start + _CHUNK, column] = cells[axis - dims, : len(chunk)]
    return points, None


def serialize(
    columns: Sequence[Array], lows: Sequence[float], side: float, bits: int, batch: Array | None
) -> tuple[Array, Array, Array] | None:
    """The codes, stable orders and inverses of one or more 3D points, each int64 with a row for each of four curves.

    They are Morton's and then Hilbert's, each as it is and with x and y exchanged. Cells have the side `side` and start
    at `lows`, and every finite point must be in one. None if a point is not finite, or a batch number does not fit.
    """
    if not all(np.isfinite(column).all() for column in columns):
        return None
    x, y, z = (
        ((column.astype(np.float64) - low) / side).astype(np.int32) for column, low in zip(columns, lows, strict=True)
    )
    codes, order, inverse = (np.empty((4, len(x)), np.int64) for _ in range(3))
    for row, (curve, cells) in enumerate(product(_CURVES, ([x, y, z], [y, x, z]))):
        keys, bad_row = encode(curve, cells, Grid(bits), False, batch, codes.dtype)
        if bad_row is not None:
            return None
        codes[row] = keys
        order[row] = sort_pairs(keys, None, int(keys.max()).bit_length(), False)[1]
        inverse[row, order[row]] = np.arange(len(x))
    return codes, order, inverse


def _count_within(values: Array, most: int) -> int:
    """The number of values before the first that is negative or above `most`."""
    outside = (values < 0) | (values > most)
    return int(outside.argmax()) if outside.any() else len(values)


@jit
def _extent(column: Array) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for row in range(len(column)):
        value = np.float64(column[row])
        if np.isfinite(value):
            low, high = min(low, float(value)), max(high, float(value))
    return low, high


@jit
def _whole_cells(column: Array, cells: Array, last: int, clip: bool) -> int:
    for row in range(len(column)):
        value = column[row]
        if np.uint64(value) <= np.uint64(last):
            cells[row] = value
        elif clip:
            cells[row] = 0 if value < 0 else last
        else:
            return row
    return len(column)


@jit
def _scaled_cells(column: Array, cells: Array, last: int, clip: bool, low: float, high: float, scale: float) -> int:
    for row in range(len(column)):
        value = np.float64(column[row])
        if not low <= value <= high and (np.isnan(value) or not clip):
            return row
        position = (value - low) * scale
        cells[row] = np.int64(min(float(position), float(last))) if position > 0 else 0
    return len(column)


@jit
def _walk_to_codes(cells: Array, table: Array, dims: int, levels: int, steps: int, start: int, codes: Array) -> None:
    x, y, z = cells[0], cells[1], cells[2]
    mask, width = (1 << levels) - 1, dims * levels
    digits = (1 << width) - 1
    entries = np.full(len(codes), start, np.uint16)
    codes[:] = 0
    for step in range(steps - 1, -1, -1):
        shift = step * levels
        for i in range(len(codes)):
            corners = ((x[i] >> shift & mask) << levels | y[i] >> shift & mask) << levels | z[i] >> shift & mask
            entries[i] = entries[i] & ~digits | corners
        for i in range(len(codes)):
            entries[i] = table[entries[i]]
        for i in range(len(codes)):
            codes[i] = codes[i] << np.uint64(width) | np.uint64(entries[i] & digits)


@jit
def _walk_to_cells(codes: Array, table: Array, dims: int, levels: int, steps: int, start: int, cells: Array) -> None:
    mask, width = (1 << levels) - 1, dims * levels
    digits = (1 << width) - 1
    entries = np.full(len(codes), start, np.uint16)
    cells[:] = 0
    for step in range(steps - 1, -1, -1):
        for i in range(len(codes)):
            entries[i] = entries[i] & ~digits | np.int64(codes[i] >> np.uint64(step * width)) & digits
        for i in range(len(codes)):
            entries[i] = table[entries[i]]
        for place in range(dims):
            axis = cells[2 - place]
            for i in range(len(codes)):
                axis[i] = axis[i] << levels | entries[i] >> place * levels & mask
