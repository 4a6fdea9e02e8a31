"""Hilbert and Morton codes, and the Hilbert order of points."""

import math
from typing import Any, Literal

import numpy as np

from gpuflow.data.array_interop import borrow, convert_like, integer_type, on_stream_of
from gpuflow.data.checks import check_choice, check_integer
from gpuflow.data.device import device_of, to_device
from gpuflow.data.foreign_types import is_torch
from gpuflow.data.grid import checked_bits, cubic_grid, fitted_grid, given_grid
from gpuflow.data.permutation import Permutation
from gpuflow.data.points import Axes, Points, as_points, checked_axes
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.hilbert.curves import Curve, Grid
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend

OutOfRange = Literal["raise", "clip"]


@stage
def hilbert_encode(
    points: Any,
    *,
    bits: int,
    bounds: Any = None,
    axes: Axes = None,
    batch: Any = None,
    out_of_range: OutOfRange = "raise",
) -> Any:
    """The position of each point along the Hilbert curve through a grid of `2**bits` cells per axis.

    `points` is an `(n, 2)` or `(n, 3)` array, tensor or table, and the codes are of the same kind: uint32 where they
    fit and else uint64, but signed for torch. The curve runs through `points[:, axes]`.

    Integers are cell numbers. Floats, and integers with `bounds`, are scaled to the grid: `bounds` is `[xmin, ymin,
    xmax, ymax]` or the same in 3D, by default the points' own. A point outside the grid is an `InputError` unless
    `out_of_range` is `"clip"`, and NaN always is. `batch` holds a number for each point, which goes above the curve's
    bits in a code of 64 bits.

    Complexity: O(n * bits), with one table look-up for every 2 to 6 bits of a coordinate.

    >>> import gpuflow as gf
    >>> gf.hilbert_encode([[0, 0], [0, 1], [1, 1], [1, 0]], bits=1).tolist()
    [0, 1, 2, 3]
    """
    return _encode("hilbert", points, bits, bounds, axes, batch, out_of_range)


@stage
def morton_encode(
    points: Any,
    *,
    bits: int,
    bounds: Any = None,
    axes: Axes = None,
    batch: Any = None,
    out_of_range: OutOfRange = "raise",
) -> Any:
    """Like `hilbert_encode`, for the Z-order curve: the cells' bits interleaved, the first axis highest.

    Complexity: O(n * bits).

    >>> import gpuflow as gf
    >>> gf.morton_encode([[0, 1], [1, 0], [2, 3]], bits=2).tolist()
    [1, 2, 13]
    """
    return _encode("morton", points, bits, bounds, axes, batch, out_of_range)


@stage
def hilbert_decode(codes: Any, *, dims: int, bits: int, axes: Axes = None) -> Any:
    """The cell of each Hilbert code: the inverse of `hilbert_encode` with the same `bits` and `axes`.

    The result is `(n, dims)` and of the same kind as `codes`; for Arrow it is a table of `x`, `y` and `z`. Cells are
    int32, except at 32 bits, where they are uint32 (int64 for torch).

    Complexity: O(n * bits).

    >>> import gpuflow as gf
    >>> gf.hilbert_decode([0, 1, 2, 3], dims=2, bits=1).tolist()
    [[0, 0], [0, 1], [1, 1], [1, 0]]
    """
    return _decode("hilbert", codes, dims, bits, axes)


@stage
def morton_decode(codes: Any, *, dims: int, bits: int, axes: Axes = None) -> Any:
    """Like `hilbert_decode`, for the codes of `morton_encode`.

    Complexity: O(n * bits).

    >>> import gpuflow as gf
    >>> gf.morton_decode([1, 2, 13], dims=2, bits=2).tolist()
    [[0, 1], [1, 0], [2, 3]]
    """
    return _decode("morton", codes, dims, bits, axes)


@stage
def hilbert_order(
    points: Any,
    *,
    bits: int | None = None,
    bounds: Any = None,
    axes: Axes = None,
    batch: Any = None,
    out_of_range: OutOfRange = "raise",
    cubic: bool = False,
) -> Permutation:
    """The order in which the Hilbert curve visits `points`. Points in the same cell keep their order.

    With `bits` it is the stable order of `hilbert_encode` with the same options. Without, it accepts any points: the
    grid is the finest that fits a code, or the smallest that gives each integer its own cell. `cubic` widens the
    bounds of every axis to the widest, so that cells are cubes, which keeps steps short in a long or flat cloud.

    Complexity: O(n * bits), by a radix sort. So fewer bits sort faster.

    >>> import gpuflow as gf
    >>> gf.hilbert_order([[0.9, 0.1], [0.1, 0.1], [0.9, 0.9], [0.1, 0.9]]).order.tolist()
    [1, 3, 2, 0]
    """
    return _order("hilbert", points, bits, bounds, axes, batch, out_of_range, cubic)


@stage
def morton_order(
    points: Any,
    *,
    bits: int | None = None,
    bounds: Any = None,
    axes: Axes = None,
    batch: Any = None,
    out_of_range: OutOfRange = "raise",
    cubic: bool = False,
) -> Permutation:
    """Like `hilbert_order`, for the Z-order curve of `morton_encode`.

    Complexity: O(n * bits), by a radix sort.

    >>> import gpuflow as gf
    >>> gf.morton_order([[0.9, 0.1], [0.1, 0.1], [0.9, 0.9], [0.1, 0.9]]).order.tolist()
    [1, 3, 0, 2]
    """
    return _order("morton", points, bits, bounds, axes, batch, out_of_range, cubic)


def _order(
    curve: Curve,
    points: Any,
    bits: int | None,
    bounds: Any,
    axes: Axes,
    batch: Any,
    out_of_range: OutOfRange,
    cubic: bool,
) -> Permutation:
    check_choice("out_of_range", out_of_range, ("raise", "clip"))
    with on_stream_of(points):
        checked = as_points(points, axes)
        check_integer("the number of points", checked.size, 0, INT32_MAX)
        order = order_of(checked, bits, bounds, out_of_range, checked_batch(batch, checked), curve, cubic)
        has_options = any(option is not None for option in (bits, bounds, axes, batch))
        return Permutation._assemble(order=order, _made_with_options=has_options, _curve=(curve, bool(cubic)))


def order_of(
    points: Points,
    bits: int | None,
    bounds: Any,
    out_of_range: OutOfRange,
    batch: Array | None,
    curve: Curve = "hilbert",
    cubic: bool = False,
) -> Array:
    """The order as a plain array."""
    batch_bits = 0 if batch is None or points.size == 0 else max(int(batch.max()), 0).bit_length()
    points, grid = _choose_grid(points, bits, bounds, batch_bits)
    grid = cubic_grid(grid) if cubic else grid
    key_bits = min(points.dims * grid.bits + batch_bits, 64)
    sort_pairs, dtype = backend("primitives", points.columns[0]).sort_pairs, integer_type(key_bits, None)
    # No variable holds the codes, so the sort can free them after its first pass.
    return sort_pairs(codes_of(curve, points, grid, out_of_range, batch, dtype), None, key_bits, False)[1]


def _encode(curve: Curve, points: Any, bits: int, bounds: Any, axes: Axes, batch: Any, out_of_range: OutOfRange) -> Any:
    check_choice("out_of_range", out_of_range, ("raise", "clip"))
    with on_stream_of(points):
        checked = as_points(points, axes)
        code_bits = checked.dims * checked_bits(bits, checked.dims)
        dtype = integer_type(code_bits if batch is None else max(code_bits, 63), points)
        numbers = checked_batch(batch, checked)
        return convert_like(points, codes_of(curve, *_choose_grid(checked, bits, bounds), out_of_range, numbers, dtype))


def _decode(curve: Curve, codes: Any, dims: int, bits: int, axes: Axes) -> Any:
    dims = check_integer("dims", dims, 2, 3)
    bits = checked_bits(bits, dims)
    columns = checked_axes(axes, dims)
    if len(columns) != dims:
        raise InputError(f"axes is {axes!r}, but dims is {dims}")
    dtype = np.dtype(np.int32 if bits < 32 else np.int64 if is_torch(codes) else np.uint32)
    with on_stream_of(codes):
        vector = _integers(codes, "codes")
        points, bad_row = backend("hilbert", vector).decode(curve, vector, bits, columns, dtype)
        if bad_row is not None:
            limit = f"codes of {dims} axes of {bits} bits run from 0 to {2 ** (dims * bits) - 1}"
            raise InputError(f"row {bad_row} has the code {int(vector[bad_row])}, out of range: {limit}")
        return convert_like(codes, points)


def _choose_grid(points: Points, bits: int | None, bounds: Any, spare_bits: int = 0) -> tuple[Points, Grid]:
    """The axes that the curve runs through, and their grid."""
    if grid := given_grid(points, bits, bounds, spare_bits):
        return points, grid
    extents = backend("hilbert", points.columns[0]).extents(points.columns)
    axes, grid = fitted_grid(extents, points.are_integers, bits and int(bits), spare_bits)
    return points.select(axes), grid


def codes_of(
    curve: Curve, points: Points, grid: Grid, out_of_range: OutOfRange, batch: Array | None, dtype: np.dtype[Any]
) -> Array:
    """The codes as a plain array. Raises an error that explains the first invalid row."""
    clip = out_of_range == "clip"
    codes, bad_row = backend("hilbert", points.columns[0]).encode(curve, points.columns, grid, clip, batch, dtype)
    if bad_row is None:
        return codes
    row = f"row {bad_row if points.rows is None else points.rows[bad_row]}"
    for axis, (label, column) in enumerate(zip(points.labels, points.columns, strict=True)):
        value = column[bad_row].item()
        if math.isnan(value):
            raise InputError(f"{row} has NaN in column {label!r}")
        low, high = grid.spans()[axis][:2] if grid.lows else (0, grid.last_cell)
        if not clip and not low <= float(value) <= high:
            limit = f"{'the bounds run' if grid.lows else f'cells of {grid.bits} bits run'} from {low} to {high}"
            raise InputError(
                f"{row} has {value} in column {label!r}, out of range: {limit} (out_of_range='clip' clips)"
            )
    assert batch is not None
    limit = f"above {points.dims * grid.bits} bits of the curve there is room for 0 to "
    limit += f"{int(np.iinfo(dtype).max) >> points.dims * grid.bits}"
    raise InputError(f"{row} has the batch number {int(batch[bad_row])}, out of range: {limit}")


def checked_batch(batch: Any, points: Points) -> Array | None:
    if batch is None:
        return None
    numbers = _integers(batch, "batch")
    if len(numbers) != points.size:
        raise InputError(f"batch has {len(numbers):,} numbers, but there are {points.size:,} points")
    return to_device(numbers, device_of(points.columns[0]))


def _integers(values: Any, name: str) -> Array:
    """A vector of integers with any strides."""
    if isinstance(values, list | tuple) and all(isinstance(value, int) and 0 <= value < 2**64 for value in values):
        # By default NumPy converts a mix of integers below and above 2**63 to floats.
        return np.array(values, np.uint64)
    vector = borrow(values, name)
    if vector.ndim != 1:
        raise InputError(f"{name} must have one dimension, but has shape {vector.shape}")
    if vector.dtype.kind in "iu":
        return vector
    if len(vector):
        raise InputError(f"{name} must hold integers, not {vector.dtype}")
    return vector.astype(np.int64)
