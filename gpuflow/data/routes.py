"""The result of routing."""

from collections.abc import Iterable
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
from gpuflow.data.checks import as_array, check_integer, first_true, index_vector, integer_vector
from gpuflow.data.design import VERSION, Design
from gpuflow.data.device import device_of, resolve_device, to_device
from gpuflow.data.guides import Guides
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.route.closed import closed_edges
from gpuflow.kernels.route.metric import CongestionCost
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, to_host

_COLUMNS = ("net", "l1", "x1", "y1", "l2", "x2", "y2")


@dataclass(frozen=True, eq=False, repr=False)
class Routes(Value):
    """A tree of wires and vias for each net."""

    segments: Array
    """int32 rows of `net, l1, x1, y1, l2, x2, y2`, by net: straight wires and via stacks, the lower end first."""
    costs: Array
    """The cost of each net, or -1 if it is unrouted. For a design, that of its wires and vias."""
    design: Design | None = None
    """What `route` was given. None after `maze_route`."""
    demand: Array | None = None
    """float64 `[layer, x, y]`: how much of the design's capacity is taken."""

    def __post_init__(self) -> None:
        segments = as_array(self.segments, "segments")
        if segments.ndim != 2 or segments.shape[1] != len(_COLUMNS):
            raise InputError(f"segments must be rows of {', '.join(_COLUMNS)}, but has shape {segments.shape}")
        device = device_of(segments)
        design, demand = self.design, self.demand
        if design is not None or demand is not None:
            demand = to_device(as_array(demand, "demand"), device) if demand is not None else None
            if not isinstance(design, Design) or demand is None or demand.shape != design.shape:
                raise InputError("design and demand go together, and must have the same shape")
            design, demand = design.to(device), demand.astype(np.float64, copy=False)
        if design is not None and design.metric.cost_dtype is np.float64:
            costs = to_device(as_array(self.costs, "costs"), device).astype(np.float64, copy=False).reshape(-1)
        else:
            costs = integer_vector(self.costs, "costs", device).astype(np.int64, copy=False)
        segments = index_vector(segments.reshape(-1), "segments.flat", INT32_MAX, device).reshape(segments.shape)
        nets = index_vector(segments[:, 0], "net", len(costs), device)
        spans = segments[:, 4:] - segments[:, 1:4]
        if (bent := ((spans != 0).sum(axis=1) != 1) | (spans.sum(axis=1) < 0)).any():
            row = segments[first_true(bent)].tolist()
            raise InputError(f"net {row[0]} has the segment {row[1:]}, which does not rise in exactly one coordinate")
        if design is not None:
            outside = len(segments) and (to_host(segments[:, 4:].max(axis=0)) >= design.shape).any()
            if outside or len(costs) != len(design.nets):
                raise InputError("the segments or costs do not fit the design's grid and nets")
        segments = segments[namespace(nets).argsort(nets, kind="stable")]
        self.__setstate__({"segments": segments, "costs": costs, "design": design, "demand": demand})

    def __len__(self) -> int:
        return len(self.costs)

    @property
    def unrouted(self) -> Array:
        """The nets that cannot be connected. They have no segments."""
        return namespace(self.costs).flatnonzero(self.costs < 0)

    @property
    def wirelength(self) -> int:
        """The number of steps within layers, or their summed length if the design's edges have lengths."""
        if self.design is not None:
            return int(self.design.metric.extent_of(self.segments).lengths.sum())
        return int((self.segments[:, 5:] - self.segments[:, 2:4]).sum())

    @property
    def vias(self) -> int:
        """The number of steps between layers."""
        if self.design is not None:
            return int(self.design.metric.extent_of(self.segments).vias.sum())
        return int((self.segments[:, 4] - self.segments[:, 1]).sum())

    @property
    def score(self) -> float:
        """The summed cost of the routed nets, and under the ISPD 2024 metric that of congestion too."""
        total: float = self.costs.clip(0, None).sum().item()
        if self.design is not None and isinstance(self.design.metric, CongestionCost):
            return total + self.design.metric.congestion(self.demand, self.design.capacity)
        return total

    @property
    def capacity(self) -> Array:
        """The design's capacity, to set beside `demand`."""
        return self._design("capacity").capacity

    @property
    def overflow(self) -> Array:
        """float64 `[layer, x, y]`: the demand beyond the capacity."""
        design = self._design("overflow")
        overflow = (self.demand - design.capacity).clip(0, None)
        for layer, letter in enumerate(design.directions):
            if letter == "-":
                overflow[layer] = 0
        return overflow

    @property
    def total_overflow(self) -> float:
        """The sum of `overflow`."""
        return float(self.overflow.sum())

    @property
    def max_overflow(self) -> float:
        """The largest `overflow` of any edge."""
        return float(self.overflow.max())

    @property
    def closed_edges_used(self) -> int:
        """How many edges without a track carry a wire, because there is no other way. 0 under the ISPD 2024 metric."""
        design = self._design("closed edges")
        return int((closed_edges(design.capacity, design.directions, design.metric) & (self.overflow > 0)).sum())

    @property
    def guides(self) -> Guides:
        """The routes as rectangles of whole cells, which is how a detailed router takes them."""
        return Guides._covering(self._design("guides"), self.segments)

    def layer_usage(self) -> pa.Table:
        """A row for each layer: `layer`, `direction`, `capacity`, `demand`, `max_overflow`, `total_overflow`."""
        design, overflow = self._design("layers"), self.overflow
        arrays: list[Array] = [self.capacity, self.demand, overflow]
        capacity, demand, total = (to_host(each.sum(axis=(1, 2))) for each in arrays)
        for layer, letter in enumerate(design.directions):  # No edge leaves the last cell.
            beyond = {"x": (layer, -1), "y": (layer, slice(None), -1), "-": layer}[letter]
            capacity[layer] -= float(self.capacity[beyond].sum())
        columns = {"layer": design.geometry.layer_names, "direction": [*design.directions], "capacity": capacity}
        return pa.table(
            columns | {"demand": demand, "max_overflow": to_host(overflow.max(axis=(1, 2))), "total_overflow": total}
        )

    def worst_edges(self, count: int = 10) -> pa.Table:
        """The edges that overflow most, the worst first: `layer, x, y, direction, demand, capacity, overflow`."""
        overflow, design = self.overflow.reshape(-1), self._design("overflow")
        cells = namespace(overflow).flatnonzero(overflow)
        cells = cells[namespace(cells).argsort(-overflow[cells], kind="stable")]
        cells = cells[: check_integer("count", count, 0, INT32_MAX)]
        layer, x, y = np.unravel_index(to_host(cells), design.shape)
        arrays: dict[str, Array] = {"demand": self.demand, "capacity": design.capacity, "overflow": overflow}
        amounts = {name: to_host(array.reshape(-1)[cells]) for name, array in arrays.items()}
        return pa.table({"layer": layer, "x": x, "y": y, "direction": np.array([*design.directions])[layer], **amounts})

    def _design(self, wanted: str) -> Design:
        if self.design is None:
            raise InputError(f"these routes have no {wanted}, because they were not made from a Design by route()")
        return self.design

    @classmethod
    def concat(cls, parts: Iterable["Routes"]) -> Self:
        """Join the routes of the chunks from `Nets.split`, on the device of the first. The nets are renumbered."""
        parts = [parts] if isinstance(parts, Routes) else list(parts)
        if not parts or not all(isinstance(part, Routes) for part in parts):
            raise InputError(f"concat needs one or more Routes, but got {[type(part).__name__ for part in parts]}")
        if any(part.design is not None for part in parts):
            raise InputError("concat joins the results of maze_route; those of route() are whole already")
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
        metadata: dict[str, Any] = {"costs": pack_column(self.costs)}
        if self.design is not None and self.demand is not None:
            metadata["design"] = self.design._metadata()
            metadata["capacity"], metadata["demand"] = (
                pack_column(each.ravel()) for each in (self.capacity, self.demand)
            )
        return table_with_metadata(columns, "Routes", 1 if self.design is None else self.design._version(), **metadata)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "Routes", VERSION)
        if "costs" not in metadata:
            raise InputError("the table has lost the metadata that to_arrow gave it; use Routes(segments, costs)")
        segments = np.column_stack([from_column(required_column(table, name), name) for name in _COLUMNS])
        design = demand = None
        if described := metadata.get("design"):
            capacity, demand = (
                unpack_column(metadata[name]).to_numpy().reshape(described["shape"]) for name in ("capacity", "demand")
            )
            design = Design._from_metadata(capacity, described, device)
        return cls(to_device(segments, resolve_device(device)), unpack_column(metadata["costs"]), design, demand)

    def summary(self) -> dict[str, Any]:
        figures = {"wirelength": self.wirelength, "vias": self.vias, "score": self.score}
        if self.design is None:
            return {"nets": len(self), "unrouted": len(self.unrouted), **figures}
        return {"nets": len(self), **figures, "total_overflow": self.total_overflow, "max_overflow": self.max_overflow}
