"""Writing points, with the attributes that the format has a place for."""

import io
from typing import IO

import numpy as np
import pyarrow as pa

from gpuflow.data.array_interop import take_rows
from gpuflow.errors import InputError
from gpuflow.formats import tables
from gpuflow.formats.files import PathLike, suffix_of, writing
from gpuflow.formats.points import las, ply
from gpuflow.formats.points.point_file import PointFile
from gpuflow.formats.text.delimited import write_rows
from gpuflow.kernels.runtime.arrays import Array

_FORMATS = {f".{name}": name for name in ("xyz", "xy", "csv", "npy", "parquet", "ply", "las")}
_FORMATS |= {".coords": "xyz", ".tsv": "csv", ".pq": "parquet", ".laz": "las"}


def left_out(points: PointFile, path: PathLike) -> list[str]:
    """What a file at `path` would lack: attributes, and for PLY other content. Raises if it cannot be written."""
    format = _FORMATS.get(suffix_of(path))
    if format is None:
        raise InputError(f"cannot write {path}: the suffix is none of {', '.join(_FORMATS)}")
    if format == "xy" and points.coordinates.shape[1] == 3:
        raise InputError(f"cannot write {path}: the points have a third coordinate; use .xyz")
    if format == "las" and points.las is None:
        raise InputError(f"cannot write {path}: only the points of a LAS or LAZ file are written as one")
    if format in ("las", "parquet"):
        return []
    table = points.table()
    lost = [name for name in points.attributes if not _holds(format, table[name])]
    return [*lost, *points.other_content] if format == "ply" else lost


def _holds(format: str, column: pa.ChunkedArray) -> bool:
    if format == "csv":
        return not pa.types.is_nested(column.type)
    if (
        format == "npy"
        or column.null_count
        or not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type))
    ):
        return False
    return format != "ply" or ply.holds(column.to_numpy())


def write(points: PointFile, path: PathLike, order: Array | None = None) -> None:
    """Write the points, in `order` if that is given, in the format that the suffix names."""
    lost, format = left_out(points, path), _FORMATS[suffix_of(path)]
    if format == "las":
        with writing(path) as file:
            las.write(file, points.las, slice(None) if order is None else order, suffix_of(path) == ".laz")
        return
    table = points.table(as_spelled=format == "csv").drop_columns([name for name in lost if name in points.attributes])
    table = table if order is None else take_rows(table, order)
    dims = points.coordinates.shape[1]
    if format in ("csv", "xyz", "xy") and points.coordinates.dtype.kind == "f":
        # Text is read back as float64, so print narrower floats with enough digits to round-trip.
        for at in range(dims):
            table = table.set_column(at, table.column_names[at], table.column(at).cast(pa.float64()))
    if format in ("csv", "parquet"):
        tables.write(tables.TableFile(table, ","), path)
        return
    with writing(path) as file:
        if format == "npy":
            # NumPy would write to the descriptor of a compressed file, bypassing the compression.
            np.save(content := io.BytesIO(), np.column_stack([column.to_numpy() for column in table.columns]))
            file.write(content.getbuffer())
        elif format == "ply":
            ply.write_vertices(file, {_word(name): table[name].to_numpy() for name in table.column_names})
        else:
            _write_columns(file, table, dims)


def _write_columns(file: IO[bytes], table: pa.Table, dims: int) -> None:
    attributes = table.column_names[dims:]
    # A comment names the columns, unless they go by position and the third is no attribute that could pass for z.
    if attributes and (dims == 2 or not all(map(str.isdecimal, attributes))):
        file.write(f"# {' '.join(map(_word, table.column_names))}\n".encode())
    for batch in table.to_batches(1 << 20):
        write_rows(file, batch.columns)


def _word(name: str) -> str:
    return "_".join(name.split()) or "_"
