"""The stages that reorder a file of points, so that each point keeps its attributes."""

from typing import Any

from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.permutation import Permutation
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError, warn_of_input
from gpuflow.formats.files import PathLike, suffix_of
from gpuflow.kernels.runtime.arrays import to_host
from gpuflow.pipelines.file_names import is_same_file


def is_point_file(path: PathLike) -> bool:
    """Whether the suffix is that of points, and not of a table."""
    from gpuflow.formats import tables
    from gpuflow.formats.points import reader

    return suffix_of(path) in reader.SUFFIXES and suffix_of(path) not in (*tables.SUFFIXES, ".mtx")


@stage
def read_point_file(path: PathLike, *, output: PathLike | None, columns: list[str] | None, decimal: str) -> Any:
    """The points, and all their attributes if they are to be written to `output`, which is checked now."""
    from gpuflow.formats.points import reader, writer
    from gpuflow.formats.text.delimited import check_dialect_options

    check_dialect_options(None, None, decimal)
    points = reader.read(path, None, columns, reader.TextOptions(decimal=decimal), () if output is None else True)
    if output is not None and (lost := ", ".join(map(repr, writer.left_out(points, output)))):
        if is_same_file(path, output):
            raise InputError(f"cannot write {output}: it would lose its {lost}; give the output another name")
        warn_of_input(f"{path}: {output} is written without {lost}")
    return points


@stage
def coordinates_on(points: Any, *, device: str | None) -> Any:
    return to_device(points.coordinates, resolve_device(device))


@stage
def write_point_file(points: Any, permutation: Permutation, output: PathLike, *, keep_axes: bool) -> dict[str, Any]:
    """Write what `read_point_file` gave, in a new order. Returns figures for `summarize`.

    With `keep_axes` the file's own x stays x, in whatever order its coordinates were chosen.
    """
    from gpuflow.formats.points import writer

    writer.write(points.in_axis_order() if keep_axes else points, output, to_host(permutation.order))
    return {"rows": len(permutation), "columns": ",".join(points.names[: points.coordinates.shape[1]])}
