"""Bringing a graph into canonical form, and transposing it."""

from gpuflow.data.canonical import simplified, transposed
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.engine.trace.stage import stage


@stage
def transpose(graph: GraphLike) -> Graph:
    """Reverse every edge. The rows of the result ascend, and duplicates keep their order.

    Vertex weights belong to the rows, so those of a rectangular graph are left out.

    Complexity: one radix sort of the entries.

    >>> import gpuflow as gf
    >>> gf.transpose(gf.Graph.from_edges([0, 0], [1, 2])).indptr.tolist()
    [0, 0, 1, 2]
    """
    return transposed(as_graph(graph))


@stage
def simplify(graph: GraphLike, *, symmetric: bool = False, drop_loops: bool = False, drop_zeros: bool = False) -> Graph:
    """Sort each row and merge duplicate entries, adding up their weights.

    `drop_loops` removes the diagonal, and `drop_zeros` the entries whose merged weight is zero. Then `symmetric` adds
    the reverse of each edge that lacks one, with the same weight. Integer weights widen to 64 bits if a sum needs it.

    Complexity: a radix sort of the entries, or one pass over them if nothing changes.

    >>> import gpuflow as gf
    >>> simple = gf.simplify(gf.Graph.from_edges([0, 0], [1, 1], [2, 3]), symmetric=True)
    >>> simple.indices.tolist(), simple.weights.tolist()
    ([1, 0], [5, 5])
    """
    return simplified(as_graph(graph), symmetric=symmetric, drop_loops=drop_loops, drop_zeros=drop_zeros)
