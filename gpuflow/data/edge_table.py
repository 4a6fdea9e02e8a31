"""A graph as an Arrow table of edges."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, read_metadata, table_with_metadata, unpack_column
from gpuflow.data.builders import GrowingArray, LabelNumbering
from gpuflow.data.checks import first_true
from gpuflow.data.csr import Csr
from gpuflow.data.ids import MAX_VERTICES, RELABEL_ADVICE, positions_of, take_ids, vertex_count
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array

Columns = Sequence[str | int]
"""The names or positions of the source, the target and, if there is one, the weight."""

_VERSION = 1
_BATCH_ROWS = 1 << 18
_PER_VERTEX = ("vertex_weights", "row_ids", "col_ids")
_END_NAMES = (
    ("source", "target"),
    ("source", "destination"),
    ("origin", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("from", "to"),
    ("row", "col"),
    ("row", "column"),
    ("1", "2"),
)
_WEIGHT_NAMES = ("weight", "weights", "value", "cost", "length", "distance")


def write(graph: Csr) -> pa.Table:
    columns = {"source": take_ids(graph.row_ids, graph._entry_rows()), "target": take_ids(graph.col_ids, graph.indices)}
    if graph.weights is not None:
        columns["weight"] = graph.weights
    same_ids = graph.row_ids is not None and graph.col_ids is graph.row_ids
    stored = [name for name in _PER_VERTEX if getattr(graph, name) is not None and not (same_ids and name == "col_ids")]
    per_vertex = {name: pack_column(getattr(graph, name)) for name in stored}
    return table_with_metadata(columns, "Graph", _VERSION, shape=graph.shape, same_ids=same_ids, **per_vertex)


def read(table: pa.Table, columns: Columns | None, relabel: bool | None) -> dict[str, Any]:
    """The arguments of `Graph.from_edges` for the edges in `table`."""
    read_metadata(table, "Graph", _VERSION)
    return read_batches(table.schema, lambda names, _: [table.select(names)], columns, relabel)


def read_batches(
    schema: pa.Schema,
    batches: Callable[[list[str], int], Iterable[pa.Table]],
    columns: Columns | None,
    relabel: bool | None,
) -> dict[str, Any]:
    """Like `read`, for a streamed table: `batches(names, rows)` yields the named columns, `rows` rows at a time."""
    metadata = read_metadata(pa.Table.from_batches([], schema), "Graph", _VERSION)
    arguments = _per_vertex_arrays(metadata)
    chosen = [schema.field(at) for at in choose_columns(schema.names, columns, lambda at: _is_number(schema.types[at]))]
    names = [field.name for field in chosen]
    if repeated := [name for name in names if schema.names.count(name) > 1]:
        raise InputError(f"the table has several columns named {repeated[0]!r}")
    if len(chosen) > 2 and not _is_number(chosen[2].type):
        raise InputError(f"column {names[2]!r} must hold numbers to be the weights, but holds {chosen[2].type}")
    ids = arguments.get("row_ids"), arguments.get("col_ids")
    numbering = None if any(each is not None for each in ids) else _numbering_for(chosen[0], chosen[1], relabel)
    ends, weights, rows_before = (GrowingArray(np.int32), GrowingArray(np.int32)), GrowingArray(bool), 0
    # Each batch hashes the ids again, so it should not be shorter than they are.
    for batch in batches(names, max([_BATCH_ROWS, *(len(each) for each in ids if each is not None)])):
        for name in names:
            if batch[name].null_count:
                row = rows_before + batch[name].is_null().index(True).as_py()
                raise InputError(f"column {name!r} has no value in row {row}")
        if numbering:
            numbering.extend(batch[names[0]].combine_chunks(), batch[names[1]].combine_chunks())
        else:
            for end, name, known in zip(ends, names, ids, strict=False):
                end.extend(_vertices(positions_of(batch[name], name, known, rows_before), name, rows_before))
        if len(names) > 2:
            weights.extend(_weights_of(batch[names[2]]))
        rows_before += len(batch)

    if numbering:
        if "vertex_weights" in arguments:
            raise InputError("the table has vertex weights, which relabel=True would part from their vertices")
        sources, targets, labels = numbering.finish()
        arguments = {"shape": (len(labels),) * 2, "row_ids": labels, "col_ids": labels}
    else:
        sources, targets = (end.finish() for end in ends)
        arguments["shape"] = metadata.get("shape") or (vertex_count(sources, targets, relabel),) * 2
    if len(names) > 2:
        weights.extend(_weights_of(pa.chunked_array([], chosen[2].type)))  # Sets the dtype if there are no rows.
    return {
        "sources": sources,
        "targets": targets,
        "weights": weights.finish() if len(names) > 2 else None,
        **arguments,
    }


def _per_vertex_arrays(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        arguments = {name: unpack_column(metadata[name]) for name in _PER_VERTEX if name in metadata}
        return arguments | ({"col_ids": arguments["row_ids"]} if metadata.get("same_ids") else {})
    except (pa.ArrowException, OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"the table's gpuflow metadata is damaged: {error!r}") from None


def _is_number(arrow_type: pa.DataType) -> bool:
    if pa.types.is_struct(arrow_type):
        return [field.name for field in arrow_type if pa.types.is_floating(field.type)] == ["real", "imag"]
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(is_kind(arrow_type) for is_kind in kinds)


def _weights_of(column: pa.ChunkedArray) -> Array:
    return from_column(column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column, "weight")


def _numbering_for(source: pa.Field, target: pa.Field, relabel: bool | None) -> LabelNumbering | None:
    """The numbering for these two columns of labels, or None if they already hold vertex numbers."""
    types = [end.type.value_type if pa.types.is_dictionary(end.type) else end.type for end in (source, target)]
    if all(pa.types.is_integer(each) or pa.types.is_null(each) for each in types):
        return LabelNumbering(pa.uint64() if pa.uint64() in types else pa.int64()) if relabel else None
    for end, each in zip((source, target), types, strict=True):
        if not (pa.types.is_integer(each) or each in (pa.string(), pa.large_string(), pa.string_view())):
            raise InputError(f"column {end.name!r} must hold integers or text to be vertices, but holds {end.type}")
    if relabel is False:
        raise InputError("the vertices have text labels, so relabel cannot be False")
    return LabelNumbering(pa.large_string())


def _vertices(ids: Array, name: str, rows_before: int) -> Array:
    if len(ids) and (ids.min() < 0 or ids.max() >= MAX_VERTICES):
        row = first_true((ids < 0) | (ids >= MAX_VERTICES))
        raise InputError(
            f"column {name!r} has {ids[row]} in row {rows_before + row}, but vertices run from 0 to "
            f"{MAX_VERTICES - 1:,}; {RELABEL_ADVICE}"
        )
    return ids.astype(np.int32, copy=False)


def named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """Where the source and the target are, if they have a usual pair of names, such as `FromNodeId` and `ToNodeId`."""
    plain = [re.sub(r"node|vertex|id|[\W_]", "", name.lower()) for name in names]
    plain = ["" if name.isdigit() else word for name, word in zip(names, plain, strict=True)]
    return next(((plain.index(a), plain.index(b)) for a, b in _END_NAMES if a in plain and b in plain), None)


def choose_columns(names: Sequence[str], wanted: Columns | None, holds_numbers: Callable[[int], bool]) -> list[int]:
    """The positions of the source, the target and perhaps the weight.

    Without `wanted`, columns are recognized by name. Failing that, the first two are the ends and the third the weight.
    """
    if wanted is not None:
        return _positions(names, wanted)
    if len(names) < 2:
        raise InputError(f"a table of edges needs a source and a target column, but this one has {list(names)}")
    # pandas and R save their row numbers as a first column without a name.
    usable = range(len(names))[len(names) > 2 and not names[0] and bool(names[1]) :]
    plain = [name.strip().lower() for name in names]
    weight = [plain.index(name) for name in _WEIGHT_NAMES if name in plain][:1] if len(usable) > 2 else []
    ends = list(named_ends(names) or [at for at in usable if at not in weight][:2])
    third = [at for at in usable[2:3] if at not in ends and not plain[at].startswith("__index") and holds_numbers(at)]
    return ends + (weight or third)


def _positions(names: Sequence[str], wanted: Columns) -> list[int]:
    if isinstance(wanted, str) or len(wanted) not in (2, 3):
        raise InputError(f"columns is {wanted!r}; it must name the source, the target and perhaps the weight")
    positions = []
    for column in wanted:
        if column not in (names if isinstance(column, str) else range(len(names))):
            known = list(names) if any(names) else f"0 to {len(names) - 1}"
            raise InputError(f"there is no column {column!r}; the columns are {known}")
        positions.append(names.index(column) if isinstance(column, str) else int(column))
    if len(set(positions)) < len(positions):
        raise InputError(f"columns is {wanted!r}, which names one column twice")
    return positions
