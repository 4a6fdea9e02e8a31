"""Route guides: for each net, the rectangles within which a detailed router is to wire it."""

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
from gpuflow.data.checks import as_array, first_true, index_vector
from gpuflow.data.design import Design, checked_names
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.route.coverage import Pins, cell_rectangles
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, to_host

_VERSION = 1
_CORNERS = ("x0", "y0", "x1", "y1")


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Guides(Value):
    """The content of a guide file. It comes from `read_guides` or from `Routes.guides`."""

    names: pa.Array
    """Of the nets."""
    layer_names: tuple[str, ...]
    rectangles: Array
    """int32 rows of `net, layer, x0, y0, x1, y1`, by net, in database units."""

    def __init__(self, names: Any, layer_names: Any, rectangles: Any, *, device: str | None = None) -> None:
        target, rows, layer_names = resolve_device(device), as_array(rectangles, "rectangles"), tuple(layer_names)
        if rows.ndim != 2 or rows.shape[1] != 6 or rows.dtype.kind not in "iu":
            raise InputError(
                f"rectangles must be integer rows of net, layer, x0, y0, x1, y1, not of shape {rows.shape}"
            )
        if rows.size and not -INT32_MAX <= int(rows.min()) <= int(rows.max()) <= INT32_MAX:
            raise InputError(f"rectangles must have coordinates up to {INT32_MAX:,}")
        names, rows = checked_names(names, len(names)), to_device(rows.astype(np.int32), target)
        nets = index_vector(rows[:, 0], "net", len(names), target)
        index_vector(rows[:, 1], "layer", len(layer_names), target)
        if (empty := (rows[:, 2:4] >= rows[:, 4:]).any(axis=1)).any():
            net, _, *corners = rows[first_true(empty)].tolist()
            raise InputError(f"net {names[net]} has the empty rectangle {corners}")
        rows = rows[namespace(rows).argsort(nets, kind="stable")]
        self.__setstate__({"names": names, "layer_names": layer_names, "rectangles": rows})

    @classmethod
    def _covering(cls, design: Design, segments: Array) -> Self:
        xp, geometry, nets = namespace(segments), design.geometry, design.nets
        rows = cell_rectangles(
            segments, Pins(nets.pins, nets.offsets, nets.groups), design._layer_ranges(), design.shape
        )
        for column, bounds in ((2, geometry.x_bounds), (3, geometry.y_bounds)):
            if max(map(abs, bounds)) > INT32_MAX:
                raise InputError(f"guides have coordinates up to {INT32_MAX:,}, but the grid reaches beyond")
            borders = xp.asarray(bounds, np.int32)
            rows[:, column], rows[:, column + 2] = borders[rows[:, column]], borders[rows[:, column + 2] + 1]
        layer_names = tuple(dict.fromkeys(geometry.layer_names))
        rows[:, 1] = xp.asarray([layer_names.index(name) for name in geometry.layer_names], np.int32)[rows[:, 1]]
        return cls._assemble(names=design.names, layer_names=layer_names, rectangles=rows)

    def _cells_in(self, design: Design) -> tuple[Array, Array]:
        """The rectangles as a design numbers its nets, layers and cells, with -1 for a name that it lacks and with
        the upper cells included; and whether each lies on the borders of cells."""
        xp, geometry = namespace(self.rectangles), design.geometry
        rows, on_grid = self.rectangles.copy(), xp.ones(len(self.rectangles), np.bool_)
        layers = [geometry.layer_names.index(name) if name in geometry.layer_names else -1 for name in self.layer_names]
        rows[:, 0], rows[:, 1] = design._numbers_of(self.names)[rows[:, 0]], xp.asarray(layers, np.int32)[rows[:, 1]]
        for column, bounds in ((2, geometry.x_bounds), (3, geometry.y_bounds)):
            borders, low, high = (
                xp.asarray(bounds, np.int64),
                *(rows[:, at].astype(np.int64) for at in (column, column + 2)),
            )
            first = (xp.searchsorted(borders, low, side="right") - 1).clip(0, len(bounds) - 2)
            last = (xp.searchsorted(borders, high) - 1).clip(0, len(bounds) - 2)
            # The last cell is larger than the others, and a rectangle may end where one of their size would.
            is_cut = (last == len(bounds) - 2) & (high == bounds[-2] + bounds[1] - bounds[0])
            on_grid &= (borders[first] == low) & ((borders[last + 1] == high) | is_cut)
            rows[:, column], rows[:, column + 2] = first, last
        return rows, on_grid

    def to_arrow(self) -> pa.Table:
        """One row for each rectangle: `net` and `layer` by name, and `x0, y0, x1, y1`."""
        nets, layers, *corners = np.ascontiguousarray(to_host(self.rectangles).T)
        columns = {"net": self.names.take(nets), "layer": pa.array(self.layer_names, pa.string()).take(layers)}
        columns |= dict(zip(_CORNERS, corners, strict=True))
        return table_with_metadata(columns, "Guides", _VERSION, names=pack_column(self.names), layers=self.layer_names)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """Also takes any table with the columns of `to_arrow`."""
        import pyarrow.compute as pc

        metadata = read_metadata(table, "Guides", _VERSION)
        nets, layers = (required_column(table, name).cast(pa.large_string()) for name in ("net", "layer"))
        names = unpack_column(metadata["names"]) if metadata else nets.unique()
        layer_names = pa.array(metadata["layers"], pa.large_string()) if metadata else layers.unique()
        columns = {"net": pc.index_in(nets, names), "layer": pc.index_in(layers, layer_names)}
        columns |= {name: required_column(table, name) for name in _CORNERS}
        rows = np.column_stack([from_column(column, name) for name, column in columns.items()])
        return cls(names, layer_names.to_pylist(), rows, device=device)

    def summary(self) -> dict[str, Any]:
        return {"guided_nets": len(self.names), "rectangles": len(self.rectangles)}
