"""Running a stage from table to table on each partition of a dask DataFrame."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.dispatch import meta_nonempty
from dask.delayed import delayed

from gpuflow.data.frames import as_table
from gpuflow.data.value import Value
from gpuflow.engine.streams import finish_pending_work, own_stream
from gpuflow.engine.trace.tracer import trace
from gpuflow.errors import WiringError


def map_partitions(
    runnable: Callable[..., Any], frame: Any, shared: tuple[Any, ...], options: dict[str, Any], meta: Any
) -> Any:
    if not isinstance(frame, dd.DataFrame):
        raise WiringError(f"{runnable.__name__}.map_partitions() needs a dask DataFrame, not {type(frame).__name__}")
    call = partial(_call, runnable, shared, options)
    sample = meta_nonempty(frame._meta)
    trace(runnable, (_as_table(sample), *shared), options)
    if meta is None:
        meta = call(sample, "the made-up rows that tell its columns (pass meta= to do without)").iloc[:0]
    finish_pending_work()
    # As a task of its own, the call and its shared arguments reach each worker once.
    once = delayed(call, name=f"{runnable.__name__}-{uuid.uuid4().hex}", traverse=False)
    return frame.map_partitions(_on_partition, once, meta=meta, clear_divisions=True)


def _on_partition(partition: pd.DataFrame, call: Any, partition_info: Any = None) -> pd.DataFrame:
    return call(partition, f"partition {partition_info['number']}")


def _call(
    runnable: Callable[..., Any], shared: tuple[Any, ...], options: dict[str, Any], rows: pd.DataFrame, item: str
) -> pd.DataFrame:
    with own_stream():
        result = trace(runnable, (_as_table(rows), *shared), options).run(item)
        table = result.to_arrow() if isinstance(result, Value) else as_table(result)
    if not isinstance(table, pa.Table):
        raise WiringError(f"map_partitions() needs a table, but {runnable.__name__}() returns {type(table).__name__}")
    # NumPy's types would vary between partitions, since integers turn into floats where one is missing.
    return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _as_table(rows: pd.DataFrame) -> pa.Table:
    """A named index becomes a column, and any other is dropped."""
    return pa.Table.from_pandas(rows, preserve_index=any(rows.index.names)).replace_schema_metadata()
