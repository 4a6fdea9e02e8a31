"""Building, inspecting and traversing graphs on the CPU."""

from typing import Any

import numpy as np

from gpuflow.kernels.graph.inspection import HASH_KEY, SHORT_ROW, Inspection
from gpuflow.kernels.primitives.union_find import unite
from gpuflow.kernels.runtime.arrays import Array, offset_dtype
from gpuflow.kernels.runtime.jit import as_unsigned, inner, jit

_BAND_BITS = 8
# Entries are grouped in this many parts, one after the other, which bounds the scratch memory.
_PARTS, _MIN_PART = 16, 1 << 12


def entry_rows(indptr: Array, entries: int) -> Array:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def concatenate_shifted(arrays: list[Array], starts: Array, shifts: Array, out: Array) -> None:
    """Fill `out[starts[i]:starts[i + 1]]` with the head of the contiguous `arrays[i]`, plus `shifts[i]`."""
    sizes = np.diff(starts)
    np.concatenate([array[:size] for array, size in zip(arrays, sizes.tolist(), strict=True)], out=out)
    out += np.repeat(shifts[: len(arrays)], sizes)


def offsets_of_sorted(sorted_rows: Array, row_count: int) -> Array:
    """The offsets of entries whose rows ascend: the inverse of `entry_rows`."""
    return group_by_row(sorted_rows, row_count)[0]


def group_by_row(rows: Array, row_count: int, *columns: Array) -> tuple[Array, ...]:
    """Sort entries stably by row. Returns the row offsets, and then each of `columns` in that order."""
    indptr = np.zeros(row_count + 1, offset_dtype(len(rows)))
    _count_rows(rows, indptr)
    return indptr, *(_grouped(rows, indptr, column) for column in columns)


@jit
def _count_rows(rows: Array, indptr: Array) -> None:
    for row in rows:
        indptr[row + 1] += 1
    for row in range(1, len(indptr)):
        indptr[row] += indptr[row - 1]


def _grouped(rows: Array, indptr: Array, column: Array) -> Array:
    shift, part = max(len(indptr).bit_length() - _BAND_BITS, 0), max(len(rows) // _PARTS + 1, _MIN_PART)
    grouped, cursors = np.empty(len(column), column.dtype), indptr[:-1].copy()
    staged = np.empty(min(part, len(rows)), rows.dtype), np.empty(min(part, len(rows)), column.dtype)
    for start in range(0, len(rows), part):
        bands = np.zeros((1 << _BAND_BITS) + 1, np.int64)
        _scatter(rows[start : start + part], column[start : start + part], shift, bands, *staged, cursors, grouped)
    return grouped


@jit
def _scatter(
    rows: Array,
    column: Array,
    shift: int,
    bands: Array,
    staged_rows: Array,
    staged: Array,
    cursors: Array,
    grouped: Array,
) -> None:
    """Scatter in two passes, first by bands of rows. One pass over a million rows misses the cache, and is slower."""
    for row in rows:
        bands[(row >> shift) + 1] += 1
    for band in range(1, len(bands)):
        bands[band] += bands[band - 1]
    for entry, row in enumerate(rows):
        place = bands[row >> shift]
        staged_rows[place], staged[place], bands[row >> shift] = row, column[entry], place + 1
    for place in range(len(rows)):
        row = staged_rows[place]
        grouped[cursors[row]] = staged[place]
        cursors[row] += 1


def sort_short_rows(indptr: Array, indices: Array, with_order: bool) -> tuple[Array, Array | None]:
    """The indices with each row stably sorted, and perhaps the old position of each. Quadratic in a row's length."""
    ascending, order = np.empty_like(indices), np.empty(len(indices) * with_order, indptr.dtype)
    _sort_short_rows(indptr, indices, ascending, order)
    return ascending, order if with_order else None


@jit
def _sort_short_rows(indptr: Array, indices: Array, ascending: Array, order: Array) -> None:
    for row in range(len(indptr) - 1):
        begin, end = as_unsigned(indptr[row]), as_unsigned(indptr[row + 1])
        for entry in range(begin, end):
            column, place = indices[entry], indptr[row]
            for other in range(begin, end):  # Unlike insertion sort, this has no branch to mispredict.
                place += indices[other] < column + (other < entry)
            ascending[place] = column
            if len(order):
                order[place] = entry


def inspect(indptr: Array, indices: Array, cols: int) -> Inspection:
    """One pass over the entries. On the CPU they must be valid."""
    ascending, longest, loop_free, imbalance = _inspect(indptr, indices, np.uint64(HASH_KEY))
    return Inspection(True, ascending, longest <= SHORT_ROW, loop_free, imbalance == 0)


@jit
def _inspect(indptr: Array, indices: Array, key: np.uint64) -> tuple[bool, int, bool, int]:
    ascending, longest, loop_free, imbalance = True, 0, True, as_unsigned(0)
    for row in range(len(indptr) - 1):
        previous, longest = -1, max(longest, indptr[row + 1] - indptr[row])
        for entry in range(as_unsigned(indptr[row]), as_unsigned(indptr[row + 1])):
            column = indices[entry]
            ascending &= previous < column
            loop_free &= column != row
            imbalance += _hash_of_edge(min(row, column), max(row, column), key) * as_unsigned(np.sign(column - row))
            previous = column
    return ascending, longest, loop_free, imbalance


@inner
def _hash_of_edge(low: int, high: int, key: np.uint64) -> Any:
    """SplitMix64's finalizer."""
    x = as_unsigned(high << 32 | low) + key
    x = (x ^ x >> as_unsigned(30)) * as_unsigned(0xBF58476D1CE4E5B9)
    x = (x ^ x >> as_unsigned(27)) * as_unsigned(0x94D049BB133111EB)
    return x ^ x >> as_unsigned(31)


def bfs_levels(indptr: Array, indices: Array, sources: Array, row_of: Array | None = None) -> Array:
    """The number of edges on a shortest path to each vertex from the mask `sources`, or -1 if there is no path.

    With `row_of` the search alternates: it starts from rows, gives levels to columns, and continues from column `j` at
    row `row_of[j]`, unless that is -1. No row may be named twice by `row_of` and `sources` together.
    """
    levels = sources.astype(np.int32) - 1 if row_of is None else np.full(len(row_of), -1, np.int32)
    _bfs(indptr, indices, sources, row_of, np.empty(len(sources), np.int32), levels)
    return levels


@jit
def _bfs(indptr: Array, indices: Array, sources: Array, row_of: Array | None, queue: Array, levels: Array) -> None:
    head = tail = level = 0
    for row in range(len(sources)):
        if sources[row]:
            queue[tail] = row
            tail += 1
    while head < tail:
        frontier, head, level = queue[head:tail], tail, level + 1
        for row in frontier:
            for col in indices[indptr[row] : indptr[row + 1]]:
                if levels[col] < 0:
                    levels[col] = level
                    following = col if row_of is None else row_of[col]
                    if following >= 0:
                        queue[tail] = following
                        tail += 1


@jit
def connected_components(vertices: int, sources: Array, targets: Array) -> Array:
    """For each vertex, the least one that the undirected edges between `sources` and `targets` connect it to."""
    parent = np.empty(vertices, np.int32)
    for vertex in range(vertices):
        parent[vertex] = vertex
    for edge in range(len(sources)):
        unite(parent, sources[edge], targets[edge])
    for vertex in range(vertices):  # A parent is never above its child, so it points to its root by now.
        parent[vertex] = parent[parent[vertex]]
    return parent
