"""The stage of the `serialize_points` pipeline: from points to cubic cells, and to their order along four curves."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.array_interop import convert_like, integer_type, on_stream_of
from gpuflow.data.checks import check_integer, first_true
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.foreign_types import is_torch
from gpuflow.data.grid import Extents, checked_bits
from gpuflow.data.points import Points, as_points
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace, to_host
from gpuflow.stages.hilbert import checked_batch
from gpuflow.stages.point_files import read_points

_PARTS = ("code", "order", "inverse")
_CURVES = ("z", "z_trans", "hilbert", "hilbert_trans")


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
        parts = dict(
            zip(_PARTS, _serialized(points, checked_batch(batch, points), bits, grid_size, are_cells), strict=True)
        )
        if not is_file:
            return {name: convert_like(source, part) if is_torch(source) else part for name, part in parts.items()}
    types = {"code": integer_type(3 * bits if batch is None else 64, None), "order": np.int32, "inverse": np.int32}
    parts = {name: to_host(part.astype(types[name])) for name, part in parts.items()}
    return pa.table({f"{curve}_{name}": parts[name][row] for row, curve in enumerate(_CURVES) for name in _PARTS})


def _serialized(
    points: Points, batch: Array | None, bits: int, grid_size: float | None, are_cells: bool
) -> Sequence[Array]:
    xp, kernels = namespace(points.columns[0]), backend("hilbert", points.columns[0])
    if not points.size:
        return [xp.empty((len(_CURVES), 0), np.int64) for _ in _PARTS]
    lows, side = _cells(kernels.extents(points.columns), bits, grid_size, are_cells)
    parts: Sequence[Array] | None = kernels.serialize(points.columns, lows, side, bits, batch)
    if parts is not None:
        return parts
    if not (finite := xp.stack([xp.isfinite(column) for column in points.columns]).all(axis=0)).all():
        raise InputError(f"point {first_true(~finite)} is not finite")
    assert batch is not None
    most = (1 << 63 - 3 * bits) - 1
    row = first_true((batch < 0) | (batch > min(most, np.iinfo(batch.dtype).max)))
    raise InputError(
        f"point {row} has the batch number {int(batch[row])}, but with bits={bits} they run from 0 to {most}"
    )


def _cells(extents: Extents, bits: int, grid_size: float | None, are_cells: bool) -> tuple[Sequence[float], float]:
    """The lowest corner of the grid, and the side of its cubic cells."""
    lows, highs = zip(*extents, strict=True)
    if are_cells:
        if min(lows) < 0 or max(highs) >= 2**bits:
            raise InputError(
                f"integers are cell numbers, from 0 to 2**{bits} - 1, but these run from {min(lows):.0f} to "
                f"{max(highs):.0f}; raise bits, or give grid_size"
            )
        return (0.0, 0.0, 0.0), 1.0
    width = max(0.0, *(high - low for low, high in extents))
    side = float(grid_size or width / (2**bits - 1) or 1)
    if not width / side < 2**bits:
        raise InputError(f"the cloud is {width:g} wide, more than 2**{bits} cells of {side:g}; raise bits or grid_size")
    return lows, side
