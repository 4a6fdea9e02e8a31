"""LAS and LAZ point clouds, through laspy."""

import io
from typing import IO, Any

import numpy as np

from gpuflow.errors import InputError
from gpuflow.formats.extras import import_extra, refusals_of
from gpuflow.kernels.runtime.arrays import Array

MAGIC = b"LASF"


def read(content: bytearray) -> Any:
    """A `laspy.LasData`."""
    laspy = import_extra("laspy", "las")
    with refusals_of("laspy"), laspy.open(io.BytesIO(content)) as reader:
        header = reader.header
        if header.are_points_compressed:
            import_extra("lazrs", "las")
        else:  # laspy would only log that points are missing.
            found = max(len(content) - header.offset_to_point_data, 0) // header.point_format.size
            if found < header.point_count:
                raise InputError(f"the header promises {header.point_count:,} points, but the file has {found:,}")
        return reader.read()


def names_of(cloud: Any) -> list[str]:
    """The scaled coordinates stand in for the stored integers."""
    return ["x", "y", "z", *(name for name in cloud.point_format.dimension_names if name not in ("X", "Y", "Z"))]


def column(cloud: Any, name: str) -> Array:
    return np.ascontiguousarray(cloud[name])


def write(file: IO[bytes], cloud: Any, order: Array, compressed: bool) -> None:
    """The same header and records, in `order`. COPC's index of the old order is left out."""
    laspy = import_extra("laspy", "las")
    if compressed:
        import_extra("lazrs", "las")
    with refusals_of("laspy"):
        header = cloud.header
        for records in (header.vlrs, header.evlrs or []):
            records[:] = [record for record in records if record.user_id != "copc"]
        laspy.LasData(header, cloud.points[order]).write(content := io.BytesIO(), do_compress=compressed)
    file.write(content.getbuffer())
