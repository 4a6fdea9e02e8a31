"""What both back ends of the maze search take and give.

A job joins terminals, each reached through any one of its points, inside a window of the grid. The result is rows of
`job, l1, x1, y1, l2, x2, y2`: straight runs with the lower end first. Those of one job keep their order, but jobs may
interleave, and a job that fails may leave some behind.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.runtime.arrays import Array

MAX_LAYERS = 32
SIDE_BITS = 20
TILE = 8
"""Windows are stored and skipped in square tiles of this side, which are also the cells of the coarse grid."""
SCRATCH_BYTES = 1 << 30

# An axis is a column of a point.
LAYER, X, Y = 0, 1, 2
NO_WIRES = LAYER

# Outcomes of a job. One of 0 or more is a terminal that was not reached, although the search came to the window's rim.
PENDING = -1
JOINED = -2
ENCLOSED = -3
"""The search ran dry inside the window, so a larger one would not help."""
SKIPPED = -4

FIRST_TERMINAL = -1


class Grid(NamedTuple):
    wire: Array
    via: Array
    held_wire: Array
    """In place of `wire`, for the steps that a job holds."""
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
    held_offsets: Array
    held: Array
    """The lower ends of wire steps in a job's window that are its own already, as rows of `layer, x, y`."""


class Netlist(NamedTuple):
    """The first three arrays of `Jobs`, on the host."""

    points: Array
    spans: Array
    offsets: Array


class Sizes(NamedTuple):
    """What each job needs of scratch memory, on the host."""

    tiles: Array
    open_tiles: Array
    """At least as many as its corridors cover."""
    terminals: Array


def axes_of(directions: str) -> Array:
    return np.array(["-xy".index(letter) for letter in directions], np.int32)


def tiles_in(windows: Array) -> Array:
    sides = (windows[:, 2:] - windows[:, :2] + TILE - 1) // TILE
    return sides[:, 0].astype(np.int64) * sides[:, 1]
