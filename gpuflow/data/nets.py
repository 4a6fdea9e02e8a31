"""The pins that routes must connect."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, read_metadata, required_column, table_with_metadata
from gpuflow.data.checks import as_array, check_integer, first_true, index_vector, integer_vector
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.maze.jobs import Netlist
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, to_host

_VERSION = 1
_COORDINATES = ("layer", "x", "y")


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Nets(Value):
    """Sets of pins on a grid. Net `n` has `pins[offsets[n]:offsets[n + 1]]`."""

    offsets: Array
    pins: Array
    """int32 rows of `layer, x, y`."""
    groups: Array | None
    """A label for each row. The rows of a net with equal labels are one pin, and a route needs only one of them."""

    def __init__(self, offsets: Any, pins: Any, *, groups: Any = None, device: str | None = None) -> None:
        target = resolve_device(device)
        pins = as_array(pins, "pins")
        if pins.size == 0:
            pins = np.empty((0, 3), np.int32)
        if pins.ndim != 2 or pins.shape[1] != 3 or pins.dtype.kind not in "iu":
            raise InputError(f"pins must be integer rows of (layer, x, y), not {pins.dtype} of shape {pins.shape}")
        check_integer("the number of pins", len(pins), 0, INT32_MAX - 1)
        offsets = index_vector(offsets, "offsets", len(pins) + 1, target)
        if not len(offsets) or int(offsets[0]) != 0 or int(offsets[-1]) != len(pins):
            raise InputError(f"offsets must run from 0 to the number of pins, {len(pins):,}")
        if (falls := offsets[1:] < offsets[:-1]).any():
            raise InputError(f"offsets must not fall, but net {first_true(falls)} ends before it begins")
        if groups is not None:
            groups = integer_vector(groups, "groups", target)
            if len(groups) != len(pins):
                raise InputError(f"groups has {len(groups):,} labels, but there are {len(pins):,} rows of pins")
        if not np.can_cast(pins.dtype, np.int32):
            _refuse_outside(offsets, pins, (INT32_MAX,) * 3, "any grid", str)
        pins = to_device(namespace(pins).ascontiguousarray(pins, np.int32), target)
        self.__setstate__({"offsets": offsets, "pins": pins, "groups": groups})

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def split(self, parts: int) -> list[Self]:
        """At most `parts` runs of consecutive nets, with about equally many pins. `Routes.concat` joins the results."""
        parts = min(check_integer("parts", parts, 1, INT32_MAX), max(len(self), 1))
        offsets = to_host(self.offsets)
        cuts = np.searchsorted(offsets, np.arange(1, parts) * len(self.pins) // parts)
        bounds = sorted({0, *cuts.tolist(), len(self)}) if len(self) else [0, 0]
        return [
            self._assemble(
                offsets=self.offsets[first : last + 1] - offsets[first],
                pins=self.pins[offsets[first] : offsets[last]],
                groups=None if self.groups is None else self.groups[offsets[first] : offsets[last]],
            )
            for first, last in pairwise(bounds)
        ]

    def to_arrow(self) -> pa.Table:
        """One row for each point: `net`, `layer`, `x`, `y`, and `group` if there are groups."""
        columns = {"net": self._row_nets(), **dict(zip(_COORDINATES, to_host(self.pins).T, strict=True))}
        groups = {} if self.groups is None else {"group": self.groups}
        return table_with_metadata(columns | groups, "Nets", _VERSION, nets=len(self))

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """Also takes any table with the columns of `to_arrow`, in any order of rows."""
        count = read_metadata(table, "Nets", _VERSION).get("nets")
        net, *coordinates = (from_column(required_column(table, name), name) for name in ("net", *_COORDINATES))
        net = index_vector(net, "net", INT32_MAX if count is None else count, "cpu")
        order = np.argsort(net, kind="stable")
        offsets = np.r_[0, np.bincount(net, minlength=count or 0).cumsum()]
        groups = from_column(table["group"], "group")[order] if "group" in table.column_names else None
        return cls(offsets, np.column_stack(coordinates)[order], groups=groups, device=device)

    def summary(self) -> dict[str, Any]:
        return {"nets": len(self), "pins": len(self.pins)}

    def _row_nets(self) -> Array:
        """The net of each row, on the host."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(to_host(self.offsets)))

    def _netlist(self) -> Netlist:
        """The nets on the host, with each pin's access points adjacent."""
        points, offsets = to_host(self.pins), to_host(self.offsets)
        starts = np.arange(len(points))
        if self.groups is not None and len(points):
            nets, groups = self._row_nets(), to_host(self.groups)
            order = np.lexsort((groups, nets))
            points, groups = points[order], groups[order]
            starts = np.flatnonzero(np.r_[True, (groups[1:] != groups[:-1]) | (nets[1:] != nets[:-1])])
            offsets = np.searchsorted(starts, offsets)
        bounds = np.r_[starts, len(points)]
        return Netlist(points, np.column_stack([bounds[:-1], bounds[1:]]), offsets)

    def _check_inside(self, shape: tuple[int, int, int], name_of: Callable[[int], str] = str) -> None:
        _refuse_outside(self.offsets, self.pins, shape, f"the grid of shape {shape}", name_of)


def _refuse_outside(
    offsets: Array, pins: Array, shape: tuple[int, ...], grid: str, name_of: Callable[[int], str]
) -> None:
    outside = ((pins < 0) | (pins >= namespace(pins).asarray(shape))).reshape(-1)
    if outside.any():
        row = first_true(outside) // 3
        net = int(np.searchsorted(to_host(offsets), row, side="right")) - 1
        raise InputError(f"net {name_of(net)} has a pin at (layer, x, y) = {tuple(pins[row].tolist())}, outside {grid}")
