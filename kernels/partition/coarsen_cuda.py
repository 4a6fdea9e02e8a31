"""The hierarchy of coarser graphs, on the GPU. The kernels are in coarsen.cu."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import cupy as cp
import numpy as np

from gpuflow.kernels.graph.cuda import threads_for_entries
from gpuflow.kernels.graph.roots import number_roots
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.primitives.cuda import sort_pairs
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program

_COARSEN = Program("partition/coarsen.cu")

_MATCHING_ROUNDS = 5
_MAX_SINGLES = 0.25
"""If a larger share of the vertices finds no mate, as around hubs, those with a common neighbor are paired too."""
_MIN_SHRINKAGE = 0.1
_SMALL_ENTRIES = 1 << 22


class Step(NamedTuple):
    """A graph of the hierarchy."""

    level: Level
    groups: Array
    coarse: Array
    """The vertex of this graph that each vertex of the next finer one has become. None for the finest."""


class _Merged(NamedTuple):
    """A contracted graph whose rows are still hash tables."""

    offsets: Array
    """Those of the rows that the tables will make, after one more zero."""
    tables: Array
    slots: Array
    weights: Array


def hierarchy(level: Level, groups: Array, caps: Array, size: int, rng: np.random.Generator) -> Iterator[Step]:
    """Coarsen `level` until at most `size` vertices are left or it hardly shrinks. Yields the coarsest graph first.

    Vertices merge only within their group, and up to its weight in `caps`. Without `groups`, all are in group 0.

    A graph without small cuts keeps most of its edges on every level. To bound the memory, a large level is stored only
    if it has at most half the entries of the last stored one. The others are contracted again when their turn comes.
    """
    stored, maps, all_groups, sizes = {0: level}, [None], [groups], [level.size]
    while level.size > size:
        coarse, count = _pair_up(level, groups, caps, np.uint32(rng.integers(2**32)))
        if count > (1 - _MIN_SHRINKAGE) * level.size:
            break
        merged = _merge(level, coarse, count)
        del level  # Unless it is stored, its memory serves the next.
        level = _gather(merged)
        del merged
        if groups is not None:
            fine_groups, groups = groups, cp.empty(count, cp.int32)
            groups[coarse] = fine_groups
        if len(level.indices) <= max(len(stored[max(stored)].indices) // 2, _SMALL_ENTRIES):
            stored[len(maps)] = level
        maps.append(coarse)
        all_groups.append(groups)
        sizes.append(count)
    stored[len(maps) - 1] = level
    del level

    for depth in reversed(range(len(maps))):
        if depth not in stored:
            finer = max(stored)
            coarse = functools.reduce(cp.take, reversed(maps[finer + 1 :]))
            stored[depth] = _gather(_merge(stored[finer], coarse, sizes[depth]))
        yield Step(stored.pop(depth), all_groups.pop(), maps.pop())


def _pair_up(level: Level, groups: Array, caps: Array, salt: np.uint32) -> tuple[Array, int]:
    """The coarse vertex of each vertex, and how many there are."""
    mates = _match(level, groups, caps, salt)
    coarse, count = _number_pairs(mates)
    if 2 * count - level.size <= _MAX_SINGLES * level.size:
        return coarse, count
    _match_by_neighbor(level, groups, caps, mates)
    return _number_pairs(mates)


def _number_pairs(mates: Array) -> tuple[Array, int]:
    leaders = cp.minimum(cp.arange(len(mates), dtype=cp.uint32), mates.view(cp.uint32))  # Unsigned, -1 is the largest.
    return number_roots(leaders.view(cp.int32))


def _match(level: Level, groups: Array, caps: Array, salt: np.uint32) -> Array:
    size, entries = level.size, len(level.indices)
    mates, choices, spare = cp.full(size, -1, cp.int32), cp.zeros(size, cp.uint64), cp.empty(size, cp.uint64)
    for _ in range(_MATCHING_ROUNDS):
        arguments = *level, size, entries, groups, caps, mates, salt, choices
        _COARSEN.launch("choose_mates", threads_for_entries(entries), *arguments)
        _COARSEN.launch("match_mutual", size, choices, size, salt, mates, spare)
        choices, spare = spare, choices
    return mates


def _match_by_neighbor(level: Level, groups: Array, caps: Array, mates: Array) -> None:
    """Pair light single vertices whose heaviest edges lead to the same neighbor, and isolated ones with each other."""
    entries, choices = len(level.indices), cp.zeros(level.size, cp.uint64)
    arguments = *level[:3], level.size, entries, mates, choices
    _COARSEN.launch("choose_neighbors", threads_for_entries(entries), *arguments)
    light = 2 * (1 if level.weights is None else level.weights) <= (caps if groups is None else caps.take(groups))
    singles = cp.flatnonzero((mates < 0) & light).astype(cp.int32)
    if len(singles) < 2:
        return
    keys, singles = sort_pairs(choices.take(singles).astype(cp.uint32), singles, 32)
    first, second = singles[:-1:2], singles[1::2]
    paired = keys[:-1:2] == keys[1::2]
    if groups is not None:
        paired &= groups[first] == groups[second]
    mates[first], mates[second] = cp.where(paired, second, first), cp.where(paired, first, second)


def _merge(level: Level, coarse: Array, count: int) -> _Merged:
    entries = len(level.indices)
    weights, sizes, degrees = cp.zeros(count, cp.int64), cp.zeros(count + 1, cp.int32), cp.zeros(count + 2, cp.int32)
    _COARSEN.launch("sum_members", level.size, level.indptr, level.weights, level.size, coarse, weights, sizes)
    tables, slots = cp.cumsum(sizes, dtype=cp.int32, out=sizes), cp.zeros((entries + entries // 4, 2), cp.int32)
    arguments = *level[:3], level.size, entries, coarse, tables, slots, degrees[1:]
    _COARSEN.launch("merge_edges", threads_for_entries(entries), *arguments)
    return _Merged(cp.cumsum(degrees, dtype=cp.int32), tables, slots, weights)


def _gather(merged: _Merged) -> Level:
    offsets, tables, slots, weights = merged
    entries = int(offsets[-1])
    indices, edge_weights = cp.empty(entries, cp.int32), cp.empty(entries, cp.int32)
    threads = threads_for_entries(len(slots))
    _COARSEN.launch("gather_edges", threads, tables, slots, len(weights), offsets[1:], indices, edge_weights)
    # Each cursor has ended at the start of the next row, which makes it that row's offset.
    return Level(offsets[:-1], indices, edge_weights, weights)
