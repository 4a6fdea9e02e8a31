"""Launchers for improving a coloring. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.color.limits import GROUP_SPAN, PAIR_SPAN, most_tops
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_REDUCE = Program("color/reduce.cu", cooperative=True)
_OPEN_COLORS = Program("color/open_colors.cu")
_FAILED = 3  # In the `Counters` of reduce.cu.


def move_pair(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    span = min(top_color, PAIR_SPAN)
    return _reduce("move_pair", indptr, indices, colors, top_color, span, cp.empty(span * span, cp.uint8))


def move_groups(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    most = most_tops(len(colors))
    parent, blocked = cp.empty(most, cp.uint32), cp.empty(GROUP_SPAN * most, cp.uint32)
    return _reduce("move_groups", indptr, indices, colors, top_color, parent, blocked)


def _reduce(kernel: str, indptr: Array, indices: Array, colors: Array, top_color: int, *own: Array) -> bool:
    vertices, most = len(colors), most_tops(len(colors))
    tops, ring, owner = (cp.empty(length, cp.int32) for length in (most, vertices, vertices))
    counters = cp.zeros(5, cp.int32)
    arguments = indptr, indices, vertices, colors, top_color, most, tops, ring, owner, counters, *own
    _REDUCE.launch(kernel, max(vertices, len(indices) // 16), *arguments, block=512, OFFSET=indptr.dtype)
    return not counters.tolist()[_FAILED]


def pick_open_colors(indptr: Array, indices: Array, colors: Array, movers: Array, slots: Array) -> Array:
    picks = cp.empty(len(movers), cp.int32)
    arguments = indptr, indices, colors, movers, len(movers), slots, int(slots.max()) + 1, picks
    _OPEN_COLORS.launch("pick_open_colors", len(movers) * WARP, *arguments, OFFSET=indptr.dtype)
    return picks
