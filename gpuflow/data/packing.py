"""Joining graphs into a `PackedGraph`, and cutting it and its results apart again. Callers check their input."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gpuflow.data.graph import Graph, Structure
from gpuflow.data.ids import MAX_VERTICES, Ids
from gpuflow.data.matching import Matching
from gpuflow.data.packed import PackedGraph
from gpuflow.data.value import ValueT, read_only
from gpuflow.errors import InputError
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array, backend, namespace, offset_dtype

_SIMPLE_AND_SYMMETRIC = Structure(True, True, True)


def packed_pattern(graphs: Sequence[Graph], **fields: Any) -> PackedGraph:
    """The block-diagonal pattern of one or more graphs on one device, with any other `fields`."""
    xp = namespace(graphs[0].indptr)
    rows, cols = (Parts.of_sizes([graph.shape[side] for graph in graphs], xp) for side in (0, 1))
    if max(rows.total, cols.total) > MAX_VERTICES:
        raise InputError(
            f"these graphs have {max(rows.total, cols.total):,} vertices, but the limit is {MAX_VERTICES:,}"
        )
    cols = rows if cols.offsets == rows.offsets else cols
    entries = Parts.of_sizes([len(graph.indices) for graph in graphs], xp)

    indptr = xp.full(rows.total + 1, entries.total, offset_dtype(entries.total))
    indices = xp.empty(entries.total, np.int32)
    concatenate = backend("graph", indptr).concatenate_shifted
    concatenate([graph.indptr for graph in graphs], rows.starts, entries.starts, indptr[:-1])
    concatenate([graph.indices for graph in graphs], entries.starts, cols.starts, indices)

    state: dict[str, Any] = (
        dict.fromkeys(("weights", "vertex_weights", "row_ids", "col_ids")) | {"_block_ids": {}} | fields
    )
    packed = PackedGraph._assemble(
        shape=(rows.total, cols.total),
        indptr=indptr,
        indices=indices,
        row_offsets=rows.offsets,
        col_offsets=cols.offsets,
        **state,
    )
    packed.__dict__.update(_row_parts=rows, _col_parts=cols)
    if all(graph.__dict__.get("_known_structure") == _SIMPLE_AND_SYMMETRIC for graph in graphs):
        packed.__dict__["_known_structure"] = _SIMPLE_AND_SYMMETRIC
    return packed


def split_graph(whole: Graph, vertices: Parts, models: Sequence[Graph]) -> list[Graph]:
    """The square blocks of `whole`, each with the ids and vertex weights of its model."""
    xp = vertices.xp
    entries = Parts(whole.indptr[vertices.starts].tolist(), xp)
    offsets = Parts.of_sizes([graph.shape[0] + 1 for graph in models], xp)
    indptr = whole.indptr[xp.arange(offsets.total) - offsets.part_of] - offsets.spread(entries.starts)
    indices = whole.indices - entries.spread(vertices.starts)
    weights = [None] * len(models) if whole.weights is None else entries.slices(whole.weights)
    is_plain = whole.__dict__.get("_known_structure") == _SIMPLE_AND_SYMMETRIC
    known = {"_known_structure": _SIMPLE_AND_SYMMETRIC} if is_plain else {}
    parts = zip(models, offsets.slices(indptr), entries.slices(indices), weights, strict=True)
    return [model._with(indptr=ptr, indices=cols, weights=values, **known) for model, ptr, cols, values in parts]


def split_grouping(
    cls: type[ValueT], name: str, labels: Array, parts: Parts, counts: list[int], ids: Iterable[Ids], **fields: Any
) -> list[ValueT]:
    """A `Grouping` for each part, with its `labels` in the field `name`. Those of each part start at 0."""
    return [
        _from_views(cls, **{name: own}, count=count, ids=own_ids, **fields)
        for own, count, own_ids in zip(parts.slices(read_only(labels)), counts, ids, strict=True)
    ]


def split_matching(matching: Matching, rows: Parts, cols: Parts, ids: Iterable[tuple[Ids, Ids]]) -> list[Matching]:
    """No pair may leave its block."""
    row_mates = _own_mates(matching.row_to_col, rows, cols)
    col_mates = _own_mates(matching.col_to_row, cols, rows)
    parts = zip(row_mates, col_mates, rows.count(matching.row_to_col >= 0), ids, strict=True)
    return [
        _from_views(Matching, row_to_col=row_to_col, col_to_row=col_to_row, size=size, row_ids=row_ids, col_ids=col_ids)
        for row_to_col, col_to_row, size, (row_ids, col_ids) in parts
    ]


def _own_mates(mates: Array, own: Parts, other: Parts) -> Iterator[Array]:
    return own.slices(read_only(own.xp.maximum(mates - own.spread(other.starts), np.int32(-1))))


def _from_views(kind: type[ValueT], /, **state: Any) -> ValueT:
    """Like `_assemble`, for arrays that are read-only already. That would be half of the time of unpacking."""
    value = object.__new__(kind)
    value.__dict__.update(state)
    return value
