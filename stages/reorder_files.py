"""The steps that the reordering of files needs beside `hilbert_order` and `reorder`."""

import importlib.util
import os
from typing import Any

import pyarrow as pa

from gpuflow.data.graph import Graph
from gpuflow.data.kinds import take_rows
from gpuflow.engine.stage import stage
from gpuflow.errors import GpuflowError, InputError
from gpuflow.formats.files import PathLike, locate, suffix_of
from gpuflow.stages.hilbert_sort import hilbert_sort, row_order


@stage
def check_coordinates(graph: Graph, points: Any) -> Any:
    """`points`, if there is one for each vertex."""
    if graph.shape != (len(points),) * 2:
        raise InputError(f"there are {len(points):,} points for a graph of shape {graph.shape}; each vertex needs one")
    return points


@stage
def numbered_for(path: PathLike, ordered: Graph, original: Graph) -> Graph:
    """`ordered` as it is to be written to `path`.

    Parquet holds both the new numbers and the old. An edge list holds one or the other, and gets the new ones unless
    the vertices had labels of their own.
    """
    from gpuflow.formats.tables import is_parquet

    return ordered if is_parquet(path) or original.row_ids is not None else ordered._with(row_ids=None, col_ids=None)


@stage
def sort_table_file(
    path: PathLike, output: PathLike, *, columns: list[str] | None, bits: int | None, device: str | None
) -> dict[str, Any]:
    """Sort a Parquet file, a CSV file or a folder of Parquet files into `output`. Returns figures for `summarize`."""
    from gpuflow.formats import tables
    from gpuflow.formats.points import choose_columns

    system, inner = locate(path)
    if system.isdir(inner):
        return _sort_data_set(os.fspath(path), os.fspath(output), columns, bits, device)
    if suffix_of(path) not in tables.SUFFIXES:
        raise InputError(f"{path}: a table ends with one of {', '.join(tables.SUFFIXES)}, and a graph needs --points")
    source = tables.read(path)
    table = source.table
    positions = choose_columns(table.column_names, columns)
    coordinates = source.numbers(positions)
    if tables.is_parquet(output):
        for at, field, column in zip(positions, coordinates.schema, coordinates.columns, strict=True):
            table = table.set_column(at, field, column)
    order = row_order(coordinates, coordinates.column_names, bits, None, "raise", device)
    tables.write(source._replace(table=take_rows(table, order)), output)
    return {"rows": len(table), "columns": ",".join(coordinates.column_names)}


def _sort_data_set(
    path: str, output: str, columns: list[str] | None, bits: int | None, device: str | None
) -> dict[str, Any]:
    from gpuflow.formats.points import choose_columns

    if importlib.util.find_spec("pandas") is None:
        raise GpuflowError("sorting a folder of Parquet files needs pandas: install gpuflow's extra dataframe")
    from dask.dataframe import read_parquet

    system, inner = locate(output)
    if system.exists(inner):
        raise InputError(f"{output} exists; a sorted data set needs a new folder")
    try:
        frame = read_parquet(path, dtype_backend="pyarrow")
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    names = [frame.columns[at] for at in choose_columns(list(frame.columns), columns)]
    hilbert_sort(frame, names, bits=bits, device=device).to_parquet(output, write_index=frame.index.name is not None)
    return {"rows": len(frame), "columns": ",".join(names)}
