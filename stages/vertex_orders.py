"""Orders of a graph's vertices for band and sparse direct solvers."""

import numpy as np

from gpuflow.data.checks import check_integer
from gpuflow.data.graph import GraphLike
from gpuflow.data.vertex_order import BandOrder, FillOrder
from gpuflow.engine.trace.stage import stage
from gpuflow.kernels.dissection.fill import count_fill
from gpuflow.kernels.partition.level import narrow_offsets
from gpuflow.kernels.rcm.search import reverse_cuthill_mckee
from gpuflow.kernels.runtime.arrays import backend, namespace
from gpuflow.stages.square import square_graph


@stage
def rcm_order(graph: GraphLike) -> BandOrder:
    """Order the vertices by reverse Cuthill-McKee, which gathers a matrix's entries near its diagonal.

    Edge direction, loops and duplicates are ignored. The order is the same on both back ends. Its band may be wider
    than that of a matrix that was well ordered already.

    Complexity: a sort of the entries, and a few breadth-first searches.

    >>> import gpuflow as gf
    >>> order = gf.rcm_order(gf.Graph.from_edges([0, 3, 1], [3, 1, 2]))
    >>> order.order.tolist(), order.bandwidth
    ([2, 1, 3, 0], 1)
    """
    graph = square_graph(graph, "rcm_order")
    order, bandwidth = reverse_cuthill_mckee(*graph._undirected())
    return BandOrder._assemble(order=order, bandwidth=bandwidth, ids=graph.row_ids)


@stage
def dissection_order(graph: GraphLike, *, seed: int = 0) -> FillOrder:
    """Order the vertices by nested dissection, which keeps a matrix's Cholesky factor sparse.

    Edge direction, loops, duplicates and weights are ignored. On the CPU the order is that of METIS. It repeats from
    run to run on one back end, and `seed` varies it.

    Complexity: O(entries * log(vertices)) for graphs with small separators.

    >>> import gpuflow as gf
    >>> star = gf.Graph.from_edges([0, 0, 0], [1, 2, 3])
    >>> gf.dissection_order(star).fill
    7
    """
    graph, seed = square_graph(graph, "dissection_order"), check_integer("seed", seed, 0, 2**64 - 1)
    indptr, indices = graph._undirected()
    indptr = narrow_offsets(indptr, len(indices))
    if len(indices):
        order = backend("dissection", indptr).dissection_order(indptr, indices, seed)
    else:
        order = namespace(indptr).arange(graph.shape[0], dtype=np.int32)
    return FillOrder._assemble(order=order, fill=count_fill(indptr, indices, order), ids=graph.row_ids)
