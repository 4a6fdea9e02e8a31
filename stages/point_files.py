"""Reading and writing files of points."""

from collections.abc import Sequence
from typing import Any

from gpuflow.data.device import resolve_device, to_device
from gpuflow.engine.trace.stage import stage
from gpuflow.formats.files import PathLike
from gpuflow.kernels.runtime.arrays import to_host
from gpuflow.stages.graph_files import PathT


@stage
def read_points(
    path: PathLike,
    *,
    format: str | None = None,
    device: str | None = None,
    columns: Sequence[str | int] | None = None,
    attributes: Sequence[str | int] | bool = False,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str = ".",
) -> Any:
    r"""Read a file or URL of points as an `(n, 2)` or `(n, 3)` array, NumPy or CuPy as `device` says.

    The content decides the format, else the suffix, unless `format` names it: xyz, xy, csv, co, mtx, npy, parquet,
    ply, las, laz, or a mesh format of `read_graph`. `columns` has the names or positions of the coordinates; by default
    they are those called x, y and z, or longitude and latitude, or else all but an id. `header`, `delimiter` and
    `decimal` are as for `read_graph`.

    With `attributes`, the names or positions of other columns or True for all, the result is an Arrow table on the
    host: the coordinates as x, y and z, and then those attributes.

    Complexity: linear in the size of the file, on the host.

    >>> import pathlib, tempfile
    >>> import gpuflow as gf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "cities.csv").write_text("name,lat,lon\nOslo,59.9,10.7\nLima,-12.0,-77.0\n")
    ...     gf.read_points(f"{folder}/cities.csv").tolist()
    [[10.7, 59.9], [-77.0, -12.0]]
    """
    from gpuflow.formats.points import reader as points
    from gpuflow.formats.text.delimited import check_dialect_options

    check_dialect_options(delimiter, None, decimal)
    target = resolve_device(device)
    found = points.read(path, format, columns, points.TextOptions(header, delimiter, decimal), attributes or ())
    return to_device(found.coordinates, target) if attributes is False else found.table()


@stage
def write_points(points: Any, path: PathT) -> PathT:
    """Write what `read_points` gave as .xyz, .xy, .csv, .npy, .parquet or .ply. Returns `path`."""
    from gpuflow.formats.points import point_file, writer

    writer.write(point_file.PointFile(to_host(points)), path)
    return path
