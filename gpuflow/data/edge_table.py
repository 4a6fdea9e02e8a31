"""A graph as an Arrow table of edges."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, read_stamp, stamped_table, unpack_column
from gpuflow.data.ids import positions_of, take_ids
from gpuflow.errors import InputError

if TYPE_CHECKING:
    from gpuflow.data.graph import Graph

_VERSION = 1
_PER_VERTEX = ("vertex_weights", "row_ids", "col_ids")
_END_NAMES = (("source", "target"), ("src", "dst"), ("from", "to"), ("row", "col"))


def write(graph: Graph) -> pa.Table:
    columns = {"source": take_ids(graph.row_ids, graph._entry_rows()), "target": take_ids(graph.col_ids, graph.indices)}
    if graph.weights is not None:
        columns["weight"] = graph.weights
    per_vertex = {name: pack_column(getattr(graph, name)) for name in _PER_VERTEX if getattr(graph, name) is not None}
    return stamped_table(columns, "Graph", _VERSION, shape=graph.shape, **per_vertex)


def read(table: pa.Table) -> dict[str, Any]:
    """The arguments of `Graph.from_edges` for the edges in `table`."""
    stamp = read_stamp(table, "Graph", _VERSION)
    per_vertex = {name: unpack_column(stamp[name]) for name in _PER_VERTEX if name in stamp}
    source, target = _end_columns(table.column_names)
    return {
        "sources": positions_of(table[source], source, per_vertex.get("row_ids")),
        "targets": positions_of(table[target], target, per_vertex.get("col_ids")),
        "weights": from_column(table["weight"], "weight") if "weight" in table.column_names else None,
        "shape": stamp.get("shape"),
        **per_vertex,
    }


def _end_columns(names: list[str]) -> tuple[str, str]:
    """The columns with a usual pair of names, else the first two."""
    if len(names) < 2:
        raise InputError(f"a table of edges needs a source and a target column, but this one has {names}")
    return next((ends for ends in _END_NAMES if set(ends) <= set(names)), (names[0], names[1]))
