"""Launchers for greedy coloring. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.arrays import Array
from gpuflow.kernels.color import order as priority
from gpuflow.kernels.color.order import id_bits
from gpuflow.kernels.program import WARP, Program

_SWEEP = Program("color/sweep.cu", cooperative=True)
_FIRST_FIT = Program("color/first_fit.cu", cooperative=True)
_PERIODS = Program("color/periods.cu")
_SHUFFLE = Program("color/shuffle.cu")

TUNE = {"BLOCK": 1024, "MIN_BLOCKS": 2, "LOADS": 4}
FIT = {"WIDE_TEAM": 512, "SHORTCUTS": 1, "BACKOFF": 0}
_WIDE_DEGREE = 1024
_WIDE_TEAMS = 10000
_TOTALS = WARP + 2
_MOST_BLOCKS = 1024
_OUTSIDE_ORDER = -(2**31)


def largest_first(indptr: Array, indices: Array, salt: int) -> tuple[Array, int]:
    vertices = len(indptr) - 1
    colors = cp.empty(vertices, cp.int32)
    if vertices == 0:
        return colors, 0
    queue = cp.empty(2 * vertices, indptr.dtype)
    state = cp.empty(vertices, cp.uint8)
    totals = cp.empty(_TOTALS + WARP * _MOST_BLOCKS, cp.int32)

    def sweep(bits: int) -> list[int]:
        arguments = indptr, indices, vertices, salt, bits, _WIDE_DEGREE, queue, state, totals, colors
        threads = min(vertices, _MOST_BLOCKS * TUNE["BLOCK"])
        _SWEEP.launch(
            "sweep", threads, *arguments, block=TUNE["BLOCK"], OFFSET=indptr.dtype, RUN_BITS=priority.RUN_BITS, **TUNE
        )
        found: list[int] = totals[:_TOTALS].tolist()
        return found

    hubs, *_, wide_hubs, top_color = sweep(id_bits(vertices))
    if hubs:
        codes = cp.empty(hubs, cp.int64)
        _SHUFFLE.launch("encode_hubs", hubs, indptr, queue, hubs, salt, codes, OFFSET=indptr.dtype)
        colors.fill(_OUTSIDE_ORDER)
        _color_in_order(indptr, indices, _sorted_vertices(codes, salt, indptr), wide_hubs, colors, state)
        *_, top_color = sweep(0)
    return colors, top_color + 1


def falling_order(vertices: Array, keys: Array, salt: int) -> Array:
    codes = cp.empty(len(vertices), cp.int64)
    _SHUFFLE.launch("encode", len(codes), vertices, keys, len(codes), salt, codes, OFFSET=vertices.dtype)
    return _sorted_vertices(codes, salt, vertices)


def _sorted_vertices(codes: Array, salt: int, like: Array) -> Array:
    codes.sort()
    vertices = cp.empty(len(codes), cp.int32)
    _SHUFFLE.launch("decode", len(codes), codes, len(codes), salt, vertices, OFFSET=like.dtype)
    return vertices


def first_fit(indptr: Array, indices: Array, order: Array) -> tuple[Array, int]:
    colors = cp.empty(len(order), cp.int32)
    _color_in_order(indptr, indices, order, 0, colors, None)
    return colors, int(colors.max()) + 1


def _color_in_order(indptr: Array, indices: Array, order: Array, wide: int, colors: Array, state: Array) -> None:
    """Color the first `wide` vertices of `order` with a block each, and the others with a warp each."""
    progress = _assign_ranks(order, colors, indptr)
    arrays, macros = (order, colors, progress, state), {"OFFSET": indptr.dtype, **FIT}
    team = FIT["WIDE_TEAM"]
    _FIRST_FIT.launch(
        "by_block", min(wide, _WIDE_TEAMS) * team, indptr, indices, 0, wide, *arrays, block=team, **macros
    )
    _FIRST_FIT.launch("by_warp", (len(order) - wide) * WARP, indptr, indices, wide, len(order), *arrays, **macros)


def _assign_ranks(order: Array, colors: Array, indptr: Array) -> Array:
    progress = cp.empty(len(order), cp.int32)
    _FIRST_FIT.launch("assign_ranks", len(order), order, len(order), colors, progress, OFFSET=indptr.dtype, **FIT)
    return progress


def first_fit_columns(
    indptr: Array, indices: Array, column_indptr: Array, column_rows: Array, order: Array, colors: Array
) -> None:
    progress = _assign_ranks(order, colors, indptr)
    arguments = indptr, indices, column_indptr.astype(indptr.dtype, copy=False), column_rows, len(order), order
    _FIRST_FIT.launch("columns_by_warp", len(order) * WARP, *arguments, colors, progress, OFFSET=indptr.dtype, **FIT)


def clashing_periods(indptr: Array, indices: Array, periods: int) -> int:
    clashing = cp.zeros(1, cp.uint64)
    rows = len(indptr) - 1
    _PERIODS.launch("clashing_periods", rows, indptr, indices, rows, periods, clashing, OFFSET=indptr.dtype)
    return int(clashing[0])
