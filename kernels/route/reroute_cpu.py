"""One round of rip-up and reroute, in batches.

A batch stays on the grid while it is searched, and each search gets a discount on its own wires: ripping the batch up
would show tracks as free that other members are about to take again. Its members see the same prices, so threads may
take them in any order. Several may choose the same free track, so a new path is priced again once all are laid, and
taken back unless it is still cheaper than the old one.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.cpu import HEAP_FULL, Work, grow_tree, new_work, read_only
from gpuflow.kernels.maze.jobs import FIRST_TERMINAL, JOINED, Grid, Jobs, tiles_in
from gpuflow.kernels.route.branches_cpu import Plan, plan
from gpuflow.kernels.route.demand_cpu import PRICED_STEPS, occupy_steps, overflows, price_of, write_steps
from gpuflow.kernels.route.grid_state import NET_SHIFT, STACKED_VIA, GridState, net_slices
from gpuflow.kernels.route.selection import OVERFLOWING, Selection
from gpuflow.kernels.route.steps_cpu import PART_STEPS, merge
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.atomic import atomic_add
from gpuflow.kernels.runtime.jit import as_int, inner, jit
from gpuflow.kernels.runtime.threads import concatenate, for_slices, map_parts, thread_count

_WAITING, _KEPT, _REPLACED, _UNDONE = range(4)
_LAY, _PRICE_LAID, _JUDGE, _PRICE_UNDONE = range(4)
# Searching windows of fewer tiles than this, over all layers, is not worth another thread.
_TILES_PER_THREAD = 256


class _Paths(NamedTuple):
    """Each job's old and new steps."""

    old: Array
    old_offsets: Array
    old_prices: Array
    new: Array
    new_offsets: Array
    new_lengths: Array
    statuses: Array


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
    """Reroute the branches that `rule` selects among the `nets` of a mask, and update the demand and the prices.

    Returns the new steps, with no via marked as stacked, and the number of steps in the selected branches.
    """
    parts = net_slices(steps, PART_STEPS)
    plans = map_parts(lambda at: plan(state, steps, parts[at].start, parts[at].stop, pins, nets, rule), len(parts))
    planned = Plan(*map(concatenate, zip(*plans, strict=True)))
    count = len(planned.keys)
    if not count:
        return steps, 0
    jobs, paths = _jobs_of(planned, steps)
    tiles, order = tiles_in(planned.windows), np.argsort(planned.keys)
    grid = Grid._make(read_only(each) if isinstance(each, np.ndarray) else each for each in grid)
    works = [new_work(len(grid.axes), tiles.max(), tiles.max(), 2) for _ in range(thread_count())]
    for first in range(min(batch_count, count)):
        batch = np.ascontiguousarray(order[first::batch_count])
        threads = min(int(tiles[batch].sum()) * len(grid.axes) // _TILES_PER_THREAD, len(batch))
        _run_batch(state, grid, jobs, paths, batch, rule.kind == OVERFLOWING, works[: max(threads, 1)])
    removed = np.zeros(len(steps), np.bool_)
    added = _collect(paths, planned.old, removed)
    return merge(steps, removed, added), len(planned.old)


def _jobs_of(planned: Plan, steps: Array) -> tuple[Jobs, _Paths]:
    count = len(planned.keys)
    bounds, old_offsets, new_offsets = (
        np.concatenate([[0], planned.counts[:, columns].cumsum()]) for columns in (slice(2), 2, 3)
    )
    spans, offsets = np.column_stack([bounds[:-1], bounds[1:]]), np.arange(0, 2 * count + 1, 2)
    no_corridors = np.zeros(count + 1), np.empty((0, 4))
    seeds, held = np.full(count, FIRST_TERMINAL), (old_offsets, planned.held)
    arrays = planned.points, spans, offsets, seeds, planned.windows, *no_corridors, *held
    new = np.empty(new_offsets[-1], np.int64), new_offsets, np.zeros(count, np.int64)
    paths = _Paths(steps[planned.old], old_offsets, np.empty(count, np.int64), *new, np.zeros(count, np.uint8))
    return Jobs(*(read_only(array.astype(np.int32, copy=False)) for array in arrays)), paths


def _run_batch(
    state: GridState, grid: Grid, jobs: Jobs, paths: _Paths, batch: Array, only_overflow: bool, works: list[Work]
) -> None:
    taken = np.zeros(1, np.int64)
    map_parts(lambda at: _search(state, grid, jobs, paths, batch, taken, only_overflow, works[at]), len(works))
    batch = batch[paths.statuses[batch] == _REPLACED]
    grain = PRICED_STEPS * len(batch) // (2 * int(paths.new_lengths[batch].sum()) + 1) + 1
    if len(batch) < 2 * grain:
        _settle(state, paths, batch, _LAY, _PRICE_UNDONE)
        return
    for phase in range(_PRICE_UNDONE + 1):
        for_slices(lambda part, phase=phase: _settle(state, paths, batch[part], phase, phase), len(batch), grain)  # type: ignore[misc]


@inner
def _total_price(state: GridState, steps: Array) -> int:
    total = 0
    for at in range(len(steps)):
        total += price_of(state, steps[at])
    return total


@jit
def _search(
    state: GridState, grid: Grid, jobs: Jobs, paths: _Paths, batch: Array, taken: Array, only_overflow: bool, work: Work
) -> None:
    """Take jobs from the batch until none is left, and look for a cheaper path for each."""
    segments = np.empty((1024, 7), np.int32)
    turn = atomic_add(taken, 0, 1)
    while turn < len(batch):
        paths.statuses[batch[turn]] = _search_job(state, grid, jobs, paths, batch[turn], only_overflow, work, segments)
        if paths.statuses[batch[turn]] == _WAITING:
            work = Work(
                work.labels, work.tile_slots, np.empty((4 * len(work.heap), 2), np.int64), work.boxes, work.joined
            )
            segments = np.empty((4 * len(segments), 7), np.int32)
        else:
            turn = atomic_add(taken, 0, 1)


@inner
def _search_job(
    state: GridState, grid: Grid, jobs: Jobs, paths: _Paths, job: int, only_overflow: bool, work: Work, segments: Array
) -> int:
    """The job's status, which stays `_WAITING` if the heap or `segments` is too small."""
    old = paths.old[paths.old_offsets[job] : paths.old_offsets[job + 1]]
    is_wanted = not only_overflow
    for at in range(len(old)):
        is_wanted |= overflows(state, old[at])
    if not is_wanted:
        return _KEPT
    paths.old_prices[job] = _total_price(state, old)
    outcome, _, used = grow_tree(grid, jobs, job, work, segments, as_int(0), paths.old_prices[job])
    if outcome != JOINED:
        return _WAITING if outcome == HEAP_FULL else _KEPT
    new, length = paths.new[paths.new_offsets[job] : paths.new_offsets[job + 1]], as_int(0)
    for row in range(used):
        length = write_steps(segments, row, old[0] >> NET_SHIFT, state.wire.shape, True, new, length)
    paths.new_lengths[job] = length
    return _REPLACED if length <= len(new) else _KEPT


@jit
def _settle(state: GridState, paths: _Paths, batch: Array, first_phase: int, last_phase: int) -> None:
    """All threads must finish a phase before any begins the next. `_JUDGE` reads prices, and changes only demand."""
    _settle_each(state, paths, batch, first_phase, last_phase)


@inner
def _settle_each(state: GridState, paths: _Paths, batch: Array, first_phase: int, last_phase: int) -> None:
    for phase in range(first_phase, last_phase + 1):
        for at in range(len(batch)):
            job = batch[at]
            old = paths.old[paths.old_offsets[job] : paths.old_offsets[job + 1]]
            new = paths.new[paths.new_offsets[job] : paths.new_offsets[job] + paths.new_lengths[job]]
            if phase == _JUDGE and _total_price(state, new) >= paths.old_prices[job]:
                paths.statuses[job] = _UNDONE
            if phase < _JUDGE or paths.statuses[job] == _UNDONE:
                sign = (phase == _LAY) - as_int(phase == _JUDGE)
                occupy_steps(state, old, -sign)
                occupy_steps(state, new, sign)


@jit
def _collect(paths: _Paths, old_places: Array, removed: Array) -> Array:
    """Mark the old steps of the replaced paths as `removed`, and return their new steps."""
    added, count = np.empty(paths.new_lengths.sum(), np.int64), 0
    for job in range(len(paths.statuses)):
        if paths.statuses[job] == _REPLACED:
            for at in range(paths.old_offsets[job], paths.old_offsets[job + 1]):
                removed[old_places[at]] = True
            for at in range(paths.new_offsets[job], paths.new_offsets[job] + paths.new_lengths[job]):
                added[count] = paths.new[at] - STACKED_VIA * (paths.new[at] & 3 == STACKED_VIA)
                count += 1
    return added[:count]
