"""The stages that the `serialize_points` pipeline needs besides the curve codes."""

from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import to_column
from gpuflow.data.checks import first_true
from gpuflow.data.permutation import Permutation
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, backend, namespace


@stage
def voxelize(points: Array, *, bits: int, grid_size: float | None) -> Array:
    """The cubic cell of each 3D point, counted from the cloud's lowest corner.

    The cells have sides of `grid_size`; by default the cloud's longest side just fills `2**bits` of them.
    """
    xp = namespace(points)
    if points.shape[1] != 3:
        raise InputError(f"the points have {points.shape[1]} coordinates, but a cloud needs 3")
    if grid_size is not None and not grid_size > 0:
        raise InputError(f"grid_size is {grid_size}; it must be above 0")
    if (bad := ~xp.isfinite(points).all(axis=1)).any():
        raise InputError(f"point {first_true(bad)} is not finite")
    if not len(points):
        return points.astype(np.int32)
    shifted = points.astype(np.float64) - points.min(axis=0)
    side = float(shifted.max())
    cell = grid_size or side / (2**bits - 1) or 1
    if side / cell >= 2**bits:
        raise InputError(f"the cloud is {side:g} wide, more than 2**{bits} cells of {cell:g}; raise bits or grid_size")
    return (shifted / cell).astype(np.int32)


@stage
def orders_table(**codes: Array) -> pa.Table:
    """For each named array of curve codes, the columns `NAME_code`, `NAME_order` (stable) and `NAME_inverse`."""
    columns: dict[str, Any] = {}
    for name, keys in codes.items():
        bits = int(keys.max()).bit_length() if len(keys) else 0
        order = Permutation._assemble(order=backend("primitives", keys).sort_pairs(keys.copy(), None, bits, False)[1])
        columns |= {f"{name}_code": keys, f"{name}_order": order.order, f"{name}_inverse": order.inverse}
    return pa.table({name: to_column(array) for name, array in columns.items()})
