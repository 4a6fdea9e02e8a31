"""Connected components."""

from gpuflow.data.components import Components
from gpuflow.data.graph import GraphLike
from gpuflow.engine.trace.stage import stage
from gpuflow.kernels.graph.roots import number_roots
from gpuflow.kernels.runtime.arrays import backend
from gpuflow.stages.square import square_graph


@stage
def components(graph: GraphLike, *, strong: bool = False) -> Components:
    """Group the vertices that paths connect. With `strong`, paths follow the edges' direction and must go both ways.

    Any stored entry is an edge, also a zero. Components are numbered in the order of their least vertices, so the
    labels are the same on both back ends.

    Complexity: close to linear in the entries. Strong components on a GPU take tens of passes over them, and up to
    thousands if the graph is both deep and nearly acyclic.

    >>> import gpuflow as gf
    >>> graph = gf.Graph.from_edges([0, 1, 1, 3], [1, 0, 2, 4])
    >>> gf.components(graph).labels.tolist(), gf.components(graph, strong=True).labels.tolist()
    ([0, 0, 0, 1, 1], [0, 0, 1, 2, 3])
    """
    graph = square_graph(graph, "components")
    if strong:
        roots = backend("graph.strong", graph.indptr).strong_roots(graph.indptr, graph.indices)
    else:
        roots = backend("graph", graph.indptr).connected_components(graph.shape[0], graph._entry_rows(), graph.indices)
    labels, count = number_roots(roots)
    return Components._assemble(labels=labels, count=count, ids=graph.row_ids, strong=bool(strong))
