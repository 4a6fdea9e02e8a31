"""Where the components of a design lie, and which pins move with them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import (
    from_column,
    pack_column,
    read_metadata,
    required_column,
    table_with_metadata,
    unpack_column,
)
from gpuflow.data.checks import as_array, index_vector, integer_vector
from gpuflow.data.device import Device, resolve_device, to_device
from gpuflow.data.row_order import check_row_order, row_checksums
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Placement(Value):
    """The components of a design, in the order of its DEF file and in database units."""

    names: pa.Array
    locations: Array
    """int32 rows of `x, y`: the lower left corner of each component."""
    owners: Array
    """The component of each row of the design's pins, or -1 for one of the design's own pins."""
    offsets: Array
    """For each row of the pins, `x, y` from its component's location, or else from the origin."""

    def __init__(
        self, names: pa.Array, locations: Any, owners: Any, offsets: Any, *, device: str | None = None
    ) -> None:
        target = resolve_device(device)
        owners = index_vector(integer_vector(owners, "owners", target) + 1, "owners + 1", len(names) + 1, target) - 1
        locations = _points(locations, "locations", len(names), target)
        offsets = _points(offsets, "offsets", len(owners), target)
        self.__setstate__({"names": names, "locations": locations, "owners": owners, "offsets": offsets})

    def _at(self, locations: Any) -> Self:
        moved = _points(locations, "locations", len(self.names), self.device)
        return self._assemble(**self.__getstate__() | {"locations": moved})

    def _pin_points(self) -> Array:
        xp = namespace(self.owners)
        return xp.concatenate([xp.zeros((1, 2), np.int64), self.locations])[self.owners + 1] + self.offsets

    def to_arrow(self) -> pa.Table:
        """One row for each component: `name`, `x`, `y`."""
        columns = {"name": self.names, "x": self.locations[:, 0], "y": self.locations[:, 1]}
        pins = {"owners": pack_column(self.owners), "offsets": pack_column(self.offsets)}
        checksums = row_checksums({axis: columns[axis] for axis in "xy"})
        return table_with_metadata(columns, "Placement", _VERSION, checksums=checksums, **pins)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "Placement", _VERSION)
        if "owners" not in metadata:
            raise InputError("the table has lost the metadata that to_arrow gave it")
        locations = np.column_stack([from_column(required_column(table, name), name) for name in "xy"])
        for axis, name in enumerate("xy"):
            check_row_order(locations[:, axis], name, metadata)
        owners, offsets = (from_column(unpack_column(metadata[name]), name) for name in ("owners", "offsets"))
        return cls(required_column(table, "name").combine_chunks(), locations, owners, offsets, device=device)

    def summary(self) -> dict[str, Any]:
        return {"components": len(self.names)}


def _points(values: Any, name: str, count: int, device: Device) -> Array:
    points = as_array(values, name)
    if points.shape != (count, 2) or points.dtype.kind not in "iuf":
        raise InputError(f"{name} must be {count:,} rows of x, y, not {points.dtype} of shape {points.shape}")
    xp = namespace(points)
    if not (abs(points.astype(np.float64, copy=False)) < INT32_MAX).all():
        raise InputError(f"{name} must be finite and below {INT32_MAX:,}")
    return to_device((xp.rint(points) if points.dtype.kind == "f" else points).astype(np.int32, order="C"), device)
