"""The result of routing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, read_stamp, required_column, stamped_table, unpack_column
from gpuflow.data.checks import as_array, first_true, index_vector, integer_vector
from gpuflow.data.device import device_of, resolve_device, to_device, to_host
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.arrays import INT32_MAX, Array, namespace

_VERSION = 1
_COLUMNS = ("net", "l1", "x1", "y1", "l2", "x2", "y2")


@dataclass(frozen=True, eq=False, repr=False)
class Routes(Value):
    """A tree of wires and vias for each net."""

    segments: Array
    """int32 rows of `net, l1, x1, y1, l2, x2, y2`, by net: straight wires and via stacks, the lower end first."""
    costs: Array
    """The cost of each net, or -1 if it is unrouted."""

    def __post_init__(self) -> None:
        segments = as_array(self.segments, "segments")
        if segments.ndim != 2 or segments.shape[1] != len(_COLUMNS):
            raise InputError(f"segments must be rows of {', '.join(_COLUMNS)}, but has shape {segments.shape}")
        device = device_of(segments)
        costs = integer_vector(self.costs, "costs", device).astype(np.int64, copy=False)
        segments = index_vector(segments.reshape(-1), "segments.flat", INT32_MAX, device).reshape(segments.shape)
        nets = index_vector(segments[:, 0], "net", len(costs), device)
        spans = segments[:, 4:] - segments[:, 1:4]
        if (crooked := ((spans != 0).sum(axis=1) != 1) | (spans.sum(axis=1) < 0)).any():
            row = segments[first_true(crooked)].tolist()
            raise InputError(f"net {row[0]} has the segment {row[1:]}, which does not rise in exactly one coordinate")
        self.__setstate__({"segments": segments[namespace(nets).argsort(nets, kind="stable")], "costs": costs})

    def __len__(self) -> int:
        return len(self.costs)

    @property
    def unrouted(self) -> Array:
        """The nets that cannot be connected. They have no segments."""
        return namespace(self.costs).flatnonzero(self.costs < 0)

    @property
    def wirelength(self) -> int:
        """The number of steps within layers."""
        return int((self.segments[:, 5:] - self.segments[:, 2:4]).sum())

    @property
    def vias(self) -> int:
        """The number of steps between layers."""
        return int((self.segments[:, 4] - self.segments[:, 1]).sum())

    @property
    def score(self) -> int:
        """The summed cost of the routed nets."""
        return int(self.costs.clip(0, None).sum())

    @classmethod
    def concat(cls, parts: Iterable["Routes"]) -> Self:
        """The routes of the chunks from `Nets.split` as one, with the nets numbered through, where the first lives."""
        parts = list(parts)
        if not parts or not all(isinstance(part, Routes) for part in parts):
            raise InputError(f"concat needs one or more Routes, but got {[type(part).__name__ for part in parts]}")
        parts = [part.to(parts[0].device) for part in parts]
        xp = namespace(parts[0].costs)
        segments = xp.concatenate([part.segments for part in parts])
        rows = nets = 0
        for part in parts:
            segments[rows : rows + len(part.segments), 0] += nets
            rows, nets = rows + len(part.segments), nets + len(part)
        return cls._assemble(segments=segments, costs=xp.concatenate([part.costs for part in parts]))

    def to_arrow(self) -> pa.Table:
        """One row for each straight wire or via stack: `net, l1, x1, y1, l2, x2, y2`."""
        columns = dict(zip(_COLUMNS, to_host(self.segments).T, strict=True))
        return stamped_table(columns, "Routes", _VERSION, costs=pack_column(self.costs))

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        stamp = read_stamp(table, "Routes", _VERSION)
        if "costs" not in stamp:
            raise InputError("the table has lost the metadata that to_arrow gave it; use Routes(segments, costs)")
        segments = np.column_stack([from_column(required_column(table, name), name) for name in _COLUMNS])
        return cls(to_device(segments, resolve_device(device)), unpack_column(stamp["costs"]))

    def _summary(self) -> dict[str, Any]:
        figures = {"wirelength": self.wirelength, "vias": self.vias, "score": self.score}
        return {"nets": len(self), "unrouted": len(self.unrouted), **figures}
