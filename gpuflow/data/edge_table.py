"""A graph as an Arrow table of edges."""

from collections.abc import Callable, Iterable, Sized
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import (
    from_column,
    has_own_metadata,
    pack_column,
    read_metadata,
    table_with_metadata,
    unpack_column,
)
from gpuflow.data.builders import EndNumbering, GrowingArray
from gpuflow.data.checks import first_true
from gpuflow.data.csr import Csr
from gpuflow.data.edge_columns import Columns as Columns
from gpuflow.data.edge_columns import choose_columns, declares_two_sides, named_ends
from gpuflow.data.foreign_types import is_torch
from gpuflow.data.frames import index_names
from gpuflow.data.ids import MAX_VERTICES, RELABEL_ADVICE, as_ids, as_one_array, positions_of, shape_of_edges, take_ids
from gpuflow.errors import InputError, warn_of_input
from gpuflow.kernels.runtime.arrays import Array, to_host

_VERSION = 1
_BATCH_ROWS = 1 << 18
_PER_VERTEX = ("vertex_weights", "row_ids", "col_ids")


def write(graph: Csr) -> pa.Table:
    columns = {"source": take_ids(graph.row_ids, graph._entry_rows()), "target": take_ids(graph.col_ids, graph.indices)}
    if graph.weights is not None:
        columns["weight"] = graph.weights
    same_ids = graph.row_ids is not None and graph.col_ids is graph.row_ids
    stored = [name for name in _PER_VERTEX if getattr(graph, name) is not None and not (same_ids and name == "col_ids")]
    per_vertex = {name: pack_column(getattr(graph, name)) for name in stored}
    return table_with_metadata(columns, "Graph", _VERSION, shape=graph.shape, same_ids=same_ids, **per_vertex)


def read(table: pa.Table, columns: Columns | None, relabel: bool | None, bipartite: bool | None) -> dict[str, Any]:
    """The arguments of `Graph.from_edges` for the edges in `table`."""
    if not isinstance(table, pa.Table):
        read_metadata(table, "Graph", _VERSION)  # Raises.
    return read_batches(table.schema, lambda names, _: [table.select(names)], columns, relabel, bipartite)


def from_labels(sources: Any, targets: Any, row_ids: Any, col_ids: Any) -> dict[str, Any] | None:
    """If the ends of these edges are text, the `sources`, `targets`, `row_ids` and `col_ids` of `Graph.from_edges`."""
    if not (_is_text(sources) or _is_text(targets)):
        return None
    ends = _labels(sources, "sources"), _labels(targets, "targets")
    if len(ends[0]) != len(ends[1]):
        raise InputError(f"there are {len(ends[0]):,} sources but {len(ends[1]):,} targets")
    if row_ids is None and col_ids is None:
        edges = read(pa.table(ends, ["sources", "targets"]), (0, 1), True, False)
        return {name: edges[name] for name in ("sources", "targets", "row_ids", "col_ids")}
    if row_ids is None:
        raise InputError("the ends are text labels, so col_ids needs row_ids")
    rows = as_ids(row_ids, "row_ids", len(row_ids), "cpu")
    cols = rows if col_ids is None or col_ids is row_ids else as_ids(col_ids, "col_ids", len(col_ids), "cpu")
    sources, targets = positions_of(ends[0], "sources", rows), positions_of(ends[1], "targets", cols)
    return {"sources": sources, "targets": targets, "row_ids": rows, "col_ids": cols}


def _is_text(values: Any) -> bool:
    """By the first value, unless the type tells. Iterating over a tensor would first split all of it."""
    if getattr(getattr(values, "dtype", None), "kind", "O") in "biuf" or is_torch(values) or isinstance(values, str):
        return False
    is_vector = isinstance(values, Sized) and isinstance(values, Iterable) and getattr(values, "ndim", 1) == 1
    first = next(iter(values), None) if is_vector else None
    return isinstance(first.as_py() if isinstance(first, pa.Scalar) else first, str)


def _labels(values: Any, name: str) -> pa.ChunkedArray:
    try:
        streams = hasattr(values, "__arrow_c_stream__")
        labels = pa.chunked_array(values if streams else [pa.array(to_host(values))])
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"{name} must be integers, or labels that are all text: {error}") from None
    if labels.null_count:
        raise InputError(f"{name}[{labels.is_null().index(True).as_py()}] is missing")
    return labels


def read_batches(
    schema: pa.Schema,
    batches: Callable[[list[str], int], Iterable[pa.Table]],
    columns: Columns | None,
    relabel: bool | None,
    bipartite: bool | None,
) -> dict[str, Any]:
    """Like `read`, for a streamed table: `batches(names, rows)` yields the named columns, `rows` rows at a time."""
    # pandas' copy of the metadata outlives any edit, so it is trusted only for what looks like the same table.
    trusted = has_own_metadata(schema) or (columns is None and not relabel and schema.names[:2] == ["source", "target"])
    metadata = read_metadata(pa.Table.from_batches([], schema), "Graph", _VERSION) if trusted else {}
    if metadata and not has_own_metadata(schema):
        with suppress(InputError):
            edges = _read_edges(schema, metadata, batches, columns, relabel, bipartite)
            ends = zip((edges["sources"], edges["targets"]), edges["shape"], strict=True)
            if all(end.max(initial=-1) < count for end, count in ends):
                return edges
        metadata = {}  # It was edited in pandas, and is another graph now.
    return _read_edges(schema, metadata, batches, columns, relabel, bipartite)


def _read_edges(
    schema: pa.Schema,
    metadata: dict[str, Any],
    batches: Callable[[list[str], int], Iterable[pa.Table]],
    columns: Columns | None,
    relabel: bool | None,
    bipartite: bool | None,
) -> dict[str, Any]:
    arguments = _per_vertex_arrays(metadata)
    chosen = _choose_fields(schema, columns)
    names = [field.name for field in chosen]
    if repeated := [name for name in names if schema.names.count(name) > 1]:
        raise InputError(f"the table has several columns named {repeated[0]!r}")
    # pandas gives no type to a column of complex numbers without rows.
    if len(chosen) > 2 and not (_is_number(chosen[2].type) or pa.types.is_null(chosen[2].type)):
        raise InputError(f"column {names[2]!r} must hold numbers to be the weights, but holds {chosen[2].type}")
    ids = arguments.get("row_ids"), arguments.get("col_ids")
    bipartite = declares_two_sides(names[0], names[1]) if bipartite is None else bipartite
    numbering = None if any(each is not None for each in ids) else _numbering_for(chosen[:2], relabel, bipartite)
    ends, weights, rows_before = (GrowingArray(np.int32), GrowingArray(np.int32)), GrowingArray(bool), 0
    # Each batch hashes the ids again, so it should not be shorter than they are.
    for batch in batches(names, max([_BATCH_ROWS, *(len(each) for each in ids if each is not None)])):
        for name in names:
            if batch[name].null_count:
                row = rows_before + batch[name].is_null().index(True).as_py()
                raise InputError(f"column {name!r} has no value in row {row}")
        if numbering:
            numbering.extend(as_one_array(batch[names[0]]), as_one_array(batch[names[1]]))
        else:
            for end, name, known in zip(ends, names, ids, strict=False):
                end.extend(_vertices(positions_of(batch[name], name, known, rows_before), name, rows_before))
        if len(names) > 2:
            weights.extend(_weights_of(batch[names[2]]))
        rows_before += len(batch)

    if numbering:
        if "vertex_weights" in arguments:
            raise InputError("the table has vertex weights, which relabel=True would part from their vertices")
        sources, targets, row_ids, col_ids = numbering.finish()
        arguments = {"shape": (len(row_ids), len(col_ids)), "row_ids": row_ids, "col_ids": col_ids}
    else:
        sources, targets = (end.finish() for end in ends)
        arguments["shape"] = metadata.get("shape") or shape_of_edges(sources, targets, relabel, bipartite)
    if len(names) > 2:
        weights.extend(_weights_of(pa.chunked_array([], chosen[2].type)))  # Sets the dtype if there are no rows.
    return {
        "sources": sources,
        "targets": targets,
        "weights": weights.finish() if len(names) > 2 else None,
        **arguments,
    }


def _choose_fields(schema: pa.Schema, columns: Columns | None) -> list[pa.Field]:
    """The source, the target and perhaps the weight. A pandas index may hold the ends, as after `groupby`."""
    fields = list(schema)
    index = index_names(schema) if columns is None and not has_own_metadata(schema) else []
    if index:
        others = [field for field in fields if field.name not in index]
        ends = named_ends([*index, *(field.name for field in others)])
        holds_an_end = min(ends.source, ends.target) < len(index) if ends else (len(index) == 2 or len(others) < 2)
        if holds_an_end:
            if index[0] not in schema.names:
                raise InputError(f"{index[0]!r} is a pandas index that has no column; store it after reset_index()")
            fields = [field for field in fields if field.name in index] + others
        elif not ends:
            warn_of_input(f"the index {index[0]!r} is not taken for an end; columns= says which columns to read")

    def may_be_weight(at: int) -> bool:
        return _is_number(fields[at].type) and fields[at].name not in index

    return [fields[at] for at in choose_columns([field.name for field in fields], columns, may_be_weight)]


def _per_vertex_arrays(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        arguments = {name: unpack_column(metadata[name]) for name in _PER_VERTEX if name in metadata}
        return arguments | ({"col_ids": arguments["row_ids"]} if metadata.get("same_ids") else {})
    except (pa.ArrowException, OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"the table's gpuflow metadata is damaged: {error!r}") from None


def _is_number(arrow_type: pa.DataType) -> bool:
    if pa.types.is_struct(arrow_type):
        return {field.name for field in arrow_type if pa.types.is_floating(field.type)} == {"real", "imag"}
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(is_kind(arrow_type) for is_kind in kinds)


def _weights_of(column: pa.ChunkedArray) -> Array:
    as_floats = pa.types.is_decimal(column.type) or pa.types.is_null(column.type)
    return from_column(column.cast(pa.float64()) if as_floats else column, "weight")


def _numbering_for(ends: list[pa.Field], relabel: bool | None, bipartite: bool) -> EndNumbering | None:
    """The numbering for these two columns of labels, or None if they already hold vertex numbers."""
    label_types = [_label_type(side) for side in ([ends[:1], ends[1:]] if bipartite else [ends])]
    has_text = pa.large_string() in label_types
    if has_text and relabel is False:
        raise InputError("the vertices have text labels, so relabel cannot be False")
    return EndNumbering(label_types) if has_text or relabel else None


def _label_type(ends: list[pa.Field]) -> pa.DataType:
    types = [end.type.value_type if pa.types.is_dictionary(end.type) else end.type for end in ends]
    if all(pa.types.is_integer(each) or pa.types.is_null(each) for each in types):
        return pa.uint64() if pa.uint64() in types else pa.int64()
    for end, each in zip(ends, types, strict=True):
        if not (pa.types.is_integer(each) or each in (pa.string(), pa.large_string(), pa.string_view())):
            raise InputError(f"column {end.name!r} must hold integers or text to be vertices, but holds {end.type}")
    return pa.large_string()


def _vertices(ids: Array, name: str, rows_before: int) -> Array:
    if len(ids) and (ids.min() < 0 or ids.max() >= MAX_VERTICES):
        row = first_true((ids < 0) | (ids >= MAX_VERTICES))
        raise InputError(
            f"column {name!r} has {ids[row]} in row {rows_before + row}, but vertices run from 0 to "
            f"{MAX_VERTICES - 1:,}; {RELABEL_ADVICE}"
        )
    return ids.astype(np.int32, copy=False)
