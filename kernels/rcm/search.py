"""Reverse Cuthill-McKee from several starts, on either back end. All components are searched together."""

import numpy as np

from gpuflow.kernels.graph.roots import number_roots
from gpuflow.kernels.runtime.arrays import Array, backend, namespace


def reverse_cuthill_mckee(indptr: Array, indices: Array) -> tuple[Array, int]:
    """An order for a simple symmetric graph, and its bandwidth.

    The first search starts at a vertex of least degree, and each further one where the one before has ended, which
    approaches the periphery. They go on while the product of bandwidth and profile falls by a tenth.
    """
    xp, graph, kernels = namespace(indptr), backend("graph", indptr), backend("rcm", indptr)
    vertices = xp.arange(len(indptr) - 1, dtype=np.int32)
    if len(indices) == 0:
        return vertices, 0
    rows, degrees = graph.entry_rows(indptr, len(indices)), xp.diff(indptr).astype(np.int32, copy=False)
    labels, count = number_roots(graph.connected_components(len(vertices), rows, indices))
    bound = int(degrees.max()) + 1

    by_degree = graph.group_by_row(degrees, bound, vertices)[1]
    offsets, by_degree = graph.group_by_row(labels.take(by_degree), count, by_degree)
    sources = by_degree.take(offsets[:-1])
    # The graph is its own transpose, so transposing the rows in order of degree sorts each row by degree.
    entries = graph.group_by_row(degrees.take(rows), bound, rows, indices)[1:]
    del rows
    neighbors = graph.group_by_row(entries[1], len(vertices), entries[0])[1]
    del entries

    best, best_cost = (vertices, 0), float("inf")
    while True:
        order = kernels.visit_order(indptr, neighbors, sources)
        if count > 1:
            order = graph.group_by_row(labels.take(order), count, order)[1]
        sources, order = order.take(offsets[1:] - 1), order[::-1].copy()
        places = xp.empty_like(order)
        places[order] = vertices
        widths = kernels.row_widths(indptr, indices, places)
        bandwidth = int(widths.max())
        cost = bandwidth * int(widths.sum(dtype=np.int64))
        if cost < best_cost:
            best = order, bandwidth
        if cost > 0.9 * best_cost:
            return best
        best_cost = cost
