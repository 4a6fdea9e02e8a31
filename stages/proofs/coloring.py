"""Verifying colorings. This shares no code with the coloring kernels."""

from collections.abc import Iterator

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.errors import VerificationError
from gpuflow.kernels.runtime.arrays import Array, backend, namespace
from gpuflow.stages.proofs.ids import check_ids
from gpuflow.stages.verify import verify

# Bounds the temporary arrays, which take several times the memory of the entries that they check.
_CHUNK_ENTRIES = 1 << 26


@verify.register(Coloring)
def prove_coloring(graph: GraphLike, coloring: Coloring) -> None:
    (check_columns if coloring.kind == "columns" else check_vertices)(as_graph(graph), coloring)
    used = namespace(coloring.colors).zeros(min(coloring.count, len(coloring.colors) + 1), np.bool_)
    used[coloring.colors[coloring.colors < len(used)]] = True
    if not used.all():
        raise VerificationError(f"the count is {coloring.count}, but color {first_true(~used)} is not used")


def check_vertices(graph: Graph, coloring: Coloring) -> None:
    """Raise unless neighbors differ."""
    colors = _checked_colors(coloring, graph, fits=graph.shape == (len(coloring.colors),) * 2)
    for rows, cols in _entry_chunks(graph):
        conflicts = (colors[rows] == colors[cols]) & (rows != cols)
        if conflicts.any():
            row, col = (int(ends[first_true(conflicts)]) for ends in (rows, cols))
            raise VerificationError(f"vertices {row} and {col} are neighbors, but both have color {int(colors[row])}")


def check_columns(graph: Graph, coloring: Coloring) -> None:
    """Raise unless columns that share a row differ."""
    colors = _checked_colors(coloring, graph, fits=graph.shape[1] == len(coloring.colors))
    for rows, cols in _entry_chunks(graph):
        keys = rows.astype(np.int64) * coloring.count + colors[cols]
        order = namespace(keys).argsort(keys)
        keys, cols = keys[order], cols[order]
        conflicts = (keys[1:] == keys[:-1]) & (cols[1:] != cols[:-1])
        if conflicts.any():
            place = first_true(conflicts)
            row, color = divmod(int(keys[place]), coloring.count)
            first, second = sorted(cols[place : place + 2].tolist())
            raise VerificationError(f"columns {first} and {second} share row {row}, but both have color {color}")


def _checked_colors(coloring: Coloring, graph: Graph, *, fits: bool) -> Array:
    colors = coloring.colors
    if not fits:
        raise VerificationError(f"colors for {len(colors):,} {coloring.kind} do not fit a graph of shape {graph.shape}")
    ids = graph.row_ids if coloring.kind == "vertices" else graph.col_ids
    check_ids(coloring.ids, ids, len(colors), coloring.kind)
    outside = (colors < 0) | (colors >= coloring.count)
    if outside.any():
        place = first_true(outside)
        raise VerificationError(f"colors[{place}] is {int(colors[place])}, but the count is {coloring.count}")
    return colors


def _entry_chunks(graph: Graph) -> Iterator[tuple[Array, Array]]:
    """The row and the column of each entry, in chunks of whole rows."""
    xp = namespace(graph.indptr)
    marks = xp.arange(0, graph.nnz, _CHUNK_ENTRIES, dtype=graph.indptr.dtype)
    firsts = sorted({*(xp.searchsorted(graph.indptr, marks, side="right") - 1).tolist()})
    for first, last in zip(firsts, [*firsts[1:], graph.shape[0]], strict=False):
        indptr = graph.indptr[first : last + 1]
        cols = graph.indices[int(indptr[0]) : int(indptr[-1])]
        yield backend("graph", indptr).entry_rows(indptr - indptr[0], len(cols)) + first, cols
