"""How the formats score a solution."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuflow.kernels.runtime.arrays import Array, namespace

# The smooth metric stops growing here, so that it stays finite.
_LARGEST_EXPONENT = 600
_BLOCKED = 0.001
# Enough that launches cost little, and few enough that temporary arrays stay small.
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Rules:
    """What a design's format says besides the capacities and the nets."""

    format: str
    wire_cost: float
    """For a unit of length."""
    via_cost: float
    overflow_weights: tuple[float, ...]
    x_lengths: tuple[int, ...]
    y_lengths: tuple[int, ...]
    layer_widths: tuple[int, ...]
    layer_spacings: tuple[int, ...]
    levels: tuple[int, ...]
    """The file's layer for each layer. One with tracks in both directions is held as two, with no via between them."""
    origin: tuple[int, int]
    tile: tuple[int, int]

    @property
    def smooth(self) -> bool:
        """Whether congestion is subnet of the score, and not a limit that ranks before it."""
        return self.format == "ispd2024"


class Extent(NamedTuple):
    """For each segment."""

    lengths: Array
    vias: Array


def extent_of(segments: Array, rules: Rules) -> Extent:
    xp = namespace(segments)
    levels = xp.asarray(rules.levels, np.int64)
    xs, ys = (xp.asarray(np.cumsum((0, *lengths), dtype=np.int64)) for lengths in (rules.x_lengths, rules.y_lengths))
    lengths = xs[segments[:, 5]] - xs[segments[:, 2]] + ys[segments[:, 6]] - ys[segments[:, 3]]
    return Extent(lengths, levels[segments[:, 4]] - levels[segments[:, 1]])


def net_costs(segments: Array, rules: Rules, net_count: int) -> Array:
    """What each net's wires and vias cost: float64 under the smooth metric, else int64."""
    xp = namespace(segments)
    offsets = xp.searchsorted(xp.ascontiguousarray(segments[:, 0]), xp.arange(net_count + 1, dtype=np.int32))
    lengths, vias = (
        xp.diff(xp.concatenate([xp.zeros(1, np.int64), each.cumsum()])[offsets]) for each in extent_of(segments, rules)
    )
    return lengths * rules.wire_cost + vias * rules.via_cost if rules.smooth else lengths + vias * int(rules.via_cost)


def congestion_cost(demand: Array, capacity: Array, rules: Rules) -> float:
    """The smooth metric's charge for the tracks in use."""
    xp, total = namespace(demand), 0.0
    weights, together = xp.asarray(rules.overflow_weights), max(_CELLS_AT_ONCE // demand[0].size, 1)
    for layers in (slice(first, first + together) for first in range(1, len(demand), together)):
        tracks, room = demand[layers], capacity[layers]
        is_open = room > _BLOCKED
        exponents = xp.where(is_open, 0.5 * (tracks - room), 1.5 * tracks)
        charged = is_open | ((tracks > 0) & (room >= 0))
        total += (xp.exp(xp.minimum(exponents, _LARGEST_EXPONENT)) * charged * weights[layers, None, None]).sum()
    return float(total)
