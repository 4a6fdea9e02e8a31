"""Launchers for improving a coloring. The functions are documented in recolor_cpu.py."""

from typing import Any

import cupy as cp
import numpy as np

from gpuflow.kernels.color.limits import GROUP_SPAN, PAIR_SPAN, is_dense, max_tops
from gpuflow.kernels.color.structs import ReduceCounters
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_REDUCE = Program("color/reduce.cu", cooperative=True)
_OPEN_COLORS = Program("color/open_colors.cu")
_BLOCK = 512


def move_pair(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    pairs, most = min(top_color, PAIR_SPAN) ** 2, max_tops(len(colors))
    own = 1, PAIR_SPAN, pairs, None, cp.empty(pairs, cp.uint8), cp.zeros(1, cp.int32)
    return not _reduce("move_pair", indptr, indices, colors, top_color, most, None, None, *own).get()["failed"][0]


def move_groups(indptr: Array, indices: Array, colors: Array, top_color: int) -> bool:
    most = max_tops(len(colors))
    own = _group_scratch(most)
    return not _reduce("move_groups", indptr, indices, colors, top_color, most, None, None, *own).get()["failed"][0]


def move_in_parts(indptr: Array, indices: Array, colors: Array, parts: Parts) -> None:
    counts, top_sizes = _top_classes(colors, parts)
    vertices, entries = np.diff(parts.offsets), np.diff(indptr[parts.starts].get()).astype(np.int64)
    movable = (counts > 2) & (top_sizes <= [max_tops(size) for size in vertices.tolist()])
    for by_pair in (False, True):
        chosen = movable & (is_dense(vertices, entries) == by_pair)
        if not chosen.any():
            continue
        tops, top_colors = int(top_sizes[chosen].sum()), np.where(chosen, counts - 1, -1)
        shared = indptr, indices, colors, 0, tops, parts.part_of, cp.asarray(top_colors)
        if by_pair:
            firsts = np.append(0, np.cumsum(top_colors.clip(0, PAIR_SPAN).astype(np.int64) ** 2))
            pairs = int(firsts[-1])
            own = cp.asarray(firsts), cp.empty(pairs, cp.uint8), cp.zeros(len(parts), cp.int32)
            _reduce("move_pair", *shared, len(parts), PAIR_SPAN, pairs, *own)
        else:
            _reduce("move_groups", *shared, *_group_scratch(tops))


def counts_of_parts(colors: Array, parts: Parts) -> list[int]:
    counts: list[int] = _top_classes(colors, parts)[0].tolist()
    return counts


def _top_classes(colors: Array, parts: Parts) -> Array:
    """Two host vectors: each part's number of colors, and the size of its highest class."""
    found = cp.zeros((2, len(parts)), cp.int32)
    _REDUCE.launch("top_classes", len(colors), colors, parts.part_of, len(colors), found[0], found[1], block=_BLOCK)
    return found.get()


def _group_scratch(tops: int) -> tuple[Array, Array]:
    return cp.empty(tops, cp.uint32), cp.empty(GROUP_SPAN * tops, cp.uint32)


def _reduce(kernel: str, indptr: Array, indices: Array, colors: Array, top_color: int, most: int, *own: Any) -> Array:
    """Launch a reduction for at most `most` top vertices, and return its counters."""
    vertices = len(colors)
    tops, boundary, owner = (cp.empty(length, cp.int32) for length in (most, vertices, vertices))
    counters = cp.zeros(1, ReduceCounters)
    arguments = indptr, indices, vertices, colors, top_color, most, tops, boundary, owner, counters, *own
    _REDUCE.launch(kernel, max(vertices, len(indices) // 16), *arguments, block=_BLOCK, OFFSET=indptr.dtype)
    return counters


def pick_open_colors(indptr: Array, indices: Array, colors: Array, movers: Array, slots: Array) -> Array:
    picks = cp.empty(len(movers), cp.int32)
    arguments = indptr, indices, colors, movers, len(movers), slots, int(slots.max()) + 1, picks
    _OPEN_COLORS.launch("pick_open_colors", len(movers) * WARP, *arguments, OFFSET=indptr.dtype)
    return picks
