"""Points as the curve kernels take them: a strided vector for each axis."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpuflow.data.array_interop import ArrowArray, ArrowTable, borrow
from gpuflow.data.foreign_types import is_pandas_frame, is_polars_series
from gpuflow.data.frames import as_table
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array

Axes = list[Any] | tuple[Any, ...] | range | np.ndarray | None
"""Columns by number, or those of a table by name."""

MAX_BITS = {2: 32, 3: 21}
"""The bits for each axis that fit a 64-bit code, by the number of axes."""


class Points(NamedTuple):
    columns: list[Array]
    """The coordinates along each of the curve's axes."""
    labels: list[Any]
    """What the user calls each of them: a column's number or name."""
    sources: list[int]
    """The position of each among the input's `width` columns, to which the user's bounds may refer."""
    width: int
    rows: Array | None = None
    """The user's number for each row, if rows were dropped."""

    @property
    def dims(self) -> int:
        return len(self.columns)

    @property
    def size(self) -> int:
        return len(self.columns[0])

    @property
    def are_integers(self) -> bool:
        return all(column.dtype.kind in "iu" for column in self.columns)

    def select(self, axes: Sequence[int]) -> "Points":
        columns, labels, sources = ([part[axis] for axis in axes] for part in self[:3])
        return self._replace(columns=columns, labels=labels, sources=sources)


def as_points(points: Any, axes: Axes = None) -> Points:
    """The columns `axes` of a matrix or a table, or else all of them."""
    if not is_pandas_frame(points):  # Its other columns need not fit Arrow.
        points = as_table(points)
    if isinstance(points, ArrowArray) and pa.types.is_struct(points.type):
        points = pa.table(points.flatten(), names=[field.name for field in points.type])
    if isinstance(points, ArrowTable) or is_pandas_frame(points):
        names = column_names(points)
        if axes is not None and not all(isinstance(axis, numbers.Integral) for axis in axes):
            names, axes = list(axes), None
        sources = checked_axes(axes, len(names))
        labels = [names[source] for source in sources]
        columns = numeric_columns(points, labels)
        for label, column in zip(labels, columns, strict=True):
            if column.null_count:
                raise InputError(f"row {column.is_null().index(True).as_py()} has no value in column {label!r}")
        return Points([column.to_numpy() for column in columns], labels, sources, len(names))
    matrix = borrow(points, "points")
    if matrix.ndim == 0:
        raise InputError(f"points must be an array or a table, not a {type(points).__name__}")
    if matrix.ndim != 2:
        raise InputError(f"points must have the shape (n, 2) or (n, 3), not {matrix.shape}")
    if matrix.dtype.kind not in "iuf":
        raise InputError(f"points must be integers or floats, not {matrix.dtype}")
    sources = checked_axes(axes, matrix.shape[1])
    return Points([matrix[:, source] for source in sources], sources, sources, matrix.shape[1])


def complete_points(table: Any, names: Sequence[Any]) -> Points:
    """The rows of a table that have neither null nor NaN in the columns `names`."""
    columns = numeric_columns(table, names)
    values = [column.fill_null(0).to_numpy() for column in columns]
    missing = np.zeros(len(table), np.bool_)
    for column, value in zip(columns, values, strict=True):
        missing |= np.isnan(value)
        if column.null_count:
            missing |= np.asarray(column.is_null())
    points = Points(values, list(names), list(range(len(names))), len(names))
    if not missing.any():
        return points
    rows = np.flatnonzero(~missing)
    return points._replace(columns=[value[rows] for value in values], rows=rows)


def checked_axes(axes: Axes, width: int) -> list[int]:
    """The numbers of the two or three columns, out of `width`, that the curve runs through."""
    if axes is None:
        if width not in MAX_BITS:
            advice = "; choose them with axes=, or drop the others" if width > 3 else ""
            raise InputError(f"a curve needs 2 or 3 coordinates, but there are {width}{advice}")
        return list(range(width))
    chosen = [int(axis) for axis in axes if isinstance(axis, numbers.Integral) and 0 <= int(axis) < width]
    if len(axes) not in MAX_BITS or len(set(chosen)) != len(axes):
        raise InputError(f"axes is {axes!r}; it must be 2 or 3 different column numbers from 0 to {width - 1}")
    return chosen


def column_names(table: Any) -> list[Any]:
    return list(table.column_names if isinstance(table, ArrowTable) else table.columns)


def numeric_columns(table: Any, names: Sequence[Any]) -> list[pa.ChunkedArray]:
    """Columns of an Arrow table or a DataFrame as integers or floats. Dates and times become integer ticks."""
    present = column_names(table)
    for name in names:
        if name not in present:
            raise InputError(f"the table has no column {name!r}; its columns are {present}")
        if present.count(name) > 1 or list(names).count(name) > 1:
            raise InputError(f"the column {name!r} comes twice")
    return [_numeric(table[name], name) for name in names]


def _numeric(column: Any, name: Any) -> pa.ChunkedArray:
    try:
        column = pa.table([column.to_arrow() if is_polars_series(column) else column], names=["values"]).column(0)
    except pa.ArrowException as error:
        raise InputError(f"column {name!r} must hold numbers: {error}") from None
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()):
        return column
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return column.cast(pa.float64(), safe=False)
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return column.cast(f"int{kind.bit_width}")
    raise InputError(f"column {name!r} must hold numbers, not {kind}")
