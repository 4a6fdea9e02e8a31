"""The stages that reordering a file needs in addition to `hilbert_order` and `reorder`."""

import importlib.util
from typing import Any

from gpuflow.data.array_interop import take_rows
from gpuflow.data.checks import check_choice
from gpuflow.data.graph import Graph
from gpuflow.data.grid import Extents
from gpuflow.data.points import as_points
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import GpuflowError, InputError
from gpuflow.formats.files import PathLike, locate, suffix_of
from gpuflow.kernels.runtime.arrays import backend
from gpuflow.stages.hilbert_sort import hilbert_sort, row_order, table_extents


@stage
def check_coordinates(graph: Graph, points: Any) -> Any:
    """`points`, if there is one for each vertex."""
    if graph.shape != (len(points),) * 2:
        raise InputError(f"there are {len(points):,} points for a graph of shape {graph.shape}; each vertex needs one")
    return points


@stage
def bounds_for(points: Any, bits: int | None) -> Any:
    """The points' own bounds if `bits` is given. A file's integers are coordinates like any other, not cell numbers."""
    return None if bits is None else _as_bounds(backend("hilbert", points).extents(as_points(points).columns))


def _as_bounds(extents: Extents) -> Any:
    return list(zip(*((low, high) if low <= high else (0, 0) for low, high in extents), strict=True))


def is_folder(path: PathLike) -> bool:
    system, inner = locate(path)
    return bool(system.isdir(inner))


@stage
def numbered_for(ordered: Graph, original: Graph, path: PathLike) -> Graph:
    """`ordered` as it is to be written to `path`.

    Parquet holds both the new numbers and the old. An edge list holds one or the other, and gets the new ones unless
    the vertices had labels of their own.
    """
    from gpuflow.formats.tables import is_parquet

    return ordered if is_parquet(path) or original.row_ids is not None else ordered._with(row_ids=None, col_ids=None)


@stage
def sort_table_file(
    path: PathLike,
    *,
    output: PathLike,
    columns: list[str] | None,
    decimal: str,
    bits: int | None,
    cubic: bool,
    device: str | None,
) -> dict[str, Any]:
    """Sort a Parquet or CSV file into `output`. Returns figures for `summarize`."""
    from gpuflow.formats import tables
    from gpuflow.formats.points.reader import choose_columns

    if suffix_of(path) not in tables.SUFFIXES:
        raise InputError(f"{path}: a table ends with one of {', '.join(tables.SUFFIXES)}, and a graph needs --points")
    check_choice("decimal", decimal, (".", ","))
    source = tables.read(path)
    table = source.table
    positions = choose_columns(table.column_names, columns)
    coordinates = source.numbers(positions, decimal)
    if tables.is_parquet(output):
        for at, field, column in zip(positions, coordinates.schema, coordinates.columns, strict=True):
            table = table.set_column(at, field, column)
    names = coordinates.column_names
    bounds = None if bits is None else _as_bounds(table_extents(coordinates, names))
    order = row_order(coordinates, names, bits, bounds, "raise", device, cubic)
    tables.write(source._replace(table=take_rows(table, order)), output)
    return {"rows": len(table), "columns": ",".join(names)}


@stage
def sort_data_set(
    path: PathLike, output: PathLike, *, columns: list[str] | None, bits: int | None, cubic: bool, device: str | None
) -> dict[str, Any]:
    """Like `sort_table_file`, for folders."""
    from gpuflow.formats.points.reader import choose_columns

    if importlib.util.find_spec("pandas") is None:
        raise GpuflowError("sorting a folder of Parquet files needs pandas: install gpuflow's extra dataframe")
    from gpuflow.formats import data_sets

    system, inner = locate(output)
    if system.exists(inner):
        raise InputError(f"{output} exists; a sorted data set needs a new folder")
    frame, schema = data_sets.read(path)
    names = [frame.columns[at] for at in choose_columns(list(frame.columns), columns)]
    bounds = None if bits is None else _as_bounds(table_extents(frame, names))
    ordered = hilbert_sort(frame, names, bits=bits, bounds=bounds, cubic=cubic, device=device)
    return {"rows": data_sets.write(ordered, schema, output), "columns": ",".join(names)}
