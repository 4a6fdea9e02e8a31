"""The stage of the `serialize_points` pipeline: from points to cubic cells, and to their order along four curves."""

import os
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.array_interop import convert_like, integer_type, is_torch, on_stream_of
from gpuflow.data.arrow import to_column
from gpuflow.data.checks import check_integer, first_true
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.grid import checked_bits
from gpuflow.data.points import Points, as_points
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.hilbert.curves import Curve, Grid
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace
from gpuflow.stages.hilbert import checked_batch, codes_of
from gpuflow.stages.point_files import read_points

_CURVES: dict[str, tuple[Curve, tuple[int, ...]]] = {
    "z": ("morton", (0, 1, 2)),
    "z_trans": ("morton", (1, 0, 2)),
    "hilbert": ("hilbert", (0, 1, 2)),
    "hilbert_trans": ("hilbert", (1, 0, 2)),
}
# Up to this many codes in all, the four curves share one sort, since a sort's launches cost more than its passes.
_SHARED_SORT_CODES = 1 << 22


@stage
def four_orders(source: Any, batch: Any, *, bits: int, grid_size: float | None, device: str | None) -> Any:
    """What `serialize_points` returns for a file or an array."""
    bits = checked_bits(bits, 3)
    if grid_size is not None and not grid_size > 0:
        raise InputError(f"grid_size is {grid_size}; it must be above 0")
    is_file = isinstance(source, str | os.PathLike)
    with on_stream_of(source):
        points = as_points(read_points(source, device=device) if is_file else source)
        if points.dims != 3:
            raise InputError(f"the points have {points.dims} coordinates, but a cloud needs 3")
        check_integer("the number of points", points.size, 0, INT32_MAX)
        if device is not None:
            points = points._replace(columns=[to_device(each, resolve_device(device)) for each in points.columns])
        are_cells = points.are_integers and grid_size is None and not is_file
        cells, numbers = _cells(points, bits, grid_size, are_cells), checked_batch(batch, points)
        dtype = integer_type(3 * bits if batch is None else 64, None) if is_file else np.dtype(np.int64)
        codes = namespace(points.columns[0]).stack(
            [
                codes_of(curve, cells.select(axes), Grid(bits), "raise", numbers, dtype)
                for curve, axes in _CURVES.values()
            ]
        )
        order, inverse = _sorted_rows(codes, np.int32 if is_file else np.int64)
        parts = {"code": codes, "order": order, "inverse": inverse}
        if not is_file:
            return {name: convert_like(source, part) if is_torch(source) else part for name, part in parts.items()}
    return pa.table(
        {f"{curve}_{name}": to_column(part[row]) for row, curve in enumerate(_CURVES) for name, part in parts.items()}
    )


def _cells(points: Points, bits: int, grid_size: float | None, are_cells: bool) -> Points:
    """The cubic cell of each point, counted from the cloud's lowest corner unless the points are cells already."""
    xp = namespace(points.columns[0])
    if not points.size:
        return points._replace(columns=[column.astype(np.int32) for column in points.columns])
    lows, highs = zip(*backend("hilbert", points.columns[0]).extents(points.columns), strict=True)
    if are_cells:
        if min(lows) < 0 or max(highs) >= 2**bits:
            raise InputError(
                f"integers are cell numbers, from 0 to 2**{bits} - 1, but these run from {min(lows):.0f} to "
                f"{max(highs):.0f}; raise bits, or give grid_size"
            )
        return points
    shifted = xp.empty((3, points.size), np.float64)
    with np.errstate(invalid="ignore"):
        for column, low, row in zip(points.columns, lows, shifted, strict=True):
            xp.subtract(column, np.float64(low), out=row, dtype=np.float64)
    if not (finite := xp.isfinite(shifted)).all():
        raise InputError(f"point {first_true(~finite.all(axis=0))} is not finite")
    side = max(high - low for low, high in zip(lows, highs, strict=True))
    cell = grid_size or side / (2**bits - 1) or 1
    if side / cell >= 2**bits:
        raise InputError(f"the cloud is {side:g} wide, more than 2**{bits} cells of {cell:g}; raise bits or grid_size")
    shifted /= cell
    return points._replace(columns=list(shifted.astype(np.int32)))


def _sorted_rows(codes: Array, dtype: Any) -> tuple[Array, Array]:
    """The stable order of each row of a matrix of codes, and its inverse."""
    xp, (rows, count) = namespace(codes), codes.shape
    bits = int(codes.max()).bit_length() if count else 0
    key_bits = bits + (rows - 1).bit_length()
    if rows > 1 and (codes.size > _SHARED_SORT_CODES or key_bits > 64):
        orders, inverses = zip(*(_sorted_rows(row[None], dtype) for row in codes), strict=True)
        return xp.concatenate(orders), xp.concatenate(inverses)
    key_type = integer_type(key_bits, None)
    keys = codes.astype(key_type)
    if rows > 1:
        keys |= xp.arange(rows, dtype=key_type)[:, None] << key_type.type(bits)
    places = backend("primitives", keys).sort_pairs(keys.reshape(-1), None, key_bits, False)[1]
    inverse = xp.empty(codes.size, dtype)
    inverse[places] = xp.arange(codes.size, dtype=dtype)
    starts = xp.arange(rows, dtype=dtype)[:, None] * count
    return places.reshape(rows, count) - starts, inverse.reshape(rows, count) - starts
