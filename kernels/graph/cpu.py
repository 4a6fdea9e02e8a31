"""Building, inspecting and traversing graphs on the CPU."""

import numpy as np

from gpuflow.kernels.primitives.union_find import unite
from gpuflow.kernels.runtime.arrays import Array, offset_dtype
from gpuflow.kernels.runtime.jit import jit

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


@jit
def inspect(indptr: Array, indices: Array, square: bool) -> tuple[bool, bool, bool]:
    """Three facts: rows strictly ascend; there is no self-loop; rows ascend and the pattern is symmetric."""
    ascending = loop_free = True
    for row in range(len(indptr) - 1):
        previous = -1
        for column in indices[indptr[row] : indptr[row + 1]]:
            ascending &= previous < column
            loop_free &= column != row
            previous = column
    return ascending, loop_free, square and ascending and _is_own_transpose(indptr, indices)


@jit
def _is_own_transpose(indptr: Array, indices: Array) -> bool:
    # Rows are visited in ascending order, so each entry's transpose must be the next unvisited entry in its row.
    unseen = indptr[:-1].copy()
    for row in range(len(unseen)):
        for column in indices[indptr[row] : indptr[row + 1]]:
            if unseen[column] == indptr[column + 1] or indices[unseen[column]] != row:
                return False
            unseen[column] += 1
    return True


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
