"""From a bipartite graph on one set of vertices to its matrix of rows against columns."""

from gpuflow.data.checks import check_integer, first_true
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import offset_dtype
from gpuflow.stages.simplify import simplify


@stage
def biadjacency(graph: GraphLike, *, rows: int) -> Graph:
    """The matrix of a bipartite graph whose first `rows` vertices are one side: the layout of ECL-MM's files.

    Vertex `rows + c` becomes column `c`. An edge may be stored in either direction or in both, and duplicates are
    merged as by `simplify`.
    """
    graph = as_graph(graph)
    vertices = graph.shape[0]
    if graph.shape[1] != vertices:
        raise InputError(f"biadjacency needs a square graph, but the shape is {graph.shape}")
    rows = check_integer("rows", rows, 0, vertices)
    _check_sides(graph, rows)
    graph = simplify(graph, symmetric=True)
    entries = graph.nnz // 2
    offsets = offset_dtype(entries)
    return graph._with(
        shape=(rows, vertices - rows),
        indptr=graph.indptr[: rows + 1].astype(offsets),
        indices=graph.indices[:entries] - rows,
        weights=None if graph.weights is None else graph.weights[:entries].copy(),
        vertex_weights=None if graph.vertex_weights is None else graph.vertex_weights[:rows],
        row_ids=None if graph.row_ids is None else graph.row_ids[:rows],
        col_ids=None if graph.col_ids is None else graph.col_ids[rows:],
        _known_columns=((graph.indptr[rows:] - entries).astype(offsets), graph.indices[entries:].copy()),
    )


def _check_sides(graph: Graph, rows: int) -> None:
    sources = graph._entry_rows()
    if (inside := (sources < rows) == (graph.indices < rows)).any():
        entry = first_true(inside)
        source, target = int(sources[entry]), int(graph.indices[entry])
        side = "rows" if source < rows else "columns"
        raise InputError(f"with rows={rows}, the edge from vertex {source} to {target} joins two {side}")
