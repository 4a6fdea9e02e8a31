"""Nested dissection on the CPU, by METIS."""

import numpy as np

from gpuflow.kernels.graph.cpu import group_by_row
from gpuflow.kernels.partition import metis
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


def dissection_order(indptr: Array, indices: Array, seed: int) -> Array:
    """An elimination order for a simple symmetric graph that has edges, and int32 offsets."""
    return metis.nested_dissection(indptr, indices, seed)


def elimination_tree(vertices: int, rows: Array, cols: Array) -> Array:
    """The parent of each vertex, given the entries below the diagonal. An extra last vertex is the root of all."""
    return _liu(*group_by_row(rows, vertices, cols))


@jit
def _liu(indptr: Array, indices: Array) -> Array:
    root = len(indptr) - 1
    parents, ancestors = np.full(root + 1, root, np.int32), np.full(root, root, np.int32)
    for row in range(root):
        for col in indices[indptr[row] : indptr[row + 1]]:
            while col < row:
                above, ancestors[col] = ancestors[col], row
                if above == root:
                    parents[col] = row
                col = above
    return parents
