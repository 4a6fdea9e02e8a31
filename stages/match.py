"""Maximum bipartite matching, and what follows from one."""

import numpy as np

from gpuflow.data.block_form import BlockForm
from gpuflow.data.checks import first_true
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.matching import Matching
from gpuflow.data.packed import PackedGraph
from gpuflow.data.permutation import Permutation
from gpuflow.data.vertex_cover import VertexCover
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, backend, namespace

# Half would include a shuffled triangular matrix, whose diagonal is an accident that only misleads the search.
_NEARLY_FULL = 2 / 3


@stage
def match(graph: GraphLike) -> Matching:
    """Pair as many rows as possible with columns in which they have an entry.

    Any stored entry counts, also a zero. The size is always the same, but on a GPU the pairs vary from run to run.
    A full diagonal is kept. One that is at least two thirds full is completed, which moves few of its rows.

    Complexity: O(vertices * entries) at worst, and close to linear in practice.

    >>> import gpuflow as gf
    >>> gf.match(gf.Graph.from_edges([0, 0, 1], [0, 1, 0])).row_to_col.tolist()
    [1, 0]
    """
    graph = as_graph(graph)
    found = _good_diagonal(graph)
    if found is None or found[2] < min(graph.shape):
        kernels = backend("match", graph.indptr)
        found = kernels.maximum_matching((graph.indptr, graph.indices), graph._columns(), found and found[:2])
    row_to_col, col_to_row, size = found
    return Matching._assemble(
        row_to_col=row_to_col, col_to_row=col_to_row, size=size, row_ids=graph.row_ids, col_ids=graph.col_ids
    )


def _good_diagonal(graph: Graph) -> tuple[Array, Array, int] | None:
    """The mates and the size of the diagonal, if it is nearly full. Each graph of a pack has a diagonal of its own."""
    structure, parts, shifts = graph._structure(), None, None
    if isinstance(graph, PackedGraph):
        parts = graph._row_parts, graph._col_parts
        shifts = None if parts[0] is parts[1] else parts[0].spread(parts[1].starts - parts[0].starts)
    if structure.loop_free and shifts is None:
        return None
    row_to_col, col_to_row, size = backend("match", graph.indptr).find_diagonal(
        (graph.indptr, graph.indices), graph.shape[1], shifts, structure.canonical, parts is None
    )
    if parts is None or size == min(graph.shape):
        return (row_to_col, col_to_row, size) if size >= _NEARLY_FULL * min(graph.shape) else None
    sizes = np.array(parts[0].count(row_to_col >= 0))
    is_poor = sizes < _NEARLY_FULL * np.minimum(*(np.diff(side.offsets) for side in parts))
    if is_poor.all():
        return None
    for side, mates in zip(parts, (row_to_col, col_to_row), strict=True):
        side.xp.copyto(mates, -1, where=side.spread(side.xp.asarray(is_poor)))
    return row_to_col, col_to_row, int(sizes[~is_poor].sum())


@stage
def vertex_cover(graph: GraphLike, matching: Matching) -> VertexCover:
    """The fewest rows and columns that hold every entry: one from each pair of a maximum matching (König).

    Of all such covers it is the one with the most rows, so it does not depend on which maximum matching is given.

    Complexity: linear in the entries.

    >>> import gpuflow as gf
    >>> one_column = gf.Graph.from_edges([0, 1, 2], [1, 1, 1])
    >>> cover = gf.vertex_cover(one_column, gf.match(one_column))
    >>> cover.rows.tolist(), cover.cols.tolist()
    ([], [1])
    """
    graph = as_graph(graph)
    matching = matching.to(graph.device)
    check_pairs(graph, matching)
    return konig_cover(graph, matching)


def konig_cover(graph: Graph, matching: Matching) -> VertexCover:
    """The columns on alternating paths from unmatched rows, and the rows on none."""
    rows, cols = alternating_reach((graph.indptr, graph.indices), matching.row_to_col, matching.col_to_row)
    if (free := cols & (matching.col_to_row < 0)).any():
        raise InputError(f"the matching is not maximum: an augmenting path ends in column {first_true(free)}")
    rows, cols = (namespace(mask).flatnonzero(mask).astype(np.int32) for mask in (~rows, cols))
    return VertexCover._assemble(rows=rows, cols=cols, shape=graph.shape, row_ids=graph.row_ids, col_ids=graph.col_ids)


@stage
def dulmage_mendelsohn(graph: GraphLike) -> BlockForm:
    """Order the rows and columns into block upper triangular form.

    The underdetermined part comes first, then square blocks that cannot be split further, then the overdetermined
    part.

    Complexity: that of `match`, and then that of `components(strong=True)`.

    >>> import gpuflow as gf
    >>> lower_triangular = gf.Graph.from_edges([0, 1, 1], [0, 0, 1])
    >>> gf.dulmage_mendelsohn(lower_triangular).row_permutation.order.tolist()
    [1, 0]
    """
    graph = as_graph(graph)
    matching = match(graph)
    xp, row_to_col, col_to_row = namespace(graph.indptr), matching.row_to_col, matching.col_to_row
    tall_rows, _ = alternating_reach((graph.indptr, graph.indices), row_to_col, col_to_row)
    _, wide_rows = alternating_reach(graph._columns(), col_to_row, row_to_col)
    row_blocks, square_count = _square_blocks(graph, col_to_row, ~(tall_rows | wide_rows))
    has_wide, has_tall = matching.size < graph.shape[1], matching.size < graph.shape[0]
    count = has_wide + square_count + has_tall
    row_blocks += int(has_wide)
    row_blocks[wide_rows] = 0
    row_blocks[tall_rows] = count - 1

    # Grouping is stable, so unmatched rows stay last in the tall block.
    group, rows = backend("graph", row_blocks).group_by_row, matching.row_permutation.order
    row_offsets, rows = group(row_blocks[rows], count, rows)
    spare_cols = matching.col_permutation.order[matching.size :]
    col_offsets = xp.minimum(row_offsets, matching.size) + np.int32(len(spare_cols))
    col_offsets[0] = 0
    return BlockForm._assemble(
        row_permutation=Permutation._assemble(order=rows),
        col_permutation=Permutation._assemble(order=xp.concatenate([spare_cols, row_to_col[rows[: matching.size]]])),
        row_offsets=row_offsets,
        col_offsets=col_offsets,
        row_ids=graph.row_ids,
        col_ids=graph.col_ids,
    )


def check_pairs(graph: Graph, matching: Matching) -> None:
    """Refuse a matching of some other graph."""
    if matching.shape != graph.shape:
        raise InputError(f"a matching of shape {matching.shape} does not fit a graph of shape {graph.shape}")
    rows, stray = graph._entry_rows(), matching.row_to_col >= 0
    stray[rows[matching.row_to_col[rows] == graph.indices]] = False
    if stray.any():
        row = first_true(stray)
        raise InputError(f"row {row} is matched with column {int(matching.row_to_col[row])}, but has no entry there")


def alternating_reach(by_row: tuple[Array, Array], row_to_col: Array, col_to_row: Array) -> tuple[Array, Array]:
    """Masks of the rows and of the columns on alternating paths from unmatched rows."""
    rows = row_to_col < 0
    cols = backend("graph", rows).bfs_levels(*by_row, rows, col_to_row) >= 0
    rows[col_to_row[cols & (col_to_row >= 0)]] = True
    return rows, cols


def _square_blocks(graph: Graph, col_to_row: Array, wanted: Array) -> tuple[Array, int]:
    # A row depends on the mates of its columns. Only rows that are not `wanted` have unmatched columns.
    kernels = backend("graph.strong", wanted)
    blocks, count = kernels.ordered_components(graph.indptr, col_to_row.take(graph.indices), wanted)
    return blocks, count
