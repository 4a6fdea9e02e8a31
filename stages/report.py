"""Turning results into tables and files."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.frames import ArrowStream, as_table
from gpuflow.data.large_metadata import move_to_column
from gpuflow.data.value import Value
from gpuflow.engine.batch.results import Results
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike, writing
from gpuflow.stages.graph_files import PathT

_INT64 = pa.int64()


@stage
def summarize(*values: Value | pa.Table | ArrowStream | PathLike | Mapping[str, Any]) -> pa.Table:
    """A table of one row with the main figures of each value.

    A path becomes the column `file`. A mapping, or a table of one row, adds its own columns. A name that comes again
    is numbered: `colors`, `colors_2`.

    Complexity: constant for graphs, colorings and matchings; linear in the segments and the grid for routes.

    >>> import gpuflow as gf
    >>> triangle = gf.Graph.from_edges([0, 1, 2], [1, 2, 0])
    >>> gf.summarize(triangle, gf.color(triangle), {"name": "triangle"}).to_pylist()
    [{'rows': 3, 'cols': 3, 'entries': 3, 'colors': 3, 'name': 'triangle'}]
    """
    row: dict[str, Any] = {}
    for value in values:
        for name, column in _columns_of(as_table(value)).items():
            unique, number = name, 1
            while unique in row:
                number += 1
                unique = f"{name}_{number}"
            row[unique] = column
    return pa.Table.from_arrays(list(row.values()), list(row))


def _columns_of(value: Any) -> dict[str, Any]:
    if isinstance(value, pa.Table):
        if value.num_rows != 1:
            raise InputError(f"summarize takes tables of one row, but this one has {value.num_rows:,}")
        return dict(zip(value.column_names, value.columns, strict=True))
    if isinstance(value, str | os.PathLike):
        return {"file": pa.array([os.fspath(value)])}
    if not isinstance(value, Value | Mapping):
        raise InputError(f"summarize takes tables of one row, not a {type(value).__name__}")
    figures = value.summary() if isinstance(value, Value) else value
    return {name: _column_of(figure) for name, figure in figures.items()}


def _column_of(figure: Any) -> pa.Array:
    if type(figure) is int and abs(figure) < 2**63:  # The usual figure, in a third of the time of `pa.array`.
        return pa.Array.from_buffers(_INT64, 1, [None, pa.py_buffer(figure.to_bytes(8, sys.byteorder, signed=True))])
    return pa.array([figure.item() if hasattr(figure, "item") and np.ndim(figure) == 0 else figure])


@stage
def write_parquet(value: Value | pa.Table | ArrowStream, path: PathT) -> PathT:
    """Write a table or a DataFrame, or the `to_arrow()` of a value or a batch, as Parquet. Returns `path`.

    Metadata beyond 64 MB, which Parquet readers would refuse, goes into an extra column that `from_arrow` reads.

    Complexity: linear in the size of the table, on the host.

    >>> import tempfile
    >>> import pyarrow.parquet as pq
    >>> import gpuflow as gf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table = pq.read_table(gf.write_parquet(gf.Permutation([2, 0, 1]), f"{folder}/order.parquet"))
    >>> gf.Permutation.from_arrow(table).order.tolist()
    [2, 0, 1]
    """
    import pyarrow.parquet as pq

    table = value.to_arrow() if isinstance(value, Value | Results) else as_table(value)
    if not isinstance(table, pa.Table):
        raise InputError(f"write_parquet needs a table, but a {type(value).__name__} is one column")
    with writing(path) as file:
        try:
            pq.write_table(move_to_column(table), file)
        except pa.ArrowNotImplementedError as error:  # Parquet lacks the type of a column.
            raise InputError(str(error)) from None
    return path
