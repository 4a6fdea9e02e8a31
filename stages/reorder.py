"""Applying a permutation to an array, a table or a graph."""

from typing import Any, Literal

import numpy as np

from gpuflow.data.array_interop import ArrayLike, ArrowArray, ArrowTable, borrow, convert_like, on_stream_of, take_rows
from gpuflow.data.checks import as_array, check_choice
from gpuflow.data.device import device_of, to_device
from gpuflow.data.foreign_types import is_dask_frame, is_masked, is_pandas_series, is_polars_series, is_torch
from gpuflow.data.frames import in_memory, is_frame
from gpuflow.data.graph import Graph, GraphLike, SparseMatrix, as_graph
from gpuflow.data.ids import take_ids
from gpuflow.data.permutation import Permutation
from gpuflow.data.value import Value
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError, WiringError
from gpuflow.kernels.graph.sort_rows import sort_rows
from gpuflow.kernels.runtime.arrays import to_host

Axis = Literal["rows", "cols", "both"]


@stage
def reorder(
    value: Any, permutation: Permutation | ArrayLike | list[int] | tuple[int, ...] | range, *, axis: Axis | None = None
) -> Any:
    """Permute `value`, so that item `permutation.order[i]` moves to position `i`. Its type and device stay.

    `permutation` may also be that order itself, as an array, a tensor or a list.

    `axis` is by default `"rows"` for an array, a tensor or a table, and `"both"` for a graph. A graph's weights move
    with their entries and vertices, and its rows come out sorted. Its `row_ids` and `col_ids` record the original rows
    and columns, so the tables of later results name the original vertices.

    Complexity: linear in the size of `value`.

    >>> import gpuflow as gf
    >>> permutation = gf.Permutation([2, 0, 1])
    >>> gf.reorder([10, 20, 30], permutation).tolist()
    [30, 10, 20]
    >>> path = gf.reorder(gf.Graph.from_edges([0, 1], [1, 2]), permutation)
    >>> path.indptr.tolist(), path.indices.tolist()
    ([0, 0, 1, 2], [2, 0])
    """
    check_choice("axis", axis, (None, "rows", "cols", "both"))
    if not isinstance(value, Graph):
        _check_type(type(value))
    if not isinstance(permutation, Permutation):
        with on_stream_of(permutation):
            permutation = Permutation(borrow(permutation, "order"))
    if isinstance(value, Graph | SparseMatrix):
        return _reordered_graph(value, permutation, axis or "both")
    if is_dask_frame(value):
        raise InputError("reorder takes no dask DataFrame; hilbert_sort does")
    if is_frame(value) or isinstance(value, ArrowArray) or is_pandas_series(value) or is_polars_series(value):
        value = in_memory(value)
        check_choice("axis (for a table)", axis, (None, "rows"))
        _check_length(permutation, len(value), "rows")
        return take_rows(value, to_host(permutation.order))
    return _reordered_array(value, permutation, axis or "rows")


@reorder._infers
def _reordered_type(value: Any, permutation: Any, *, axis: Any = None) -> Any:
    if not isinstance(value, type):
        return Any
    if issubclass(value, Graph | SparseMatrix):
        return Graph
    _check_type(value)
    return value if issubclass(value, ArrowTable) else Any


def _check_type(cls: type) -> None:
    if issubclass(cls, Value):
        raise WiringError(f"reorder(value=...) needs an array, a table or a Graph, not a {cls.__name__}")


def _check_length(permutation: Permutation, length: int, what: str) -> None:
    if len(permutation) != length:
        raise InputError(f"the permutation has {len(permutation):,} items, but there are {length:,} {what}")


def _reordered_array(value: Any, permutation: Permutation, axis: Axis) -> Any:
    array = value if is_torch(value) or is_masked(value) else as_array(value, "value")
    if array.ndim == 0 and array.dtype == object:
        raise InputError(f"reorder needs an array, a table or a Graph, not a {type(value).__name__}")
    for dimension in {"rows": (0,), "cols": (1,), "both": (0, 1)}[axis]:
        what = ("rows", "columns")[dimension]
        if array.ndim <= dimension:
            raise InputError(f"an array of shape {tuple(array.shape)} has no {what}")
        _check_length(permutation, array.shape[dimension], what)
        if is_torch(array):  # Index with torch, so that gradients are kept.
            with on_stream_of(array):
                order = to_device(permutation.order, "cuda" if array.is_cuda else "cpu").astype(np.int64)
                array = array.index_select(dimension, convert_like(array, order).to(array.device))
        else:
            array = array.take(to_device(permutation.order, device_of(array)), axis=dimension)
    return array


def _reordered_graph(value: GraphLike, permutation: Permutation, axis: Axis) -> Graph:
    graph = as_graph(value)
    rows, cols = graph.shape
    if axis == "both" and rows != cols:
        raise InputError(f"the graph has the shape {graph.shape}, so say what to reorder: axis='rows' or axis='cols'")
    _check_length(permutation, *((cols, "columns") if axis == "cols" else (rows, "rows")))
    permutation = permutation.to(graph.device)
    order, inverse = permutation.order, permutation.inverse
    changes: dict[str, Any] = {}
    entry_rows, entry_cols = graph._entry_rows(), graph.indices
    if axis != "cols":
        entry_rows = inverse[entry_rows]
        changes["row_ids"] = take_ids(graph.row_ids, order)
        changes["vertex_weights"] = None if graph.vertex_weights is None else graph.vertex_weights[order]
    if axis != "rows":
        entry_cols = inverse[entry_cols]
        same_ids = axis == "both" and graph.col_ids is graph.row_ids
        changes["col_ids"] = changes["row_ids"] if same_ids else take_ids(graph.col_ids, order)
    known = graph.__dict__.get("_known_structure")
    if axis == "both" and known and known.canonical:
        changes["_known_structure"] = known

    indptr, indices, weights = sort_rows(graph.shape, entry_rows, entry_cols, graph.weights)
    return graph._with(indptr=indptr, indices=indices, weights=weights, **changes)


@stage
def mean_neighbor_distance(graph: Graph) -> float:
    """The mean of `abs(row - column)` over the entries. A good ordering makes it small."""
    return float(abs(graph._entry_rows() - graph.indices).mean(dtype=np.float64)) if graph.nnz else 0.0


@stage
def bandwidth(graph: Graph) -> int:
    """The greatest `abs(row - column)` of an entry."""
    return int(abs(graph._entry_rows() - graph.indices).max()) if graph.nnz else 0
