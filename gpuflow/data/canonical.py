"""Sorting, merging and transposing a graph's entries. The stages `simplify` and `transpose` state the contracts."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from gpuflow.data.csr import CsrT
from gpuflow.errors import InputError
from gpuflow.kernels.graph.sort_rows import sort_rows
from gpuflow.kernels.primitives.runs import reduce_by_key, run_starts
from gpuflow.kernels.runtime.arrays import Array, backend, namespace


def transposed(graph: CsrT) -> CsrT:
    rows, cols = graph.shape
    if graph.weights is None:
        indptr, indices = graph._columns()
        weights = None
    else:
        grouped = backend("graph", graph.indptr).group_by_row(graph.indices, cols, graph._entry_rows(), graph.weights)
        indptr, indices, weights = grouped
    return graph._with(
        shape=(cols, rows),
        indptr=indptr,
        indices=indices,
        weights=weights,
        vertex_weights=graph.vertex_weights if rows == cols else None,
        row_ids=graph.col_ids,
        col_ids=graph.row_ids,
    )


def simplified(graph: CsrT, *, symmetric: bool = False, drop_loops: bool = False, drop_zeros: bool = False) -> CsrT:
    if symmetric and graph.shape[0] != graph.shape[1]:
        raise InputError(f"only a square graph can be made symmetric, but the shape is {graph.shape}")
    known = graph._structure()
    drop_loops = drop_loops and not known.loop_free
    drop_zeros = drop_zeros and graph.weights is not None
    if (known.self_transpose if symmetric else known.canonical) and not drop_loops and not drop_zeros:
        return graph

    entries = _Entries(graph._entry_rows(), graph.indices, graph.weights)
    if drop_loops:
        entries = entries.take(entries.rows != entries.cols)
    # Without weights there is nothing to sum, so the sort after adding the transpose can remove duplicates too.
    if not known.canonical and not (symmetric and graph.weights is None):
        entries = entries.sorted(graph.shape).merged()
    if drop_zeros:
        entries = entries.take(entries.weights != 0)
    if symmetric and (drop_zeros or not known.self_transpose):
        entries = entries.with_transpose().sorted(graph.shape)
        # The sort is stable, so this keeps a stored entry rather than the mirror image of another.
        entries = entries.take(namespace(entries.rows).flatnonzero(run_starts(entries.rows, entries.cols)))

    indptr = backend("graph", graph.indptr).offsets_of_sorted(entries.rows, graph.shape[0])
    cached: dict[str, Any] = {}
    # Otherwise dropping zeros may have removed the last loop.
    if symmetric and (drop_loops or known.loop_free or not drop_zeros):
        cached["_known_structure"] = type(known)(True, drop_loops or known.loop_free, True)
    return graph._with(indptr=indptr, indices=entries.cols, weights=entries.weights, **cached)


class _Entries(NamedTuple):
    rows: Array
    cols: Array
    weights: Array

    def take(self, which: Array) -> Self:
        return type(self)(*(None if part is None else part[which] for part in self))

    def sorted(self, shape: tuple[int, int]) -> _Entries:
        """In a stable order by row and then column."""
        indptr, cols, weights = sort_rows(shape, *self)
        return _Entries(backend("graph", cols).entry_rows(indptr, len(cols)), cols, weights)

    def merged(self) -> _Entries:
        try:
            return _Entries(*reduce_by_key(self[:2], self.weights))
        except OverflowError:
            raise InputError(
                "the weights of duplicate entries add up to more than 64 bits hold; use float weights"
            ) from None

    def with_transpose(self) -> _Entries:
        join = namespace(self.rows).concatenate
        weights = None if self.weights is None else join([self.weights, self.weights])
        return _Entries(join([self.rows, self.cols]), join([self.cols, self.rows]), weights)
