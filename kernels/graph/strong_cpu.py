"""Tarjan's strongly connected components, on the CPU and without recursion."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


def strong_roots(indptr: Array, indices: Array) -> Array:
    """For each vertex, the least one of its strong component."""
    vertices = len(indptr) - 1
    labels, count = ordered_components(indptr, indices, np.ones(vertices, np.bool_))
    least = np.full(count, vertices, np.int32)
    np.minimum.at(least, labels, np.arange(vertices, dtype=np.int32))
    return least.take(labels)


@jit
def ordered_components(indptr: Array, indices: Array, keep: Array) -> tuple[Array, int]:
    """The component of each vertex in the subgraph that the mask `keep` induces, and the number of components.

    Components are numbered in topological order: no edge leads to a lower one. The other vertices' labels mean nothing,
    and their rows are never read.
    """
    vertices = len(keep)
    labels = np.empty(vertices, np.int32)
    for vertex in range(vertices):
        labels[vertex] = -1 if keep[vertex] else 0  # The search skips whatever has a label.
    preorder = np.full(vertices, -1, np.int32)
    low_link = np.empty(vertices, np.int32)
    cursor = indptr[:-1].copy()
    path, stack = np.empty(vertices, np.int32), np.empty(vertices, np.int32)
    visits = depth = stacked = count = 0
    for start in range(vertices - 1, -1, -1):  # From the end, so that a triangular matrix keeps its order.
        if labels[start] < 0:
            path[0], depth = start, 1
        while depth:
            vertex = path[depth - 1]
            if preorder[vertex] < 0:
                preorder[vertex] = low_link[vertex] = visits
                stack[stacked] = vertex
                visits += 1
                stacked += 1
            while cursor[vertex] < indptr[vertex + 1]:
                neighbor = indices[cursor[vertex]]
                if labels[neighbor] < 0:
                    if preorder[neighbor] < 0:
                        path[depth] = neighbor  # This entry is read again on the way back.
                        depth += 1
                        break
                    low_link[vertex] = min(low_link[vertex], low_link[neighbor])
                cursor[vertex] += 1
            else:
                depth -= 1
                if low_link[vertex] == preorder[vertex]:
                    while labels[vertex] < 0:
                        stacked -= 1
                        labels[stack[stacked]] = count
                    count += 1
    # Tarjan's algorithm finds the components in reverse topological order.
    for vertex in range(vertices):
        labels[vertex] = count - 1 - labels[vertex]
    return labels, count
