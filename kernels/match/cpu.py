"""Maximum bipartite matching on the CPU: Karp-Sipser, then push-relabel.

A mate of -1 means unmatched.
"""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import inner, jit

Pattern = tuple[Array, Array]
"""Offsets and indices."""
Mates = tuple[Array, Array]
"""The column of each row, and the row of each column."""

_UNREACHABLE = np.int32(2**31 - 1)
# Push-relabel is the faster on long paths, but its evictions disturb many more pairs than they must.
_MAX_FORESTS = 16


def find_diagonal(
    by_row: Pattern, cols: int, shifts: Array | None, ascending: bool, only_if_common: bool
) -> tuple[Array, Array, int]:
    """The matching of the entries whose column is their row plus that row's shift, like `maximum_matching`.

    No two rows may find the same column. `ascending` promises that the rows are sorted. `only_if_common` allows
    an empty result where a sample shows that far less than half of the diagonal is there.
    """
    row_to_col, col_to_row = np.full(len(by_row[0]) - 1, -1, np.int32), np.full(cols, -1, np.int32)
    shifts = np.zeros(len(row_to_col), np.int32) if shifts is None else shifts
    return row_to_col, col_to_row, _find_diagonal(*by_row, shifts, row_to_col, col_to_row)


@jit
def _find_diagonal(indptr: Array, indices: Array, shifts: Array, row_to_col: Array, col_to_row: Array) -> int:
    size = 0
    for row in range(len(row_to_col)):
        for col in indices[indptr[row] : indptr[row + 1]]:
            if col == row + shifts[row]:
                row_to_col[row], col_to_row[col] = col, row
                size += 1
                break
    return size


def maximum_matching(by_row: Pattern, by_col: Pattern, start: Mates | None = None) -> tuple[Array, Array, int]:
    """The column of each row, the row of each column, and the number of pairs.

    The matching `start` is completed in place, by short augmenting paths as far as a few searches find them.
    """
    row_to_col, col_to_row = start or (np.full(len(indptr) - 1, -1, np.int32) for indptr, _ in (by_row, by_col))
    # These steps stay in NumPy, because numba takes seconds to compile its own versions.
    row_choices, col_choices = np.diff(by_row[0]), np.diff(by_col[0])
    has_entries = row_choices > 0
    if start:
        _count_choices(*by_row, row_to_col, col_to_row, row_choices)
        _count_choices(*by_col, col_to_row, row_to_col, col_choices)
    leaves = np.concatenate([np.flatnonzero(row_choices == 1), ~np.flatnonzero(col_choices == 1)])
    forced = np.empty(len(row_to_col) + len(col_to_row), np.int32)
    forced[: len(leaves)] = leaves
    _karp_sipser(*by_row, *by_col, row_to_col, col_to_row, row_choices, col_choices, forced, len(leaves))
    for _ in range(_MAX_FORESTS if start else 0):
        roots, parents = np.flatnonzero(row_to_col < 0), np.full(len(col_to_row), -1, np.int32)
        queue, trees = np.empty((2, len(row_to_col)), np.int32)
        if not _augment_by_forest(*by_row, row_to_col, col_to_row, roots, parents, queue, trees):
            break
    waiting = np.flatnonzero((row_to_col < 0) & has_entries).astype(np.int32)
    distance, queue = np.empty((2, len(col_to_row)), np.int32)
    _push_relabel(*by_row, *by_col, row_to_col, col_to_row, waiting, distance, queue)
    return row_to_col, col_to_row, int(np.count_nonzero(row_to_col >= 0))


@jit
def _count_choices(indptr: Array, indices: Array, mates: Array, other_mates: Array, choices: Array) -> None:
    """For each vertex of one side, its entries with unmatched neighbors. A matched vertex has none."""
    for vertex in range(len(mates)):
        choices[vertex] = 0
        if mates[vertex] < 0:
            for neighbor in indices[indptr[vertex] : indptr[vertex + 1]]:
                choices[vertex] += other_mates[neighbor] < 0


@jit
def _karp_sipser(
    row_ptr: Array,
    row_cols: Array,
    col_ptr: Array,
    col_rows: Array,
    row_to_col: Array,
    col_to_row: Array,
    row_choices: Array,
    col_choices: Array,
    forced: Array,
    top: int,
) -> None:
    """Match each vertex that has one choice left, which is always optimal. When there is none, match the next row.

    `forced[:top]` is a stack of such rows, and of such columns as `~col`.
    """
    next_row = 0
    while top or next_row < len(row_to_col):
        if top:
            top -= 1
            vertex = forced[top]
        else:
            vertex = next_row
            next_row += 1
        if vertex >= 0:
            if row_choices[vertex] <= 0:
                continue
            row, col = vertex, _min_degree_neighbor(row_cols[row_ptr[vertex] : row_ptr[vertex + 1]], col_choices)
        else:
            if col_choices[~vertex] <= 0:
                continue
            row, col = _min_degree_neighbor(col_rows[col_ptr[~vertex] : col_ptr[~vertex + 1]], row_choices), ~vertex
        row_to_col[row], col_to_row[col] = col, row
        row_choices[row] = col_choices[col] = 0
        for other in row_cols[row_ptr[row] : row_ptr[row + 1]]:
            col_choices[other] -= 1
            if col_choices[other] == 1:
                forced[top] = ~other
                top += 1
        for other in col_rows[col_ptr[col] : col_ptr[col + 1]]:
            row_choices[other] -= 1
            if row_choices[other] == 1:
                forced[top] = other
                top += 1


@inner
def _min_degree_neighbor(neighbors: Array, choices: Array) -> int:
    """The unmatched neighbor with the fewest choices. A matched vertex has none."""
    best, fewest = -1, 2**63 - 1
    for neighbor in neighbors:
        if 0 < choices[neighbor] < fewest:
            best, fewest = neighbor, choices[neighbor]
    return best


@jit
def _augment_by_forest(
    indptr: Array,
    indices: Array,
    row_to_col: Array,
    col_to_row: Array,
    roots: Array,
    parents: Array,
    queue: Array,
    trees: Array,
) -> bool:
    """Search breadth first from all unmatched `roots`, each until it finds a free column. Returns whether any did.

    `parents` starts as -1 for each column. `trees` gets the root of each row in `queue`.
    """
    head, tail, found = 0, len(roots), False
    for place in range(tail):
        queue[place] = trees[place] = roots[place]
    while head < tail:
        row, root = queue[head], trees[head]
        head += 1
        for col in indices[indptr[row] : indptr[row + 1]]:
            if row_to_col[root] >= 0:
                break
            if parents[col] >= 0:
                continue
            parents[col] = row
            if col_to_row[col] >= 0:
                queue[tail], trees[tail] = col_to_row[col], root
                tail += 1
            else:
                end, found = col, True
                while end >= 0:
                    mate = col_to_row[end] = parents[end]
                    row_to_col[mate], end = end, row_to_col[mate]
    return found


@jit
def _push_relabel(
    row_ptr: Array,
    row_cols: Array,
    col_ptr: Array,
    col_rows: Array,
    row_to_col: Array,
    col_to_row: Array,
    waiting: Array,
    distance: Array,
    queue: Array,
) -> None:
    """Each waiting row in turn takes its column with the least `distance`, and evicts the row that had it.

    A column's `distance` is a lower bound on the number of evictions from there to a free column.
    """
    budget = 0
    while len(waiting):
        evicted = 0
        for row in waiting:
            if budget <= 0:
                budget = _global_relabel(col_ptr, col_rows, row_to_col, col_to_row, distance, queue)
            budget -= row_ptr[row + 1] - row_ptr[row]
            best, nearest, second = -1, _UNREACHABLE, _UNREACHABLE
            for col in row_cols[row_ptr[row] : row_ptr[row + 1]]:
                if distance[col] < nearest:
                    best, nearest, second = col, distance[col], nearest
                elif distance[col] < second:
                    second = distance[col]
            if best < 0:
                continue
            loser = col_to_row[best]
            row_to_col[row], col_to_row[best] = best, row
            distance[best] = second + 1 if second < len(col_to_row) else _UNREACHABLE
            if loser >= 0:
                row_to_col[loser] = -1
                waiting[evicted] = loser
                evicted += 1
        waiting = waiting[:evicted]


@inner
def _global_relabel(
    col_ptr: Array, col_rows: Array, row_to_col: Array, col_to_row: Array, distance: Array, queue: Array
) -> int:
    """Recompute all distances by breadth-first search. Returns how many entries to read before the next time."""
    head = tail = 0
    for col in range(len(col_to_row)):
        distance[col] = _UNREACHABLE
        if col_to_row[col] < 0:
            distance[col] = 0
            queue[tail] = col
            tail += 1
    work = len(col_to_row)
    while head < tail:
        col = queue[head]
        head += 1
        work += col_ptr[col + 1] - col_ptr[col]
        for row in col_rows[col_ptr[col] : col_ptr[col + 1]]:
            mate = row_to_col[row]
            if mate >= 0 and distance[mate] == _UNREACHABLE:
                distance[mate] = distance[col] + 1
                queue[tail] = mate
                tail += 1
    return work // 2
