"""Bertsekas's auction with epsilon scaling, on the CPU."""

import numpy as np

from gpuflow.kernels.assign.limits import PHASE_PASSES, TAIL_ROWS, price_bits
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_unsigned, inner, jit

_INFINITE = 2**62


def row_minima(indptr: Array, values: Array) -> Array:
    """The least of each row's float64 values. No row is empty."""
    return np.minimum.reduceat(values, indptr[:-1])


def auction(indptr: Array, indices: Array, costs: Array, top_cost: int, epsilons: list[int]) -> tuple[Array, Array]:
    """Nearly optimal int64 prices for the columns of a square matrix without empty rows, and each one's row or -1.

    The int64 costs are from 0 to `top_cost`. An unassigned row takes the column with the least cost plus price, and
    raises that price by its lead over the second best, plus epsilon. There is a phase for each of `epsilons`.
    """
    rows = len(indptr) - 1
    prices, owners, queue = np.zeros(rows, np.int64), np.full(rows, -1, np.int32), np.empty(rows, np.int32)
    for epsilon in epsilons:
        waiting = _release(indptr, indices, costs, prices, owners, epsilon, queue)
        _bid(indptr, indices, costs, prices, owners, epsilon, top_cost, 1 << price_bits(rows), queue[:waiting])
    return prices, owners


@inner
def _best_two(indptr: Array, indices: Array, costs: Array, prices: Array, row: int) -> tuple[int, int, int]:
    """A row's cheapest column, its cost plus price, and that of the second cheapest."""
    choice, best, second = -1, _INFINITE, _INFINITE
    for entry in range(as_unsigned(indptr[row]), as_unsigned(indptr[row + 1])):
        total = costs[entry] + prices[as_unsigned(indices[entry])]
        choice = indices[entry] if total < best else choice
        second = min(second, max(total, best))
        best = min(best, total)
    return choice, best, second


@jit
def _release(
    indptr: Array, indices: Array, costs: Array, prices: Array, owners: Array, epsilon: int, queue: Array
) -> int:
    """Unassign the rows that pay over `epsilon` more than they must. Queues all unassigned rows, and counts them."""
    mates = np.full(len(owners), -1, np.int32)
    for col in range(len(owners)):
        if owners[col] >= 0:
            mates[owners[col]] = col
    waiting = 0
    for row in range(len(owners)):
        best = paid = _INFINITE
        for entry in range(as_unsigned(indptr[row]), as_unsigned(indptr[row + 1])):
            total = costs[entry] + prices[as_unsigned(indices[entry])]
            paid = total if indices[entry] == mates[row] else paid
            best = min(best, total)
        if paid > best + epsilon:
            if mates[row] >= 0:
                owners[mates[row]] = -1
            queue[waiting] = row
            waiting += 1
    return waiting


@jit
def _bid(
    indptr: Array,
    indices: Array,
    costs: Array,
    prices: Array,
    owners: Array,
    epsilon: int,
    top_cost: int,
    price_limit: int,
    queue: Array,
) -> None:
    waiting, budget = len(queue), PHASE_PASSES * len(indices)
    while waiting > TAIL_ROWS and budget > 0:
        displaced = 0
        for row in queue[:waiting]:
            budget -= indptr[row + 1] - indptr[row]
            col, best, second = _best_two(indptr, indices, costs, prices, row)
            price = prices[col] + min(second - best, top_cost) + epsilon
            if price < price_limit:
                queue[displaced] = owners[col]
                displaced += owners[col] >= 0
                prices[col], owners[col] = price, row
        waiting = displaced
