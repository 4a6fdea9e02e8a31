"""Shortest augmenting paths, on the host: they make a partial assignment complete and optimal, from any prices.

The matrix is square and has a perfect matching. Costs and prices are both int64, or both float64. A row's `paid` is
the cost plus the price of its column, and of its cheapest one while it has none. No entry's cost plus price is below
its row's `paid`, so the differences are lengths that Dijkstra's algorithm can take.
"""

import numpy as np

from gpuflow.kernels.primitives.heap import heap_pop, heap_push
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_unsigned, jit


def complete_assignment(
    indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, slack: float
) -> tuple[Array, Array]:
    """Change the `prices` and `owners` of the columns in place. Returns each row's column and `paid`.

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

    distances = np.full(len(owners), _infinite(costs), costs.dtype)
    scratch = np.empty(len(owners), np.int32), np.empty(len(owners), np.int32), _heap(indices, costs)
    _augment(indptr, indices, costs, prices, owners, mates, paid, np.flatnonzero(mates < 0), distances, *scratch)
    return mates, paid


def lower_prices(indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, paid: Array) -> None:
    """Change the duals of an optimal assignment in place, to those with the least prices that are at least 0."""
    prices_before, drops = prices.copy(), prices.copy()
    _find_drops(indptr, indices, costs, prices_before, owners, paid, drops, _heap(indices, costs))
    prices -= drops
    paid[owners] -= drops


def _infinite(costs: Array) -> float:
    return np.inf if costs.dtype.kind == "f" else np.iinfo(costs.dtype).max


def _heap(indices: Array, costs: Array) -> Array:
    """A search reads each row once, and every column has an entry. Only the pages that it touches take memory."""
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
    distances: Array,
    parents: Array,
    reached: Array,
    heap: Array,
) -> None:
    """From each of `roots`, search to the nearest free column, raise the prices of nearer ones, and flip the path."""
    infinite = distances[0]
    for root in roots:
        row, distance, shortest, end, size, count = root, 0, infinite, -1, 0, 0
        while row >= 0:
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
def _find_drops(
    indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, paid: Array, drops: Array, heap: Array
) -> None:
    """How far each price can fall: to 0, or until a row would prefer that column to its own."""
    for size in range(len(drops)):
        heap_push(heap, size, drops[size], size)
    size = len(drops)
    while size:
        drop, own = heap[0, 0], int(heap[0, 1])
        size -= 1
        heap_pop(heap, size)
        row = owners[own]
        for entry in range(indptr[row], indptr[row + 1] if drop == drops[own] else 0):
            col = indices[entry]
            through = drop + max(costs[entry] + prices[col] - paid[row], 0)
            if through < drops[col]:
                drops[col] = through
                heap_push(heap, size, through, col)
                size += 1
