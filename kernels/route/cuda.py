"""Launchers for the global router's kernels. The `*_cpu.py` modules document the functions."""

from typing import Any

import cupy as cp
import numpy as np

from gpuflow.kernels.maze.cuda import (
    BLOCK,
    BLOCKS_PER_PROCESSOR,
    allocate,
    scratch_words,
    search_macros,
)
from gpuflow.kernels.maze.jobs import TILE, Grid, Sizes, X, Y
from gpuflow.kernels.route.grid_state import (
    FIGURES,
    SEGMENTS_PER_PIN,
    SUBNET_PINS,
    GridState,
    Scoring,
    Shape,
    Trees,
    figure_parts,
)
from gpuflow.kernels.route.selection import Selection, tiers_of
from gpuflow.kernels.route.structs import Branch, Entry, Job, Rule, Totals
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program, processor_count

_BRANCHES = Program("route/branches.cu")
_REROUTE = Program("route/reroute.cu", cooperative=True)
_STEPS = Program("route/steps.cu")
_DEMAND = Program("route/demand.cu")
_PATTERNS = Program("route/patterns.cu")
_STEINER = Program("route/steiner.cu")
_TREE_BLOCK = 4 * WARP
_TREE_BLOCKS_PER_PROCESSOR = 6
_MEASURE_BLOCK = 16 * WARP
_NO_STEP = 2**63 - 1
# Up to this many unused steps, sorting them along is quicker than removing them first.
_SORTED_ROOM = 1 << 20
# Up to how many jobs in a batch for each multiprocessor a block takes all of one, for small windows and for large.
_WHOLE_BLOCKS = (0.25, 4)
_PHASES = 7
# The last phase of choosing branches strides over jobs, whose number the host does not know yet.
_COUNTING_THREADS = 1 << 18
# Searches take 64-bit labels only if a path costs this much.
_NARROW_LIMIT = 1 << 28
# Segment lists of more pins than this are trimmed, which is worth a read by the host.
_TRIMMED_PINS = 1 << 17


def _parameters(state: GridState) -> tuple[Any, ...]:
    return *state, *state.wire.shape


def steiner_trees(pins: Array, offsets: Array) -> Trees:
    subnets = len(offsets) - 1
    trees = Trees(cp.zeros((2 * len(pins), 4), cp.int32), offsets, cp.empty(subnets, cp.int32))
    _STEINER.launch(
        "steiner_trees", subnets * WARP, pins, offsets, subnets, trees.nodes, trees.counts, block=_TREE_BLOCK
    )
    return trees


def route_patterns(state: GridState, trees: Trees, subnets: Array, pins: int, allowance: int) -> Array:
    per_block = _TREE_BLOCK // WARP * 2 * SUBNET_PINS * len(state.layers)
    blocks = min(
        -(-len(subnets) * WARP // _TREE_BLOCK), _TREE_BLOCKS_PER_PROCESSOR * processor_count(subnets.device.id)
    )
    tables = allocate(per_block, blocks * per_block, Entry)
    # Allocate the upper bound, to avoid reading the count back. Unused rows stay segments of length 0.
    rows, counter = cp.zeros((SEGMENTS_PER_PIN * pins, 7), cp.int32), cp.zeros(1, cp.uint64)
    arguments = *_parameters(state), *trees, subnets, len(subnets), allowance, tables, rows, len(rows), counter
    _PATTERNS.launch("route_patterns", len(tables) // per_block * _TREE_BLOCK, *arguments, block=_TREE_BLOCK)
    return rows if pins < _TRIMMED_PINS else rows[: int(counter[0])].copy()


def expand(segments: Array, nets: Array, shape: Shape, stacked: bool) -> Array:
    count = len(segments)
    places = cp.zeros(count + 1, cp.uint64)
    _DEMAND.launch("place_steps", count, segments, count, places)
    steps = cp.empty(int(places[count]), cp.int64)
    _DEMAND.launch("expand", count, segments, count, places, nets, *shape[1:], int(stacked), steps)
    return steps


def reprice(state: GridState, history: float) -> None:
    _DEMAND.launch("reprice", state.wire.size, *_parameters(state), history)


def occupy(state: GridState, steps: Array, sign: int) -> None:
    _DEMAND.launch("occupy", len(steps), *_parameters(state), steps, len(steps), sign)


def occupy_segments(state: GridState, segments: Array, nets: Array, sign: int) -> None:
    for action in (sign, 0):
        _DEMAND.launch("occupy_segments", len(segments), *_parameters(state), segments, len(segments), nets, action)


def measure(state: GridState, scoring: Scoring, steps: Array, crowded: Array) -> Array:
    figures = cp.empty((len(state.layers), figure_parts(state.wire.shape), len(FIGURES)), cp.float64)
    arguments = *_parameters(state), *scoring, steps, len(steps), crowded, figures
    _DEMAND.launch("measure", figures.size // len(FIGURES) * _MEASURE_BLOCK, *arguments, block=_MEASURE_BLOCK)
    return figures.get()


def mark_stacked(steps: Array, shape: Shape) -> None:
    _STEPS.launch("mark_stacked", len(steps), steps, len(steps), *shape[1:])


def count_faults(steps: Array, pins: Array, shape: Shape, faults: Array) -> None:
    _STEPS.launch("count_faults", len(steps), steps, len(steps), *shape[1:], pins, len(pins), faults)


def to_segments(steps: Array, shape: Shape) -> Array:
    starts = cp.empty(len(steps), cp.bool_)
    _STEPS.launch("find_starts", len(steps), steps, len(steps), *shape[1:], starts)
    firsts = cp.flatnonzero(starts)
    rows = cp.empty((len(firsts), 7), cp.int32)
    _STEPS.launch("follow_runs", len(rows), steps, len(steps), *shape[1:], firsts, len(rows), rows)
    return rows


def reroute(
    state: GridState,
    grid: Grid,
    steps: Array,
    pins: Array,
    nets: Array,
    rule: Selection,
    batch_count: int,
    scratch_bytes: int,
) -> tuple[Array, int]:
    packed = np.array([rule], Rule)
    totals, jobs, lists = _plan(state, steps, pins, nets, packed)
    if not len(jobs):
        return steps, 0
    macros = search_macros(len(state.layers), totals["highest_price"] >= _NARROW_LIMIT)
    merged, uncopied = cp.empty(len(steps) + int(totals["room"]), cp.int64), len(steps)
    extras = cp.empty(int(totals["points"]) if len(grid.plain_via) else 0, cp.int32)
    prices = *_parameters(state), grid.plain_via if len(grid.plain_via) else None, grid.axes
    processors = processor_count(steps.device.id)
    for tier, is_large in zip(tiers_of(totals["classes"], len(state.layers), batch_count), (True, False), strict=True):
        if not tier.batch_count:
            continue
        ranks = np.arange(tier.jobs.start, tier.jobs.stop, tier.batch_count)
        # Where the longest search decides the time of a batch, a block takes a whole multiprocessor.
        is_whole = len(ranks) <= processors * _WHOLE_BLOCKS[is_large] and macros == search_macros(1, False)
        block = BLOCK * BLOCKS_PER_PROCESSOR if is_whole else BLOCK
        ranks = ranks[: processors * BLOCKS_PER_PROCESSOR * BLOCK // block]
        scratch, slots = _scratch(state.wire.shape, totals["classes"], ranks, scratch_bytes, macros["LABEL"])
        own, taken = jobs[tier.jobs], cp.zeros(tier.batch_count, cp.uint64)
        work = own, len(own), *lists, extras, tier.batch_count, taken, scratch, cp.asarray(slots), merged
        arguments = *prices, steps, uncopied, packed, *work
        _REROUTE.launch("reroute", (len(slots) - 1) * block, *arguments, block=block, **macros)
        uncopied = 0
        del scratch, work, arguments  # The next tier may use the same memory.
    return _distinct_steps(merged[merged != _NO_STEP] if totals["room"] > _SORTED_ROOM else merged), int(totals["old"])


def _scratch(shape: Shape, class_counts: Array, ranks: Array, most_bytes: int, label: Any) -> tuple[Array, Array]:
    """Memory with a slot for the job of each of `ranks`, or for as many as fit; and the bounds of the slots."""
    classes = len(class_counts) - 1 - np.searchsorted(class_counts[::-1].cumsum(), ranks, side="right")
    tiles = np.minimum(1 << classes, -(-shape[X] // TILE) * -(-shape[Y] // TILE))
    slots = np.concatenate([[0], scratch_words(shape[0], Sizes(tiles, tiles, 2)).cumsum()])
    # Round up to a power of two. Otherwise each slightly larger round would leave another block in CuPy's pool.
    scratch = allocate(int(slots[1]), min(1 << (int(slots[-1]) - 1).bit_length(), most_bytes // label.itemsize), label)
    return scratch, slots[slots <= len(scratch)]


def _distinct_steps(merged: Array) -> Array:
    merged.sort()
    threads = min(-(-len(merged) // (8 * BLOCK)), 512) * BLOCK
    steps, counts = cp.empty_like(merged), cp.empty(threads // WARP + 1, cp.int64)
    for output in (None, steps):
        _STEPS.launch("distinct_steps", threads, merged, len(merged), counts, output, block=BLOCK)
    return steps[: int(counts[0])]


def _plan(state: GridState, steps: Array, pins: Array, nets: Array, rule: Array) -> tuple[Any, Array, Any]:
    """The `Totals`; the jobs in the order of their keys; and their points, exposures and old steps' positions."""
    count, counters = len(steps), cp.zeros(1, Totals)
    node_of, contacts, highest = cp.empty((3, 2 * count), cp.int32)
    forest = node_of, cp.empty(count, cp.uint32), cp.empty(2 * count, cp.uint32), contacts, cp.empty(count, Branch)
    roots, keys = cp.empty(count, cp.int32), cp.empty(count, cp.int64)
    outputs = cp.empty(2 * count, cp.uint8), highest, roots, keys, counters
    arguments = *_parameters(state), steps, count, pins, len(pins), nets, rule, *forest, *outputs
    for phase in range(_PHASES):
        threads = count if phase < _PHASES - 1 else min(count, _COUNTING_THREADS)
        _BRANCHES.launch("choose_branches", threads, *arguments, phase)
    totals = counters.get()[0]
    jobs = cp.empty(int(totals["jobs"]), Job)
    points = int(totals["points"])
    lists = cp.empty((points, 3), cp.int32), cp.empty(points, cp.uint8), cp.empty(int(totals["old"]), cp.int32)
    if len(jobs):
        results = cp.argsort(keys[: len(jobs)]), len(jobs), jobs, *lists, cp.zeros(3, cp.uint64)
        _BRANCHES.launch("make_jobs", len(jobs) * WARP, steps, count, *state.wire.shape, rule, *forest, roots, *results)
    return totals, jobs, lists
