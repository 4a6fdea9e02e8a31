"""Launchers for improving a coloring. The functions are documented in cpu.py."""

import cupy as cp

from gpuflow.kernels.color.limits import GROUP_SPAN, PAIR_SPAN, most_tops
from gpuflow.kernels.crew import Crewed, Launch, Member, Work
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_REDUCE = Program("color/reduce.cu", cooperative=True)
_OPEN_COLORS = Program("color/open_colors.cu")
_FAILED = 3  # In the `Counters` of reduce.cu.


@Crewed
def move_pair(member: Member, indptr: Array, indices: Array, colors: Array, top_color: int) -> Work[bool]:
    span = min(top_color, PAIR_SPAN)
    return _reduce("move_pair", member, indptr, indices, colors, top_color, span, *member.scratch(span * span))


@Crewed
def move_groups(member: Member, indptr: Array, indices: Array, colors: Array, top_color: int) -> Work[bool]:
    most = most_tops(len(colors))
    parent, blocked = member.scratch(4 * most, 4 * GROUP_SPAN * most)
    return _reduce("move_groups", member, indptr, indices, colors, top_color, parent, blocked)


def _reduce(
    kernel: str, member: Member, indptr: Array, indices: Array, colors: Array, top_color: int, *own: int
) -> Work[bool]:
    vertices, most = len(colors), most_tops(len(colors))
    tops, ring, owner = member.scratch(4 * most, 4 * vertices, 4 * vertices)
    arguments = indptr, indices, vertices, colors, top_color, most, tops, ring, owner, member.counters, *own
    counters = yield [Launch(_REDUCE, kernel, 512, indptr.dtype, max(vertices, len(indices) // 16), arguments)]
    return not counters[_FAILED]


def pick_open_colors(indptr: Array, indices: Array, colors: Array, movers: Array, slots: Array) -> Array:
    picks = cp.empty(len(movers), cp.int32)
    arguments = indptr, indices, colors, movers, len(movers), slots, int(slots.max()) + 1, picks
    _OPEN_COLORS.launch("pick_open_colors", len(movers) * WARP, *arguments, OFFSET=indptr.dtype)
    return picks
