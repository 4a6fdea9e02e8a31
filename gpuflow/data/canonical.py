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
    add_transpose = symmetric and (drop_zeros or not (known.self_transpose or known.mirrored))
    # Without weights there is nothing to sum, so the sort after adding the transpose can remove duplicates too.
    merge = not known.canonical and not (add_transpose and graph.weights is None)
    if merge:
        graph = _with_sorted_rows(graph)
        merge = not graph._structure().canonical
    if not (merge or add_transpose or drop_loops or drop_zeros):
        return graph

    entries = _Entries(graph._entry_rows(), graph.indices, graph.weights)
    if drop_loops:
        entries = entries.take(entries.rows != entries.cols)
    if merge:
        entries = entries.merged()
    if drop_zeros:
        entries = entries.take(entries.weights != 0)
    if add_transpose:
        entries = entries.with_transpose().sorted(graph.shape)
        # The sort is stable, so this keeps a stored entry rather than the mirror image of another.
        entries = entries.take(namespace(entries.rows).flatnonzero(run_starts(entries.rows, entries.cols)))

    indptr = backend("graph", graph.indptr).offsets_of_sorted(entries.rows, graph.shape[0])
    cached: dict[str, Any] = {}
    if symmetric and (drop_loops or known.loop_free):
        cached["_known_structure"] = type(known)(True, True, True)
    return graph._with(indptr=indptr, indices=entries.cols, weights=entries.weights, **cached)


def _with_sorted_rows(graph: CsrT) -> CsrT:
    """The same entries, in a stable order by column within each row."""
    known, kernels, weights = graph._structure(), backend("graph", graph.indptr), graph.weights
    if known.short_rows:
        indices, order = kernels.sort_short_rows(graph.indptr, graph.indices, weights is not None)
        return graph._with(indices=indices, weights=None if weights is None else weights[order])
    if known.mirrored and weights is None:  # It equals its transpose, whose rows ascend.
        return graph._with(indices=kernels.group_by_row(graph.indices, graph.shape[1], graph._entry_rows())[1])
    _, indices, weights = sort_rows(graph.shape, graph._entry_rows(), graph.indices, weights)
    return graph._with(indices=indices, weights=weights)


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
