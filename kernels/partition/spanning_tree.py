"""Depth-first spanning trees, on the host. They are long and thin, so they can be cut into pieces of any size."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


@jit
def depth_first_forest(indptr: Array, indices: Array) -> tuple[Array, Array]:
    """The vertices in preorder, and the parent of each. A root is its own parent."""
    size, found = len(indptr) - 1, 0
    order, parents, cursors = np.empty(size, np.int32), np.full(size, -1, np.int32), indptr[:-1].copy()
    for root in range(size):
        if parents[root] >= 0:
            continue
        vertex = order[found] = parents[root] = root
        found += 1
        while vertex != root or cursors[root] < indptr[root + 1]:
            if cursors[vertex] == indptr[vertex + 1]:
                vertex = parents[vertex]
                continue
            neighbor = indices[cursors[vertex]]
            cursors[vertex] += 1
            if parents[neighbor] < 0:
                order[found], parents[neighbor], vertex = neighbor, vertex, neighbor
                found += 1
    return order, parents


def fewest_pieces(indptr: Array, indices: Array, weights: Array, limit: int) -> Array:
    """Labels for the fewest connected pieces of a spanning forest that weigh at most `limit` each."""
    return _cut_forest(indptr, indices, *depth_first_forest(indptr, indices), weights.copy(), limit)


@jit
def _cut_forest(indptr: Array, indices: Array, order: Array, parents: Array, branches: Array, limit: int) -> Array:
    """From the leaves up, each vertex keeps its lightest branches while they fit. The others become pieces."""
    for vertex in order[::-1]:
        row = indices[indptr[vertex] : indptr[vertex + 1]]
        for place in np.argsort(branches[row]):
            child = row[place]
            if parents[child] != vertex:
                continue
            if branches[vertex] + branches[child] <= limit:
                branches[vertex] += branches[child]
            else:
                parents[child] = child
    labels, count = np.empty_like(order), 0
    for vertex in order:
        labels[vertex] = count if parents[vertex] == vertex else labels[parents[vertex]]
        count += parents[vertex] == vertex
    return labels
