"""Shortest augmenting paths, on the host: they make a partial assignment complete and optimal, from any prices.

All rows can be matched. Costs and prices are both int64, or both float64. A row's `paid` is the cost plus the price of
its column, and of its cheapest one while it has none. No entry's cost plus price is below its row's `paid`, so the
differences are lengths that Dijkstra's algorithm can take.
"""

import numpy as np

from gpuflow.kernels.assign.limits import SEARCH_PASSES
from gpuflow.kernels.graph.cpu import entry_rows, group_by_row, offsets_of_sorted
from gpuflow.kernels.match.cpu import maximum_matching
from gpuflow.kernels.primitives.heap import heap_pop, heap_push
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_unsigned, jit


def complete_assignment(
    indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, slack: float
) -> tuple[Array, Array]:
    """Change the `prices` and `owners` of a square matrix's columns in place. Returns each row's column and `paid`.

    A row keeps its column if it pays too much by at most `slack`, or by what floats round off.
    """
    mates = np.full(len(owners), -1, np.int32)
    taken = np.flatnonzero(owners >= 0)
    mates[owners[taken]] = taken
    cheapest, own_costs = np.empty((2, len(owners)), costs.dtype)
    _read_rows(indptr, indices, costs, prices, mates, cheapest, own_costs)
    paid = own_costs + prices[mates]
    rounding = 4 * np.spacing(abs(own_costs) + prices[mates]) if costs.dtype.kind == "f" else 0
    released = (mates >= 0) & (paid - cheapest - rounding > slack)
    owners[mates[released]] = -1
    mates[released] = -1
    paid = np.where(mates < 0, cheapest, paid)

    passes = SEARCH_PASSES
    while not _search(indptr, indices, costs, prices, owners, mates, paid, passes):
        # Each search is reading much of the matrix. Where equal costs cause that, these steps assign many rows at once.
        _tighten_paths(indptr, indices, costs, prices, owners, mates, paid)
        _read_rows(indptr, indices, costs, prices, mates, cheapest, own_costs)
        paid = np.where(mates < 0, cheapest, paid)
        _match_ties(indptr, indices, costs + prices[indices], paid + slack, mates, owners)
        passes *= 2
    return mates, paid


def assign_by_paths(indptr: Array, indices: Array, costs: Array, cols: int) -> tuple[Array, Array, Array] | None:
    """Each row's column and `paid`, and the least prices, by searches alone. None if they turn out to be long.

    There may be spare columns, whose prices stay 0.
    """
    prices, owners = np.zeros(cols, costs.dtype), np.full(cols, -1, np.int32)
    mates, paid = np.full(len(indptr) - 1, -1, np.int32), np.minimum.reduceat(costs, indptr[:-1])
    return (
        (mates, paid, prices) if _search(indptr, indices, costs, prices, owners, mates, paid, SEARCH_PASSES) else None
    )


def lower_prices(indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, paid: Array) -> None:
    """Change the duals of an optimal assignment in place, to those with the least prices that are at least 0."""
    # A price can fall to 0, or until a row would prefer that column to its own.
    drops = prices.copy()
    _shorten(indptr, indices, costs, prices, owners, paid, drops, _infinite(costs), _heap(indices, costs))
    prices -= drops
    paid[owners] -= drops


def _search(
    indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, mates: Array, paid: Array, passes: int
) -> bool:
    """Assign free rows, until that has read the entries `passes` times. Returns whether none is left."""
    roots, distances = np.flatnonzero(mates < 0), np.full(len(owners), _infinite(costs), costs.dtype)
    scratch = distances, np.empty(len(owners), np.int32), np.empty(len(owners), np.int32), _heap(indices, costs)
    _augment(indptr, indices, costs, prices, owners, mates, paid, roots, passes * len(indices), *scratch)
    return bool((mates >= 0).all())


def _tighten_paths(
    indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, mates: Array, paid: Array
) -> None:
    """Raise prices in place, so that every shortest path from the free rows gets the length 0."""
    rows = entry_rows(indptr, len(indices))
    first = np.flatnonzero(mates[rows] < 0)
    distances = np.full(len(owners), _infinite(costs), costs.dtype)
    np.minimum.at(distances, indices[first], np.maximum(costs[first] + prices[indices[first]] - paid[rows[first]], 0))
    _shorten(indptr, indices, costs, prices, owners, paid, distances, _infinite(costs), _heap(indices, costs))
    rises = np.maximum(distances[owners < 0].max() - distances, 0)
    prices += rises
    paid += rises[mates]


def _match_ties(indptr: Array, indices: Array, totals: Array, limits: Array, mates: Array, owners: Array) -> None:
    """Enlarge the assignment in place, on the entries whose totals are within their rows' limits."""
    rows = entry_rows(indptr, len(indices))
    tied = (totals <= limits[rows]) | (mates[rows] == indices)
    rows, cols = rows[tied], indices[tied]
    maximum_matching(
        (offsets_of_sorted(rows, len(mates)), cols), group_by_row(cols, len(owners), rows), (mates, owners)
    )


def _infinite(costs: Array) -> float:
    return np.inf if costs.dtype.kind == "f" else np.iinfo(costs.dtype).max


def _heap(indices: Array, costs: Array) -> Array:
    """A search pushes once for each entry, and perhaps each column. Only the pages that it touches take memory."""
    return np.empty((2 * len(indices) + 1, 2), costs.dtype)


@jit
def _read_rows(
    indptr: Array, indices: Array, costs: Array, prices: Array, mates: Array, cheapest: Array, own_costs: Array
) -> None:
    for row in range(len(mates)):
        best, own = costs[indptr[row]] + prices[indices[indptr[row]]], costs[indptr[row]]
        for entry in range(as_unsigned(indptr[row]), as_unsigned(indptr[row + 1])):
            best = min(best, costs[entry] + prices[as_unsigned(indices[entry])])
            own = costs[entry] if indices[entry] == mates[row] else own
        cheapest[row], own_costs[row] = best, own


@jit
def _augment(
    indptr: Array,
    indices: Array,
    costs: Array,
    prices: Array,
    owners: Array,
    mates: Array,
    paid: Array,
    roots: Array,
    budget: int,
    distances: Array,
    parents: Array,
    reached: Array,
    heap: Array,
) -> None:
    """From each of `roots`, search to the nearest free column, raise the prices of nearer ones, and flip the path.

    No search begins after `budget` entries have been read. `distances` starts and ends as all infinite.
    """
    infinite = distances[0]
    for root in roots:
        if budget <= 0:
            return
        row, distance, shortest, end, size, count = root, 0, infinite, -1, 0, 0
        while row >= 0:
            budget -= indptr[row + 1] - indptr[row]
            for entry in range(as_unsigned(indptr[row]), as_unsigned(indptr[row + 1])):
                col = indices[entry]
                through = distance + max(costs[entry] + prices[col] - paid[row], 0)
                if through < shortest and through < distances[col]:
                    if distances[col] == infinite:
                        reached[count] = col
                        count += 1
                    distances[col], parents[col] = through, row
                    if owners[col] < 0:
                        shortest, end = through, col
                    else:
                        heap_push(heap, size, through, col)
                        size += 1
            row = -1
            while row < 0 and size and heap[0, 0] < shortest:
                distance, col = heap[0, 0], int(heap[0, 1])
                size -= 1
                heap_pop(heap, size)
                row = owners[col] if distance == distances[col] else -1

        paid[root] += shortest
        for col in reached[:count]:
            if distances[col] < shortest:
                prices[col] += shortest - distances[col]
                paid[owners[col]] += shortest - distances[col]
            distances[col] = infinite
        while end >= 0:
            row = owners[end] = parents[end]
            mates[row], end = end, mates[row]


@jit
def _shorten(
    indptr: Array,
    indices: Array,
    costs: Array,
    prices: Array,
    owners: Array,
    paid: Array,
    distances: Array,
    infinite: float,
    heap: Array,
) -> None:
    """Dijkstra's algorithm from all columns at once, each starting at its place in `distances`."""
    size = 0
    for col in range(len(distances)):
        if distances[col] < infinite:
            heap_push(heap, size, distances[col], col)
            size += 1
    while size:
        distance, own = heap[0, 0], int(heap[0, 1])
        size -= 1
        heap_pop(heap, size)
        row = owners[own]
        if row < 0 or distance > distances[own]:
            continue
        for entry in range(indptr[row], indptr[row + 1]):
            col = indices[entry]
            through = distance + max(costs[entry] + prices[col] - paid[row], 0)
            if through < distances[col]:
                distances[col] = through
                heap_push(heap, size, through, col)
                size += 1
