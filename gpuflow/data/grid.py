"""Choosing the grid that quantizes points for a space-filling curve."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuflow.data.array_interop import borrow
from gpuflow.data.checks import check_integer
from gpuflow.data.points import MAX_BITS, Points
from gpuflow.errors import InputError
from gpuflow.kernels.hilbert.curves import Grid
from gpuflow.kernels.runtime.arrays import to_host

Extents = Sequence[tuple[float, float]]
"""The least and the greatest finite value along each axis; (inf, -inf) where there is none."""


def checked_bits(bits: object, dims: int) -> int:
    return check_integer(f"bits (in {dims} dimensions)", bits, 1, MAX_BITS[dims])


def given_grid(points: Points, bits: int | None, bounds: Any, spare_bits: int = 0) -> Grid | None:
    """The grid that the options determine, or None if it depends on the points' extents."""
    bits = None if bits is None else checked_bits(bits, points.dims)
    if bounds is not None:
        return _spanning(bits or _max_bits(points.dims, spare_bits), _checked_bounds(bounds, points))
    return Grid(bits) if bits and points.are_integers else None


def fitted_grid(extents: Extents, integers: bool, bits: int | None, spare_bits: int = 0) -> tuple[list[int], Grid]:
    """The axes that the curve runs through, and a grid that holds the points.

    Without `bits`, the grid is as fine as a 64-bit code with `spare_bits` unused allows, but no finer than integer
    coordinates need. 3D points that vary along only two axes then get the 2D curve: the 3D one jumps within a plane.
    """
    extents = [(low, high) if low <= high else (0.0, 0.0) for low, high in extents]
    axes = list(range(len(extents)))
    if bits is not None:
        return axes, Grid(bits) if integers else _spanning(bits, extents)
    if len(varying := [axis for axis in axes if extents[axis][0] < extents[axis][1]]) == 2:
        axes, extents = varying, [extents[axis] for axis in varying]
    max_bits = _max_bits(len(axes), spare_bits)
    if integers:
        lows, highs = zip(*extents, strict=True)
        if min(lows) >= 0 and max(highs) < 2**max_bits:
            return axes, Grid(max(int(max(highs)).bit_length(), 1))
        needed = max(int(max(high - low for low, high in extents)).bit_length(), 1)
        if needed <= max_bits and max(map(abs, (*lows, *highs))) < 2**52:  # Then shifting them is exact.
            return axes, _spanning(needed, [(low, low + 2**needed - 1) for low in lows])
    return axes, _spanning(max_bits, extents)


def cubic_grid(grid: Grid) -> Grid:
    """`grid` with the high end of each axis raised, so that all are as wide as the widest."""
    ends = [span[:2] for span in grid.spans()]
    if not ends:
        return grid
    side = max(high - low for low, high in ends)
    return _spanning(grid.bits, [(low, max(low + side, high)) for low, high in ends])  # The sum may round down.


def _max_bits(dims: int, spare_bits: int) -> int:
    return max((64 - spare_bits) // dims, 1)


def _spanning(bits: int, extents: Extents) -> Grid:
    grid = Grid(bits, *zip(*extents, strict=True))
    for low, high, scale in grid.spans():
        if not math.isfinite(high - low) or not math.isfinite(scale):
            raise InputError(f"the range from {low} to {high} is too wide or too narrow to divide in float64")
    return grid


def _checked_bounds(bounds: Any, points: Points) -> Extents:
    ends = to_host(borrow(bounds, "bounds"))
    shapes = [shape for width in (points.width, points.dims) for shape in ((2 * width,), (2, width))]
    if ends.dtype.kind not in "iuf" or ends.shape not in shapes:
        form = ", ".join(f"{axis}{end}" for end in ("min", "max") for axis in "xyz"[: points.dims])
        raise InputError(f"bounds is {bounds!r}; it must be the {2 * points.dims} numbers [{form}]")
    ends = ends.astype(np.float64).reshape(2, -1)
    extents = [
        (low, high) for low, high in (ends.T[points.sources] if ends.shape[1] == points.width else ends.T).tolist()
    ]
    for label, (low, high) in zip(points.labels, extents, strict=True):
        if not -math.inf < low <= high < math.inf:
            raise InputError(f"the bounds of column {label!r} are {low} and {high}; give finite lows, then highs")
    return extents
