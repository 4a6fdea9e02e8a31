"""The grid that the maze router searches."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, read_metadata, required_column, table_with_metadata
from gpuflow.data.checks import as_array, first_true
from gpuflow.data.device import Device, resolve_device, to_device
from gpuflow.data.row_order import check_row_order, row_checksums
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.maze.jobs import MAX_LAYERS, SIDE_BITS, TILE
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, to_host

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False, init=False)
class CostGrid(Value):
    """Layers of cells, with a price for each step between neighbors. A negative price blocks the step."""

    wire: Array
    """int32 `[layer, x, y]`: the step to the next cell in the layer's direction."""
    via: Array
    """int32 `[layer, x, y]`: the step to the layer above."""
    directions: str
    """For each layer `x` or `y`, or `-` if it has no wires."""

    def __init__(self, wire: Any, via: Any, directions: str, *, device: str | None = None) -> None:
        wire, via, target = as_array(wire, "wire"), as_array(via, "via"), resolve_device(device)
        check_layers("wire", wire.shape, directions)
        if via.shape != wire.shape:
            raise InputError(f"via has shape {via.shape}, but wire has {wire.shape}")
        prices = {"wire": _prices(wire, "wire", target), "via": _prices(via, "via", target)}
        self.__setstate__({**prices, "directions": directions})

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of layers, and of cells along x and along y."""
        layers, width, height = self.wire.shape
        return layers, width, height

    def to_arrow(self) -> pa.Table:
        """One row for each cell, in the order of the arrays: `wire` and `via`."""
        columns = {"wire": to_host(self.wire).reshape(-1), "via": to_host(self.via).reshape(-1)}
        metadata = {"shape": self.shape, "directions": self.directions, "checksums": row_checksums(columns)}
        return table_with_metadata(columns, "CostGrid", _VERSION, **metadata)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "CostGrid", _VERSION)
        wire, via = (grid_column(table, name, metadata) for name in ("wire", "via"))
        return cls(wire, via, metadata["directions"], device=device)

    def summary(self) -> dict[str, Any]:
        return dict(zip(("layers", "width", "height"), self.shape, strict=True))


def check_layers(name: str, shape: tuple[int, ...], directions: object) -> None:
    """Raise unless a grid of this shape is within the limits, and `directions` has a letter for each layer."""
    if len(shape) != 3 or 0 in shape:
        raise InputError(f"{name} must be indexed [layer, x, y] and not be empty, but has shape {shape}")
    if shape[0] > MAX_LAYERS:
        raise InputError(f"{name} has {shape[0]:,} layers; the limit is {MAX_LAYERS}")
    if max(shape) > 1 << SIDE_BITS or shape[1] * shape[2] > INT32_MAX * TILE:
        limits = f"{1 << SIDE_BITS:,} cells a side and {INT32_MAX * TILE:,} a layer"
        raise InputError(f"{name} has shape {shape}; the limits are {limits}")
    if not isinstance(directions, str) or len(directions) != shape[0] or set(directions) - set("xy-"):
        raise InputError(f"directions is {directions!r}; it needs 'x', 'y' or '-' for each of the {shape[0]} layers")


def grid_column(table: pa.Table, name: str, metadata: dict[str, Any]) -> Array:
    """A column with a row for each cell, in the shape that `metadata` records."""
    if "shape" not in metadata or np.prod(metadata["shape"]) != table.num_rows:
        raise InputError("the table has lost rows or metadata since to_arrow made it")
    cells = from_column(required_column(table, name), name)
    check_row_order(cells, name, metadata)
    return cells.reshape(metadata["shape"])


def _prices(array: Array, name: str, device: Device) -> Array:
    if array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integers, not {array.dtype}")
    if not np.can_cast(array.dtype, np.int32):
        if int(array.max()) > INT32_MAX:
            cell = tuple(map(int, np.unravel_index(first_true(array.reshape(-1) > INT32_MAX), array.shape)))
            raise InputError(f"{name}{list(cell)} is {int(array[cell]):,}; the limit is {INT32_MAX:,}")
        array = array.clip(-1, None) if array.dtype.kind == "i" else array
    return to_device(namespace(array).ascontiguousarray(array, np.int32), device)
