"""The inputs and outputs of the maze search, for both back ends.

A job connects terminals inside a window of the grid. A terminal is reached through any one of its points. The output is
rows of `job, l1, x1, y1, l2, x2, y2`: straight segments with the lower end first. One job's segments keep their order,
but jobs may interleave, and a job that fails may leave partial output.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.runtime.arrays import Array

MAX_LAYERS = 32
SIDE_BITS = 20
TILE = 8
"""Windows are stored and skipped in square tiles of this side, which are also the cells of the coarse grid."""
SCRATCH_BYTES = 1 << 30

# The axes, which are also the columns of a point.
LAYER, X, Y = 0, 1, 2
NO_WIRES = LAYER

# The outcomes of a job. A value of 0 or more is the index of a terminal that was not reached, although the search
# touched the window's border.
PENDING = -1
JOINED = -2
ENCLOSED = -3
"""The search ended without touching the window's border, so a larger window would not help."""

FIRST_TERMINAL = -1


class Grid(NamedTuple):
    wire: Array
    via: Array
    held_wire: Array
    """The price, in place of `wire`, of the steps that a job already holds."""
    plain_via: Array
    """Empty, or the price of each layer's via. Then a path pays the rest of `via` only where it passes a layer."""
    axes: Array
    """For each layer `X`, `Y` or `NO_WIRES`."""
    least_wire: int
    """A lower bound on the price of a step."""
    least_via: int


class Jobs(NamedTuple):
    """All arrays are int32."""

    points: Array
    """Rows of `layer, x, y`. Those outside a job's window are ignored."""
    spans: Array
    """For each terminal, where its points begin and end."""
    offsets: Array
    """Where each job's terminals begin."""
    seeds: Array
    """The point that each job's tree grows from, or `FIRST_TERMINAL` for the best of that terminal's."""
    windows: Array
    """Rows of `x0, y0, x1, y1`, the upper ends excluded."""
    corridor_offsets: Array
    corridors: Array
    """Rectangles of a window's tiles. A job that has any is confined to them."""


class Gap(NamedTuple):
    """A search for one path, between two pieces of a routed net. All its points lie within the window."""

    window: Array
    points: Array
    """Rows of `layer, x, y`: the sources, then the targets."""
    sources: int
    extras: Array
    """For each point, what a path costs more if it ends there."""
    held: Array
    """The lower ends of the wire steps that the net already holds. Those outside the window are ignored."""


class Netlist(NamedTuple):
    """The first three arrays of `Jobs`, on the host."""

    points: Array
    spans: Array
    offsets: Array


class Sizes(NamedTuple):
    """The sizes that determine each job's scratch memory, on the host."""

    tiles: Array
    open_tiles: Array
    """An upper bound on the tiles that its corridors cover."""
    terminals: Array


def axes_of(directions: str) -> Array:
    return np.array(["-xy".index(letter) for letter in directions], np.int32)


def tiles_in(windows: Array) -> Array:
    sides = (windows[:, 2:] - windows[:, :2] + TILE - 1) // TILE
    return sides[:, 0].astype(np.int64) * sides[:, 1]
