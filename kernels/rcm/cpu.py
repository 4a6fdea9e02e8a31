"""The steps of reverse Cuthill-McKee on the CPU. Graphs are simple and symmetric."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


@jit
def visit_order(indptr: Array, indices: Array, sources: Array) -> Array:
    """The order in which a breadth-first search with one queue finds the vertices. Every component has a source."""
    order, seen = np.empty(len(indptr) - 1, np.int32), np.zeros(len(indptr) - 1, np.bool_)
    tail = 0
    for source in sources:
        order[tail], seen[source] = source, True
        tail += 1
    for head in range(len(order)):
        for neighbor in indices[indptr[order[head]] : indptr[order[head] + 1]]:
            if not seen[neighbor]:
                order[tail], seen[neighbor] = neighbor, True
                tail += 1
    return order


@jit
def row_widths(indptr: Array, indices: Array, places: Array) -> Array:
    """How far each row reaches to the left of the diagonal, once each vertex has moved to its place."""
    widths = np.zeros(len(places), np.int32)
    for row in range(len(places)):
        for col in indices[indptr[row] : indptr[row + 1]]:
            widths[row] = max(widths[row], places[row] - places[col])
    return widths
