"""Maximum bipartite matching."""

from gpuflow.data.graph import GraphLike, as_graph
from gpuflow.data.matching import Matching
from gpuflow.engine.stage import stage
from gpuflow.kernels.arrays import backend


@stage
def match(graph: GraphLike) -> Matching:
    """Pair as many rows as possible with columns in which they have an entry.

    Any stored entry counts, also a zero. The size is always the same, but on a GPU the pairs vary from run to run.
    """
    graph = as_graph(graph)
    kernels = backend("match", graph.indptr)
    row_to_col, col_to_row, size = kernels.maximum_matching((graph.indptr, graph.indices), graph._columns())
    return Matching._assemble(
        row_to_col=row_to_col, col_to_row=col_to_row, size=size, row_ids=graph.row_ids, col_ids=graph.col_ids
    )
