"""Verifying matchings, vertex covers and block forms.

No matching is larger than any vertex cover, so a matching and a cover of equal size are both optimal (Konig's theorem).
`match` and `vertex_cover` only supply that certificate, which is itself checked here.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gpuflow.data.block_form import BlockForm
from gpuflow.data.checks import first_true
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.matching import Matching
from gpuflow.data.permutation import Permutation
from gpuflow.data.vertex_cover import VertexCover
from gpuflow.errors import InputError, VerificationError
from gpuflow.kernels.runtime.arrays import Array, backend, namespace, to_host
from gpuflow.stages.match import check_pairs, konig_cover, match
from gpuflow.stages.proofs.ids import check_row_and_col_ids
from gpuflow.stages.verify import verify


@contextmanager
def _as_verification_errors() -> Iterator[None]:
    """Turn the `InputError` of a constructor or a stage into a `VerificationError`: here it means a wrong result."""
    try:
        yield
    except InputError as error:
        raise VerificationError(str(error)) from None


@verify.register(Matching)
def prove_matching(graph: GraphLike, matching: Matching) -> None:
    graph = as_graph(graph)
    _check_matching(graph, matching)
    with _as_verification_errors():
        cover = konig_cover(graph, matching)
    _check_cover(graph, cover, matching.size)


@verify.register(VertexCover)
def prove_cover(graph: GraphLike, cover: VertexCover) -> None:
    prove_cover_by(graph, match(graph), cover)


@verify.register(VertexCover)
def prove_cover_by(graph: GraphLike, matching: Matching, cover: VertexCover) -> None:
    graph = as_graph(graph)
    _check_matching(graph, matching)
    _check_cover(graph, cover, matching.size)


def _check_matching(graph: Graph, matching: Matching) -> None:
    if matching.shape == graph.shape:
        check_row_and_col_ids(graph, matching)
    with _as_verification_errors():
        pairs = Matching(matching.row_to_col, matching.col_to_row).size
        check_pairs(graph, matching)
    if pairs != matching.size:
        raise VerificationError(f"the size is {matching.size:,}, but there are {pairs:,} pairs")


def _check_cover(graph: Graph, cover: VertexCover, pairs: int) -> None:
    if cover.shape != graph.shape:
        raise VerificationError(f"a cover of shape {cover.shape} does not fit a graph of shape {graph.shape}")
    check_row_and_col_ids(graph, cover)
    with _as_verification_errors():
        VertexCover(cover.rows, cover.cols, cover.shape)
    open_rows, open_cols = (namespace(graph.indptr).ones(length, np.bool_) for length in graph.shape)
    open_rows[cover.rows] = open_cols[cover.cols] = False
    rows = graph._entry_rows()
    if (missed := open_rows[rows] & open_cols[graph.indices]).any():
        entry = first_true(missed)
        raise VerificationError(f"the cover misses the entry ({int(rows[entry])}, {int(graph.indices[entry])})")
    if cover.size != pairs:
        raise VerificationError(f"the cover has {cover.size:,} members, but the matching has {pairs:,} pairs")


@verify.register(BlockForm)
def prove_block_form(graph: GraphLike, form: BlockForm) -> None:
    graph = as_graph(graph)
    if form.shape != graph.shape:
        raise VerificationError(f"a block form of shape {form.shape} does not fit a graph of shape {graph.shape}")
    check_row_and_col_ids(graph, form)
    with _as_verification_errors():
        row_order, col_order = Permutation(form.row_permutation.order), Permutation(form.col_permutation.order)
        BlockForm(row_order, col_order, form.row_offsets, form.col_offsets)
    rows, cols = row_order.inverse[graph._entry_rows()], col_order.inverse[graph.indices]
    blocks_of = backend("graph", rows).entry_rows
    row_blocks, col_blocks = blocks_of(form.row_offsets, form.shape[0]), blocks_of(form.col_offsets, form.shape[1])
    if (below := row_blocks[rows] > col_blocks[cols]).any():
        entry = first_true(below)
        row, col = int(row_order.order[rows[entry]]), int(graph.indices[entry])
        raise VerificationError(f"the entry ({row}, {col}) lies below the diagonal blocks")

    spare_cols = form.shape[1] - form.rank
    holes = namespace(rows).ones(form.rank, np.bool_)
    holes[rows[cols - rows == spare_cols]] = False
    if holes.any():
        raise VerificationError(f"row {int(row_order.order[first_true(holes)])} has no entry on its block's diagonal")
    _check_irreducible(form, to_host(rows), to_host(cols), to_host(col_blocks))


def _check_irreducible(form: BlockForm, rows: Array, cols: Array, col_blocks: Array) -> None:
    """Each block must be strongly connected, once every row is merged with its diagonal column.

    The unmatched columns become one vertex with edges to all of the wide block, and the unmatched rows one with edges
    from all of the tall block. Those two blocks then pass only if no square block could be split off.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    spare_cols, spare_rows_vertex = form.shape[1] - form.rank, form.shape[1]
    spare_cols_vertex = max(spare_cols - 1, 0)
    wide, tall = (np.arange(part[1].start, part[1].stop) for part in (form.underdetermined, form.overdetermined))
    sources = [np.minimum(rows, form.rank) + spare_cols, np.full_like(wide, spare_cols_vertex), tall]
    targets = [np.maximum(cols, spare_cols_vertex), wide, np.full_like(tall, spare_rows_vertex)]
    ends = np.concatenate(sources), np.concatenate(targets)
    edges = coo_array((np.ones(len(ends[0]), np.bool_), ends), shape=(spare_rows_vertex + 1,) * 2)
    components = connected_components(edges.tocsr(), connection="strong")[1][spare_cols_vertex:]
    blocks = np.append(col_blocks, form.count - 1 if len(tall) else form.count)[spare_cols_vertex:]
    if (splits := (np.diff(components) != 0) & (np.diff(blocks) == 0)).any():
        raise VerificationError(f"block {blocks[first_true(splits)]} can be split further")
