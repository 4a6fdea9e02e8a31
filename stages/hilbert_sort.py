"""Sorting tables along the Hilbert curve, in memory or across the partitions of a dask DataFrame."""

from collections.abc import Sequence
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from gpuflow.data.array_interop import ArrowTable, integer_type, take_rows
from gpuflow.data.checks import check_choice, check_integer
from gpuflow.data.device import Device, resolve_device, to_device
from gpuflow.data.foreign_types import is_dask_frame
from gpuflow.data.frames import in_memory, is_frame
from gpuflow.data.grid import Extents, cubic_grid, fitted_grid, given_grid
from gpuflow.data.points import MAX_BITS, Points, complete_points
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError, WiringError
from gpuflow.kernels.hilbert.curves import Grid
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, to_host
from gpuflow.stages.hilbert import OutOfRange, codes_of, order_of

# dask chooses its partitions' ranges from the first key, and interpolates in floats. So that key is a prefix of the
# code that a float holds exactly. The last key makes the shuffle stable.
_KEYS = ["__gpuflow_range", "__gpuflow_code", "__gpuflow_row"]
_RANGE_BITS = 52


@stage
def hilbert_sort(
    table: Any,
    columns: list[Any] | tuple[Any, ...],
    *,
    bits: int | None = None,
    bounds: Any = None,
    out_of_range: OutOfRange = "raise",
    cubic: bool = False,
    device: str | None = "cpu",
) -> Any:
    """Sort an Arrow table or a DataFrame along the Hilbert curve of two or three of its columns.

    The sort is stable, and rows with a null or NaN in `columns` come last. The options are those of `hilbert_order`.
    The table stays on the host; `device` is where the order is computed. A DataFrame of pandas or polars stays one, and
    any other stream of Arrow, such as a DuckDB query, gives an Arrow table.

    A dask DataFrame gives a dask DataFrame with the rows in the same order as in memory. Finding its bounds reads
    `columns` once, during this call, unless `bounds` is given.

    Complexity: linear in the size of the table, by a radix sort. A dask DataFrame is shuffled once.

    >>> import pyarrow as pa
    >>> import gpuflow as gf
    >>> table = pa.table({"x": [1, 0, 1, 0], "y": [0, 0, 1, 1], "name": ["a", "b", "c", "d"]})
    >>> gf.hilbert_sort(table, ["x", "y"])["name"].to_pylist()
    ['b', 'd', 'c', 'a']
    """
    check_choice("out_of_range", out_of_range, ("raise", "clip"))
    if len(columns) not in MAX_BITS:
        raise InputError(f"columns is {columns!r}; a curve needs 2 or 3")
    if is_dask_frame(table):
        return _sorted_partitions(table, list(columns), bits, bounds, out_of_range, device, cubic)
    if not is_frame(table):
        raise WiringError(
            f"hilbert_sort(table=...) needs an Arrow table or a DataFrame, but got {type(table).__name__}"
        )
    table = in_memory(table)
    return take_rows(table, row_order(table, columns, bits, bounds, out_of_range, device, cubic))


def row_order(
    table: Any,
    columns: Sequence[Any],
    bits: int | None,
    bounds: Any,
    out_of_range: OutOfRange,
    device: str | None,
    cubic: bool,
) -> Array:
    """The order that `hilbert_sort` gives the rows of a table in memory."""
    check_integer("the number of rows", len(table), 0, INT32_MAX)
    points = _moved(complete_points(table, columns), resolve_device(device))
    order = to_host(order_of(points, bits, bounds, out_of_range, None, cubic=cubic))
    if points.rows is None:
        return order
    return np.concatenate([points.rows[order], np.delete(np.arange(len(table)), points.rows)])


@hilbert_sort._infers
def _sorted_type(table: Any, columns: Any, **options: Any) -> Any:
    return table if isinstance(table, type) and issubclass(table, ArrowTable) else Any


def _moved(points: Points, device: Device) -> Points:
    return points._replace(columns=[to_device(column, device) for column in points.columns])


def _sorted_partitions(
    frame: Any,
    columns: list[Any],
    bits: int | None,
    bounds: Any,
    out_of_range: OutOfRange,
    device: str | None,
    cubic: bool,
) -> Any:
    from dask import config
    from dask.dataframe import from_delayed
    from dask.delayed import delayed

    if taken := set(_KEYS) & set(frame.columns):
        raise InputError(f"hilbert_sort needs the column name {taken.pop()!r} for itself")
    axes, grid = list(range(len(columns))), given_grid(complete_points(frame._meta, columns), bits, bounds)
    if grid is None:
        extents = table_extents(frame, columns)
        axes, grid = fitted_grid(extents, complete_points(frame._meta, columns).are_integers, bits and int(bits))
    grid = cubic_grid(grid) if cubic else grid
    meta = frame._meta.assign(**_keys(np.empty(0, np.uint64), 0, None, 0, 0))
    # Converting to Delayed plans any earlier sort or set_index now. Planning it during our own sort would deadlock a
    # distributed scheduler.
    keying = delayed(partial(_with_keys, columns, axes, grid, out_of_range, device))
    with config.set({"dataframe.convert-string": False}):  # Otherwise lists and bytes become text.
        keyed = from_delayed(list(starmap(keying, enumerate(frame.to_delayed()))), meta=meta, verify_meta=False)
    # Not a plain `drop`: for a later `head()`, dask's optimizer would drop the keys before it sorts.
    return keyed.sort_values(_KEYS).map_partitions(_without_keys, meta=frame._meta)


def _without_keys(part: Any) -> Any:
    return part.drop(columns=_KEYS)


def table_extents(table: Any, columns: list[Any]) -> Extents:
    """The least and greatest value of each of `columns`, over the rows with no null. Computes a dask DataFrame now."""
    if is_dask_frame(table):
        from dask.base import compute
        from dask.delayed import delayed

        parts = np.array(compute(*(delayed(table_extents)(part, columns) for part in table[columns].to_delayed())))
        return list(zip(parts[..., 0].min(axis=0).tolist(), parts[..., 1].max(axis=0).tolist(), strict=True))
    values = complete_points(table, columns).columns
    extents: Extents = backend("hilbert", values[0]).extents(values)
    return extents


def _with_keys(
    columns: Sequence[Any],
    axes: Sequence[int],
    grid: Grid,
    out_of_range: OutOfRange,
    device: str | None,
    number: int,
    part: Any,
) -> Any:
    points = complete_points(part, columns).select(axes)
    code_bits = points.dims * grid.bits
    try:
        if grid.lows is None and points.size and not points.are_integers:
            raise InputError(f"the columns {columns} hold floats, but the DataFrame's dtypes say integers")
        points = _moved(points, resolve_device(device))
        codes = to_host(codes_of("hilbert", points, grid, out_of_range, None, integer_type(code_bits, None)))
    except InputError as error:
        raise InputError(f"partition {number}: {error}") from None
    return part.assign(**_keys(codes, code_bits, points.rows, len(part), number))


def _keys(codes: Array, code_bits: int, rows: Array | None, count: int, partition: int) -> dict[str, Array]:
    """The sort keys of a partition of `count` rows, of which `rows` have codes."""
    # Rows without a code come last. Each partition's get their own range, so that they do not all end up in one.
    ranges, all_codes = np.full(count, 2**_RANGE_BITS + partition, np.int64), np.zeros(count, np.uint64)
    complete = slice(None) if rows is None else rows
    ranges[complete], all_codes[complete] = codes >> max(code_bits - _RANGE_BITS, 0), codes
    return dict(zip(_KEYS, (ranges, all_codes, np.arange(count, dtype=np.int64) + (partition << 32)), strict=True))
