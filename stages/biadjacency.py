"""Converting a bipartite graph's square adjacency matrix to its biadjacency matrix."""

from gpuflow.data.checks import check_integer, first_true
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import offset_dtype
from gpuflow.stages.simplify import simplify


@stage
def biadjacency(graph: GraphLike, *, rows: int) -> Graph:
    """The biadjacency matrix of a bipartite graph whose first `rows` vertices are one side, as in ECL-MM's files.

    Vertex `rows + c` becomes column `c`. An edge may be stored in either direction or in both, and duplicates are
    merged as by `simplify`.

    Complexity: linear in the vertices and entries.

    >>> import gpuflow as gf
    >>> graph = gf.Graph.from_edges([0, 0, 4], [2, 3, 1])
    >>> matrix = gf.biadjacency(graph, rows=2)
    >>> matrix.shape, matrix.indptr.tolist(), matrix.indices.tolist()
    ((2, 3), [0, 2, 3], [0, 1, 2])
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
