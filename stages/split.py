"""Cutting a graph into one graph for each group of its vertices."""

import itertools

from gpuflow.data.checks import check_integer
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike
from gpuflow.data.grouping import Grouping
from gpuflow.data.ids import MAX_VERTICES, take_ids
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError, VerificationError
from gpuflow.kernels.graph.subgraphs import subgraphs
from gpuflow.kernels.runtime.arrays import offset_dtype
from gpuflow.stages.proofs.ids import check_ids
from gpuflow.stages.square import square_graph


@stage
def split(graph: GraphLike, grouping: Grouping, *, halo: int = 0) -> list[Graph]:
    """A graph for each part or component, with the entries among its vertices, and their weights and original ids.

    `halo` adds the vertices within that many edges of the part, in either direction. The part's own vertices come
    first, and then each layer of the halo, all in their original order. The graphs share their blocks of memory.

    Complexity: linear in the size of the result, with a sort of it for each layer of the halo.

    >>> import gpuflow as gf
    >>> path = gf.Graph.from_edges([0, 1, 2], [1, 2, 3])
    >>> sorted(part.row_ids.tolist() for part in gf.split(path, gf.partition(path, parts=2), halo=1))
    [[0, 1, 2], [2, 3, 1]]
    """
    graph, halo = square_graph(graph, "split"), check_integer("halo", halo, 0, MAX_VERTICES)
    if isinstance(grouping, Coloring) and grouping.kind != "vertices":
        raise InputError("split needs groups of vertices, but the coloring is of columns")
    if len(grouping.labels) != graph.shape[0]:
        raise InputError(
            f"there are labels for {len(grouping.labels):,} vertices, but the graph has {graph.shape[0]:,}"
        )
    try:
        check_ids(grouping.ids, graph.row_ids, graph.shape[0], "vertices")
    except VerificationError as error:
        raise InputError(str(error)) from None
    grouping, directions = grouping.to(graph.device), [(graph.indptr, graph.indices)]
    if halo and not graph._structure().self_transpose:
        directions.append(graph._columns())
    found = subgraphs(directions, grouping.labels, grouping.offsets, grouping.permutation.order, halo)

    row_ids = take_ids(graph.row_ids, found.vertices)
    col_ids = row_ids if graph.col_ids is graph.row_ids else take_ids(graph.col_ids, found.vertices)
    weights = None if graph.weights is None else graph.weights.take(found.entries)
    vertex_weights = None if graph.vertex_weights is None else graph.vertex_weights.take(found.vertices, axis=0)
    graphs = []
    bounds = zip(itertools.pairwise(found.vertex_offsets), itertools.pairwise(found.entry_offsets), strict=True)
    for (first, end), (first_entry, end_entry) in bounds:
        own_ids = row_ids[first:end]
        graphs.append(
            Graph._assemble(
                shape=(end - first, end - first),
                indptr=(found.indptr[first : end + 1] - first_entry).astype(
                    offset_dtype(end_entry - first_entry), copy=False
                ),
                indices=found.indices[first_entry:end_entry],
                weights=None if weights is None else weights[first_entry:end_entry],
                vertex_weights=None if vertex_weights is None else vertex_weights[first:end],
                row_ids=own_ids,
                col_ids=own_ids if col_ids is row_ids else col_ids[first:end],
            )
        )
    return graphs
