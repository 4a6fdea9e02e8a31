"""One round of rip-up and reroute, in batches.

A batch stays on the grid while it is searched, and each search gets a discount on its own wires: ripping the batch up
would show tracks as free that other members are about to take again. Its members see the same prices, so threads may
take them in any order. Several may choose the same free track, so a new path is priced again once all are laid, and
taken back unless it is still cheaper than the old one.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.cpu import HEAP_FULL, Work, find_path, new_work
from gpuflow.kernels.maze.jobs import Gap, Grid, X, Y, tiles_in
from gpuflow.kernels.route.branches_cpu import Plan, plan
from gpuflow.kernels.route.demand_cpu import PRICED_STEPS, occupy_steps, overflows, price_of, write_steps
from gpuflow.kernels.route.grid_state import EXACT_PRICE, NET_SHIFT, STACKED_VIA, GridState, net_slices
from gpuflow.kernels.route.selection import EXPOSED_END, OVERFLOWING, Selection
from gpuflow.kernels.route.steps_cpu import PART_STEPS, merge
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.atomic import atomic_add
from gpuflow.kernels.runtime.jit import as_int, inner, jit
from gpuflow.kernels.runtime.threads import concatenate, for_slices, map_parts, thread_count

_WAITING, _KEPT, _REPLACED, _UNDONE = range(4)
_LAY, _PRICE_LAID, _JUDGE, _PRICE_UNDONE = range(4)
# Searching windows of fewer tiles than this, over all layers, is not worth another thread.
_TILES_PER_THREAD = 256


class _Jobs(NamedTuple):
    plan: Plan
    offsets: Array
    """Where each job's points, its old steps and its new steps begin."""
    old: Array
    new: Array
    new_lengths: Array
    limits: Array
    """What the new path must cost less than."""
    statuses: Array
    extras: Array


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
    jobs = _jobs_of(planned, steps)
    tiles, order = tiles_in(planned.windows), np.argsort(planned.keys)
    works = [new_work(len(grid.axes), tiles.max(), tiles.max(), 2) for _ in range(thread_count())]
    for first in range(min(batch_count, count)):
        batch = np.ascontiguousarray(order[first::batch_count])
        threads = min(int(tiles[batch].sum()) * len(grid.axes) // _TILES_PER_THREAD, len(batch))
        _run_batch(state, grid, jobs, batch, rule.kind == OVERFLOWING, works[: max(threads, 1)])
    removed = np.zeros(len(steps), np.bool_)
    added = _collect(jobs, planned.old, removed)
    return merge(steps, removed, added), len(planned.old)


def _jobs_of(planned: Plan, steps: Array) -> _Jobs:
    count, offsets = len(planned.keys), np.zeros((3, len(planned.keys) + 1), np.int64)
    counts = planned.counts.T
    np.cumsum([counts[0] + counts[1], counts[2], counts[3]], axis=1, out=offsets[:, 1:])
    steps_of = steps[planned.old], np.empty(offsets[2, -1], np.int64)
    return _Jobs(planned, offsets, *steps_of, *np.zeros((3, count), np.int64), np.empty(len(planned.points), np.int32))


def _run_batch(state: GridState, grid: Grid, jobs: _Jobs, batch: Array, only_overflow: bool, works: list[Work]) -> None:
    taken = np.zeros(1, np.int64)
    map_parts(lambda at: _search(state, grid, jobs, batch, taken, only_overflow, works[at]), len(works))
    batch = batch[jobs.statuses[batch] == _REPLACED]
    grain = PRICED_STEPS * len(batch) // (2 * int(jobs.new_lengths[batch].sum()) + 1) + 1
    if len(batch) < 2 * grain:
        _settle(state, jobs, batch, _LAY, _PRICE_UNDONE)
        return
    for phase in range(_PRICE_UNDONE + 1):
        for_slices(lambda part, phase=phase: _settle(state, jobs, batch[part], phase, phase), len(batch), grain)  # type: ignore[misc]


@inner
def _total_price(state: GridState, steps: Array) -> int:
    total = 0
    for at in range(len(steps)):
        total += price_of(state, steps[at])
    return total


@jit
def _search(
    state: GridState, grid: Grid, jobs: _Jobs, batch: Array, taken: Array, only_overflow: bool, work: Work
) -> None:
    """Take jobs from the batch until none is left, and look for a cheaper path for each."""
    segments = np.empty((1024, 7), np.int32)
    turn = atomic_add(taken, 0, 1)
    while turn < len(batch):
        jobs.statuses[batch[turn]] = _search_job(state, grid, jobs, batch[turn], only_overflow, work, segments)
        if jobs.statuses[batch[turn]] == _WAITING:
            work = Work(
                work.labels, work.tile_slots, np.empty((4 * len(work.heap), 2), np.int64), work.boxes, work.joined
            )
            segments = np.empty((4 * len(segments), 7), np.int32)
        else:
            turn = atomic_add(taken, 0, 1)


@inner
def _search_job(
    state: GridState, grid: Grid, jobs: _Jobs, job: int, only_overflow: bool, work: Work, segments: Array
) -> int:
    """The job's status, which stays `_WAITING` if the heap or `segments` is too small."""
    old = jobs.old[jobs.offsets[1, job] : jobs.offsets[1, job + 1]]
    is_wanted = not only_overflow
    for at in range(len(old)):
        is_wanted |= overflows(state, old[at])
    if not is_wanted:
        return _KEPT
    own, held = (
        slice(jobs.offsets[0, job], jobs.offsets[0, job + 1]),
        slice(jobs.offsets[1, job], jobs.offsets[1, job + 1]),
    )
    points, exposures, extras = jobs.plan.points[own], jobs.plan.exposures[own], jobs.extras[own]
    sources, limit = as_int(jobs.plan.counts[job, 0]), _total_price(state, old)
    for piece in (slice(0, sources), slice(sources, len(points))):
        limit += _price_ends(grid, points[piece], exposures[piece], extras[piece])
    gap = Gap(jobs.plan.windows[job], points, sources, extras, jobs.plan.held[held])
    used, extra = find_path(grid, gap, limit, work, segments)
    if used < 0:
        return _WAITING if used == HEAP_FULL else _KEPT
    new, length = jobs.new[jobs.offsets[2, job] : jobs.offsets[2, job + 1]], as_int(0)
    for row in range(used):
        length = write_steps(segments, row, old[0] >> NET_SHIFT, state.wire.shape, True, new, length)
    jobs.new_lengths[job], jobs.limits[job] = length, limit - extra
    return _REPLACED if length <= len(new) else _KEPT


@inner
def _price_ends(grid: Grid, points: Array, exposures: Array, extras: Array) -> int:
    """Set what ending at each point of a piece costs more than at the best. Returns that of the old path's end.

    A wire that ends at an exposed point saves the price of the stacked via there.
    """
    most = saved = 0
    for point in range(len(points)):
        layer, extras[point] = points[point, 0], 0
        if exposures[point] and len(grid.plain_via):
            saving = min(grid.via[layer, points[point, X], points[point, Y]] - grid.plain_via[layer], EXACT_PRICE)
            extras[point], most = -saving, max(most, saving)
            saved += saving * (exposures[point] == EXPOSED_END)
    for point in range(len(points)):
        extras[point] += most
    return most - saved


@jit
def _settle(state: GridState, jobs: _Jobs, batch: Array, first_phase: int, last_phase: int) -> None:
    """All threads must finish a phase before any begins the next. `_JUDGE` reads prices, and changes only demand."""
    _settle_each(state, jobs, batch, first_phase, last_phase)


@inner
def _settle_each(state: GridState, jobs: _Jobs, batch: Array, first_phase: int, last_phase: int) -> None:
    for phase in range(first_phase, last_phase + 1):
        for at in range(len(batch)):
            job = batch[at]
            old = jobs.old[jobs.offsets[1, job] : jobs.offsets[1, job + 1]]
            new = jobs.new[jobs.offsets[2, job] : jobs.offsets[2, job] + jobs.new_lengths[job]]
            if phase == _JUDGE and _total_price(state, new) >= jobs.limits[job]:
                jobs.statuses[job] = _UNDONE
            if phase < _JUDGE or jobs.statuses[job] == _UNDONE:
                sign = (phase == _LAY) - as_int(phase == _JUDGE)
                occupy_steps(state, old, -sign)
                occupy_steps(state, new, sign)


@jit
def _collect(jobs: _Jobs, old_places: Array, removed: Array) -> Array:
    """Mark the old steps of the replaced paths as `removed`, and return their new steps."""
    added, count = np.empty(jobs.new_lengths.sum(), np.int64), 0
    for job in range(len(jobs.statuses)):
        if jobs.statuses[job] == _REPLACED:
            for at in range(jobs.offsets[1, job], jobs.offsets[1, job + 1]):
                removed[old_places[at]] = True
            for at in range(jobs.offsets[2, job], jobs.offsets[2, job] + jobs.new_lengths[job]):
                added[count] = jobs.new[at] - STACKED_VIA * (jobs.new[at] & 3 == STACKED_VIA)
                count += 1
    return added[:count]
