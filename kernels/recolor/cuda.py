"""Launchers for improving a coloring. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.arrays import Array
from gpuflow.kernels.program import WARP, Program
from gpuflow.kernels.recolor.limits import GROUP_SPAN, PAIR_SPAN, most_tops

_REDUCE = Program("recolor/reduce.cu", cooperative=True)
_OPEN_COLORS = Program("recolor/open_colors.cu")


def move_pair(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    span = min(top_color, PAIR_SPAN)
    return _reduce("move_pair", indptr, indices, colors, top_color, span, cp.zeros(span * span, cp.uint8))


def move_groups(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    parent = cp.empty(most_tops(len(colors)), cp.uint32)
    blocked = cp.empty(GROUP_SPAN * len(parent), cp.uint32)
    return _reduce("move_groups", indptr, indices, colors, top_color, parent, blocked)


def _reduce(kernel: str, indptr: Array, indices: Array, colors: Array, top_color: int, *scratch: Array) -> bool:
    vertices, most = len(colors), most_tops(len(colors))
    tops, ring, owner = (cp.empty(length, cp.int32) for length in (most, vertices, vertices))
    counters = cp.zeros(5, cp.int32)
    arguments = indptr, indices, vertices, colors, top_color, most, tops, ring, owner, counters, *scratch
    _REDUCE.launch(kernel, max(vertices, len(indices) // 16), *arguments, block=512, OFFSET=indptr.dtype)
    *_, failed, _ = counters.tolist()
    return not failed


def pick_open_colors(indptr: Array, indices: Array, colors: Array, movers: Array, slots: Array) -> Array:
    picks = cp.empty(len(movers), cp.int32)
    arguments = indptr, indices, colors, movers, len(movers), slots, int(slots.max()) + 1, picks
    _OPEN_COLORS.launch("pick_open_colors", len(movers) * WARP, *arguments, OFFSET=indptr.dtype)
    return picks
