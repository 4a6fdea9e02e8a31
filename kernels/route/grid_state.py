"""What the global router's kernels share: the state of the grid, and the encoding of routes.

Routes are one ascending array of steps, each an int64 `net << NET_SHIFT | cell << 2 | kind`. The cell is the step's
lower end as a position in the flattened grid, and the kind is its axis, or `STACKED_VIA`. Without the kind, the same
number names a node.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import LAYER
from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.runtime.arrays import Array, namespace, to_host

NET_SHIFT = 33
CELL_MASK = (1 << 31) - 1
MAX_NETS = (1 << 30) - 1
VIA = LAYER
STACKED_VIA = 3
"""A via that rises from a cell where its net has no wire. Under `Metric.via_demand` it takes capacity."""

EXACT_PRICE = 1 << 24
MAX_PRICE = 1 << 29
SUBNET_PINS = 128
"""Larger nets are cut into subnets, because a Steiner tree takes quadratic time."""
SEGMENTS_PER_PIN = 10
"""The upper bound for a pattern route: two tree nodes a pin, each with two legs, a bend and two via stacks."""
DETOUR_GAIN = 128
"""What a pattern must save to pay for the bends of a detour: the price of two steps."""
STEINER = -1
"""The layer value that marks a Steiner point, as opposed to a pin."""

# The columns of `GridState.layers`, and the entries of `GridState.params`.
AXIS, VIA_PRICE, WIDTH, SPACING = range(4)
CONGESTION, PENALTY, LAST_TRACK, CLOSED_PRICE, VIA_DEMAND, SLOPE = range(6)

FIGURES = ("total_overflow", "max_overflow", "open_overflow", "congestion", "length", "vias")
"""What `measure` returns. The congestion cost is at weight 1."""

Shape = tuple[int, int, int]


class GridState(NamedTuple):
    """The first six arrays are indexed `[layer, x, y]`. The three prices are derived from the other fields."""

    wire: Array
    """The price of adding a wire."""
    held_wire: Array
    """The price of a wire that is already counted in `demand`."""
    via: Array
    """The layer's `VIA_PRICE`, plus the congestion price of a stacked via here."""
    demand: Array
    capacity: Array
    """float32, in the units of `demand`. A closed edge has infinity, so that it never counts as overflowing."""
    history: Array
    """float32, added to the price of a wire."""
    layers: Array
    weights: Array
    """For each layer, what `CongestionCost` charges for an edge that is exactly full."""
    step_prices: Array
    """For each x, then for each y, the price of a step from there on an empty grid."""
    net_widths: Array
    params: Array
    """1 under `CongestionCost`, else 0; the penalty for overflow; the price of taking an edge's last track; that of
    a closed edge, or 0 to forbid new wires there; 1 if stacked vias take capacity; and by what share the penalty
    grows with each further track of overflow."""


class Scoring(NamedTuple):
    """What `measure` needs of a design, exactly."""

    capacity: Array
    lengths: Array
    """Ordered like `GridState.step_prices`."""
    via_counts: Array
    """For each layer 1, or 0 if the next is the same metal layer."""
    demand_unit: float


class Trees(NamedTuple):
    """Steiner trees in the plane. Subnet `p` has `counts[p]` nodes from row `2 * offsets[p]` on."""

    nodes: Array
    """Rows of `layer, x, y, parent`. Parents come before their children, and are counted within the subnet."""
    offsets: Array
    counts: Array


def cells_of(points: Array, shape: Shape) -> Array:
    return (points[:, 0].astype(np.int64) * shape[1] + points[:, 1]) * shape[2] + points[:, 2]


def points_of(nodes: Array, shape: Shape) -> Array:
    """Rows of `layer, x, y`."""
    cells = (nodes & CELL_MASK).astype(np.int32)
    rows = cells // shape[2]
    layers = rows // shape[1]
    return namespace(nodes).stack([layers, rows - layers * shape[1], cells - rows * shape[2]], axis=1)


def step_ends(steps: Array, shape: Shape) -> tuple[Array, Array]:
    """The lower and the upper node of each step."""
    strides = namespace(steps).asarray([shape[1] * shape[2], shape[2], 1, shape[1] * shape[2]], np.int64)
    low = steps >> 2
    return low, low + strides[steps & 3]


def distinct(values: Array) -> Array:
    values = namespace(values).sort(values)
    return values[run_starts(values)]


def contains(ascending: Array, values: Array) -> Array:
    xp = namespace(values)
    if not len(ascending):
        return xp.zeros(len(values), np.bool_)
    return ascending[xp.minimum(xp.searchsorted(ascending, values), len(ascending) - 1)] == values


def net_slices(steps: Array, size: int) -> list[slice]:
    """Cut `steps` into one or more slices of whole nets, with about `size` steps each."""
    if len(steps) <= size:
        return [slice(0, len(steps))]
    cuts = to_host(namespace(steps).searchsorted(steps, steps[::size] >> NET_SHIFT << NET_SHIFT))
    return [slice(*ends) for ends in pairwise([*np.unique(cuts).tolist(), len(steps)])]


def figure_parts(shape: Shape) -> int:
    """In how many parts `measure` takes each layer."""
    return min(shape[1] * shape[2] // 4096 + 1, 64)
