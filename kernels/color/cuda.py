"""Launchers for greedy coloring. The functions are documented in cpu.py."""

import itertools

import cupy as cp

from gpuflow.kernels.color.order import id_bits
from gpuflow.kernels.color.structs import Totals
from gpuflow.kernels.graph.cuda import ROUNDS_BLOCK, threads_for_rounds
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array, to_host
from gpuflow.kernels.runtime.program import WARP, Program

_SWEEP = Program("color/sweep.cu", cooperative=True)
_FIRST_FIT = Program("color/first_fit.cu", cooperative=True)
_LEVELS = Program("color/levels.cu", cooperative=True)
_PERIODS = Program("color/periods.cu")
_SORT_KEYS = Program("color/sort_keys.cu")

_SWEEP_BLOCK, _MAX_SWEEP_BLOCKS = 512, 1024
# A vertex of at least this degree gets a block. On an R-MAT graph, 256 was as fast and 4,096 took 1.7 times as long.
_WIDE_DEGREE = 512
# Such vertices mostly wait for each other, so more blocks would only add polling.
_WIDE_TEAM, _MAX_WIDE_TEAMS = 512, 256
_OUTSIDE_ORDER = -(2**31)
# A level of the natural order costs a GPU a few microseconds, in which the host compares about this many pairs of
# columns. An order with more levels than that allows is left to the host.
_PAIRS_PER_LEVEL, _MIN_LEVELS = 4096, 4096
_MAX_LEVEL_THREADS = 128 * ROUNDS_BLOCK


def largest_first(indptr: Array, indices: Array, salt: int, parts: Parts | None = None) -> tuple[Array, int]:
    vertices = len(indptr) - 1
    colors = cp.empty(vertices, cp.int32)
    if vertices == 0:
        return colors, 0
    queue, state = cp.empty(2 * vertices, indptr.dtype), cp.empty(vertices, cp.uint8)
    block_sizes, counters = cp.empty(WARP * _MAX_SWEEP_BLOCKS, cp.int32), cp.zeros(1, Totals)
    threads = min(vertices, _MAX_SWEEP_BLOCKS * _SWEEP_BLOCK)
    packing: tuple[Array, ...] = (None,) * 4
    macros, step_count = {"OFFSET": indptr.dtype}, 2 ** id_bits(vertices) // WARP
    if parts is not None:
        steps = Parts.of_sizes((2 ** id_bits(b - a) // WARP for a, b in itertools.pairwise(parts.offsets)), cp)
        packing = parts.starts, parts.part_of, steps.starts, steps.part_of
        macros, step_count = macros | {"PACKED": 1}, steps.total

    def sweep(steps: int) -> Array:
        arguments = indptr, indices, vertices, salt, steps, _WIDE_DEGREE, queue, state, block_sizes, counters, colors
        _SWEEP.launch("sweep", threads, *arguments, *packing, block=_SWEEP_BLOCK, **macros)
        return counters.get()[0]

    totals = sweep(step_count)
    if hubs := int(totals["group_size"][0]):
        colors.fill(_OUTSIDE_ORDER)
        order = _hub_order(indptr, queue, hubs, salt, parts)
        _color_in_order(indptr, indices, order, int(totals["wide_hubs"]), colors, state)
        totals = sweep(0)
    return colors, int(totals["top_color"]) + 1


def _hub_order(indptr: Array, queue: Array, count: int, salt: int, parts: Parts | None) -> Array:
    codes = cp.empty(count, cp.int64)
    if parts is None:
        _SORT_KEYS.launch("encode_hubs", count, indptr, queue, count, salt, codes, OFFSET=indptr.dtype)
        return _sorted_vertices(codes, salt)
    hubs = queue[1 : 2 * count : 2].astype(cp.int32)
    own_ids, degrees = hubs - parts.starts[parts.part_of[hubs]], (indptr[hubs + 1] - indptr[hubs]).astype(cp.int32)
    _SORT_KEYS.launch("encode", count, own_ids, degrees, count, salt, codes)
    return hubs[cp.argsort(codes)]


def descending_order(vertices: Array, keys: Array, salt: int) -> Array:
    codes = cp.empty(len(vertices), cp.int64)
    _SORT_KEYS.launch("encode", len(codes), vertices, keys, len(codes), salt, codes)
    return _sorted_vertices(codes, salt)


def _sorted_vertices(codes: Array, salt: int) -> Array:
    codes.sort()
    vertices = cp.empty(len(codes), cp.int32)
    _SORT_KEYS.launch("decode", len(codes), codes, len(codes), salt, vertices)
    return vertices


def first_fit(indptr: Array, indices: Array, order: Array) -> tuple[Array, int]:
    colors = cp.empty(len(order), cp.int32)
    # The longest prefix of the order whose mean degree reaches `_WIDE_DEGREE` gets a block per vertex.
    surplus = cp.cumsum(cp.diff(indptr)[order] - _WIDE_DEGREE, dtype=cp.int64)
    wide = int(((surplus >= 0) * cp.arange(1, len(order) + 1, dtype=cp.int32)).max())
    _color_in_order(indptr, indices, order, wide, colors, None)
    return colors, int(colors.max()) + 1


def _color_in_order(indptr: Array, indices: Array, order: Array, wide: int, colors: Array, state: Array | None) -> None:
    """Color the first `wide` vertices of `order` with a block each, and the others with a warp each."""
    arrays = order, colors, _assign_ranks(order, colors), state
    threads = min(wide, _MAX_WIDE_TEAMS) * _WIDE_TEAM
    _FIRST_FIT.launch("by_block", threads, indptr, indices, 0, wide, *arrays, block=_WIDE_TEAM, OFFSET=indptr.dtype)
    threads = (len(order) - wide) * WARP
    _FIRST_FIT.launch("by_warp", threads, indptr, indices, wide, len(order), *arrays, OFFSET=indptr.dtype)


def _assign_ranks(order: Array, colors: Array) -> Array:
    progress = cp.empty(len(order), cp.int32)
    _FIRST_FIT.launch("assign_ranks", len(order), order, len(order), colors, progress)
    return progress


def first_fit_columns(
    indptr: Array, indices: Array, column_indptr: Array, column_rows: Array, order: Array, colors: Array
) -> None:
    progress = _assign_ranks(order, colors)
    arguments = indptr, indices, column_indptr.astype(indptr.dtype, copy=False), column_rows, len(order), order
    _FIRST_FIT.launch("columns_by_warp", len(order) * WARP, *arguments, colors, progress, OFFSET=indptr.dtype)


def natural_first_fit_columns(
    indptr: Array, indices: Array, column_indptr: Array, column_rows: Array, longest_row: int
) -> Array:
    rows, cols, lengths = len(indptr) - 1, len(column_indptr) - 1, cp.diff(indptr).astype(cp.int64)
    pairs = int((lengths * lengths).sum() - lengths[longest_row] * lengths[longest_row])
    max_levels = max(pairs // _PAIRS_PER_LEVEL, _MIN_LEVELS)
    graph = indptr, indices, column_indptr.astype(indptr.dtype, copy=False), column_rows
    order, ordered = cp.empty(cols, cp.int32), cp.zeros(1, cp.int32)
    scratch = indptr.copy(), cp.diff(column_indptr).astype(cp.int32), cp.zeros(3, cp.uint32)
    arguments = *graph, rows, cols, max_levels, *scratch, order, ordered
    threads = min(threads_for_rounds(cols, len(indices)), _MAX_LEVEL_THREADS)
    _LEVELS.launch("order_by_level", threads, *arguments, block=ROUNDS_BLOCK, OFFSET=indptr.dtype)
    if int(ordered[0]) < cols:
        from gpuflow.kernels.color import cpu

        on_host = to_host(indptr), to_host(indices), to_host(column_indptr), to_host(column_rows)
        return cp.asarray(cpu.natural_first_fit_columns(*on_host, longest_row))
    colors = cp.empty(cols, cp.int32)
    first_fit_columns(*graph, order, colors)
    return colors


def least_period(indptr: Array, indices: Array, low: int, high: int) -> int:
    if low >= high:
        return 0
    periods, clashing = (1 << high) - (1 << low), cp.zeros(1, cp.uint64)
    rows = len(indptr) - 1
    _PERIODS.launch("clashing_periods", rows, indptr, indices, rows, periods, clashing, OFFSET=indptr.dtype)
    periods &= ~int(clashing[0])
    return (periods & -periods).bit_length() - 1 if periods else 0
