"""The metrics that routes are scored by. The router knows a design's metric, but not its file format."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gpuflow.kernels.runtime.arrays import Array, namespace

MAX_EXPONENT = 600
"""Exponents are capped here, so that the congestion cost stays finite."""
BLOCKED = 0.001
"""Under `CongestionCost`, an edge with no more capacity than this is blocked."""
# Large enough to amortize the launches, and small enough to keep temporary arrays small.
_ITEMS_AT_ONCE = 1 << 22


class Extent(NamedTuple):
    """The wirelength and the via count of each segment."""

    lengths: Array
    vias: Array


@dataclass(frozen=True)
class Metric:
    """What wires and vias cost, and how much capacity a wire takes."""

    wire_cost: float
    """For a unit of length."""
    via_cost: float
    x_lengths: tuple[int, ...]
    """The length of the edge from each x to the next."""
    y_lengths: tuple[int, ...]
    layer_widths: tuple[int, ...]
    """A wire takes the larger of its net's and its layer's width, plus the layer's spacing."""
    layer_spacings: tuple[int, ...]
    levels: tuple[int, ...]
    """The metal layer of each grid layer. One with tracks in both directions is two grid layers, with a free via."""

    cost_dtype: ClassVar[type]

    @property
    def via_demand(self) -> bool:
        """Whether a stacked via takes half a track from the edge on either side, unless that is closed."""
        return True

    @property
    def demand_scale(self) -> int:
        """The router holds demand as integers, in units of the capacity divided by this."""
        return 2 if self.via_demand else 1

    def extent_of(self, segments: Array) -> Extent:
        xp = namespace(segments)
        levels = xp.asarray(self.levels, np.int64)
        xs, ys = (xp.asarray(np.cumsum((0, *lengths), dtype=np.int64)) for lengths in (self.x_lengths, self.y_lengths))
        lengths = xs[segments[:, 5]] - xs[segments[:, 2]] + ys[segments[:, 6]] - ys[segments[:, 3]]
        return Extent(lengths, levels[segments[:, 4]] - levels[segments[:, 1]])

    def net_costs(self, segments: Array, net_count: int) -> Array:
        """What each net's wires and vias cost, as `cost_dtype`. The segments are sorted by net."""
        xp = namespace(segments)
        lengths, vias = totals = xp.zeros((2, net_count), np.int64)
        for rows in (segments[row : row + _ITEMS_AT_ONCE] for row in range(0, len(segments), _ITEMS_AT_ONCE)):
            nets = xp.ascontiguousarray(rows[:, 0])
            first, last = int(nets[0]), int(nets[-1])
            offsets = xp.searchsorted(nets, xp.arange(first, last + 2, dtype=np.int32))
            for total, each in zip(totals, self.extent_of(rows), strict=True):
                total[first : last + 1] += xp.diff(xp.concatenate([xp.zeros(1, np.int64), each.cumsum()])[offsets])
        return lengths * self.wire_cost + vias * self.via_cost


@dataclass(frozen=True)
class OverflowLimit(Metric):
    """Capacity is a limit: solutions rank by total overflow, then maximum overflow, then the cost of wires and vias."""

    wire_cost: int
    via_cost: int
    via_demand: bool = False

    cost_dtype = np.int64


@dataclass(frozen=True)
class CongestionCost(Metric):
    """The ISPD 2024 metric: the score includes a cost for each edge that grows exponentially with its demand.

    A stacked via takes half a track from the edge on either side.
    """

    overflow_weights: tuple[float, ...]
    """For each layer, the cost of an edge that is exactly full."""

    cost_dtype = np.float64

    def congestion(self, demand: Array, capacity: Array) -> float:
        """The summed cost of all edges."""
        xp, total = namespace(demand), 0.0
        weights, together = xp.asarray(self.overflow_weights), max(_ITEMS_AT_ONCE // demand[0].size, 1)
        for layers in (slice(first, first + together) for first in range(1, len(demand), together)):
            tracks, room = demand[layers], capacity[layers]
            is_open = room > BLOCKED
            exponents = xp.where(is_open, 0.5 * (tracks - room), 1.5 * tracks)
            charged = is_open | ((tracks > 0) & (room >= 0))
            total += (xp.exp(xp.minimum(exponents, MAX_EXPONENT)) * charged * weights[layers, None, None]).sum()
        return float(total)


@dataclass(frozen=True)
class Rules:
    """The options of `Design`, with their defaults filled in. Stored designs and routes hold these fields.

    The router does not use it. It is defined here because pickles of release 0.1.0 name this module.
    """

    format: str
    wire_cost: float
    via_cost: float
    overflow_weights: tuple[float, ...]
    x_lengths: tuple[int, ...]
    y_lengths: tuple[int, ...]
    layer_widths: tuple[int, ...]
    layer_spacings: tuple[int, ...]
    levels: tuple[int, ...]
    origin: tuple[int, int]
    tile: tuple[int, int]

    @property
    def smooth(self) -> bool:
        """Whether congestion is part of the score, and not a limit that ranks before it."""
        return self.format == "ispd2024"
