"""Turning results into tables and files."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.value import Value
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike, writing
from gpuflow.stages.graph_files import PathT


@stage
def summarize(*values: Value | pa.Table | PathLike | Mapping[str, Any]) -> pa.Table:
    """A table of one row with the main figures of each value.

    A path becomes the column `file`. A mapping, or a table of one row, adds its own columns. A name that comes again
    is numbered: `colors`, `colors_2`.
    """
    row: dict[str, Any] = {}
    for value in values:
        for name, column in _columns_of(value).items():
            unique, number = name, 1
            while unique in row:
                number += 1
                unique = f"{name}_{number}"
            row[unique] = column
    return pa.table(row)


def _columns_of(value: Any) -> dict[str, Any]:
    if isinstance(value, pa.Table):
        if value.num_rows != 1:
            raise InputError(f"summarize takes tables of one row, but this one has {value.num_rows:,}")
        return dict(zip(value.column_names, value.columns, strict=True))
    if isinstance(value, str | os.PathLike):
        return {"file": [os.fspath(value)]}
    facts = value.summary() if isinstance(value, Value) else value
    return {
        name: [fact.item() if np.ndim(fact) == 0 and hasattr(fact, "item") else fact] for name, fact in facts.items()
    }


@stage
def write_parquet(value: Value | pa.Table, path: PathT) -> PathT:
    """Write a table, or a value's `to_arrow()`, as Parquet. Returns `path`."""
    import pyarrow.parquet as pq

    table = value.to_arrow() if isinstance(value, Value) else value
    with writing(path) as file:
        pq.write_table(table, file)
    return path
