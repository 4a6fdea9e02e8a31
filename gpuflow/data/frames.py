"""Taking the tables of other libraries, through Arrow's C stream interface."""

import re
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from gpuflow.data.foreign_types import is_pandas_frame, is_polars_frame
from gpuflow.errors import InputError

UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
"""The column in which pandas or dask stores an index without a name."""


@runtime_checkable
class ArrowStream(Protocol):
    """A table of pyarrow, pandas, polars, DuckDB or any other library with this method."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def is_frame(value: object) -> bool:
    """Whether `value` is a table. A column streams too, as does a result, which is more than its rows."""
    kind = type(value)
    is_column = hasattr(kind, "dtype") or kind is pa.ChunkedArray
    streams = hasattr(kind, "__arrow_c_stream__") or is_pandas_frame(value)  # pandas does from 2.2 on.
    return streams and not is_column and getattr(kind, "_is_frame", True)


def as_table(value: Any) -> Any:
    """A frame as an Arrow table, with its metadata. Anything else is returned as it is."""
    if isinstance(value, pa.Table) or not is_frame(value):
        return value
    try:
        if is_polars_frame(value):  # Its stream has views of text, for which pyarrow lacks many functions.
            return value.to_arrow()
        if is_pandas_frame(value):  # By default, an index of evenly spaced integers gets no column, even with a name.
            return pa.Table.from_pandas(value, preserve_index=None if value.index.name is None else True)
        return pa.RecordBatchReader.from_stream(value).read_all()
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"the {type(value).__name__} does not make an Arrow table: {error}") from None


def index_names(schema: pa.Schema) -> list[str]:
    """The named levels of a pandas index. They follow the columns, or if evenly spaced may be only in the metadata."""
    try:
        names = [each["name"] if isinstance(each, dict) else each for each in schema.pandas_metadata["index_columns"]]
    except (TypeError, KeyError, ValueError):
        return []
    return [name for name in names if isinstance(name, str) and not UNNAMED_INDEX.fullmatch(name)]


def in_memory(value: Any) -> Any:
    """`as_table`, but for frames that hold their rows. Others, such as a DuckDB query, may be readable only once."""
    holds_rows = isinstance(value, pa.RecordBatch) or is_pandas_frame(value) or is_polars_frame(value)
    return value if holds_rows else as_table(value)
