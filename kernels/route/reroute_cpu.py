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
from gpuflow.kernels.route.demand_cpu import occupy_steps, overflows, price_of, write_steps
from gpuflow.kernels.route.grid_state import EXACT_PRICE, NET_SHIFT, STACKED_VIA, GridState, net_slices
from gpuflow.kernels.route.metric import BLOCKED
from gpuflow.kernels.route.selection import EXPOSED_END, OVERFLOWING, Selection, tiers_of
from gpuflow.kernels.route.steps_cpu import PART_STEPS, merge
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.atomic import atomic_add, wait_for
from gpuflow.kernels.runtime.jit import as_int, inner, jit
from gpuflow.kernels.runtime.threads import concatenate, map_parts, thread_count

_WAITING, _KEPT, _REPLACED, _UNDONE = range(4)
_SEARCH, _LAY, _PRICE_LAID, _JUDGE, _PRICE_UNDONE, _PHASES = range(6)
_TAKEN, _DONE = 0, 16  # In different cache lines.
_ABANDONED = 1 << 62
_SETTLED_AT_ONCE = 8
# Searching windows of fewer tiles than this, over all layers, is not worth another thread.
_TILES_PER_THREAD = 2048


class _Queue(NamedTuple):
    """The tasks of a round, which threads take in order. A task waits until those of all earlier phases are done.

    So a thread waits only for tasks that others are running, never for a thread that has not started.
    """

    order: Array
    """The jobs, by batch."""
    firsts: Array
    """Where each batch begins."""
    phases: Array
    """The first task of each phase of each batch."""
    counters: Array
    only_overflow: bool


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
    tiers = tiers_of(np.bincount(31 - (planned.keys >> 58)), len(grid.axes), batch_count)
    batches = [order[tier.jobs][first :: tier.batch_count] for tier in tiers for first in range(tier.batch_count)]
    threads = min(int(tiles.sum()) * len(grid.axes) // _TILES_PER_THREAD + 1, max(map(len, batches)), thread_count())
    queue = _queue_of(batches, rule.kind == OVERFLOWING)

    def take_part(_: int) -> None:
        try:
            _run_round(state, grid, jobs, queue, new_work(len(grid.axes), tiles.max(), tiles.max(), 2))
        except BaseException:
            queue.counters[_DONE] = _ABANDONED
            raise

    map_parts(take_part, threads)
    removed = np.zeros(len(steps), np.bool_)
    added = _collect(jobs, planned.old, removed)
    return merge(steps, removed, added), len(planned.old)


def _jobs_of(planned: Plan, steps: Array) -> _Jobs:
    count, offsets = len(planned.keys), np.zeros((3, len(planned.keys) + 1), np.int64)
    counts = planned.counts.T
    np.cumsum([counts[0] + counts[1], counts[2], counts[3]], axis=1, out=offsets[:, 1:])
    lengths, limits, statuses = np.zeros((3, count), np.int64)
    new, extras = np.empty(offsets[2, -1], np.int64), np.empty(len(planned.points), np.int32)
    return _Jobs(planned, offsets, steps[planned.old], new, lengths, limits, statuses, extras)


def _queue_of(batches: list[Array], only_overflow: bool) -> _Queue:
    sizes = np.array([len(batch) for batch in batches])
    tasks = np.column_stack([sizes, *[-(-sizes // _SETTLED_AT_ONCE)] * (_PHASES - 1)])
    firsts, phases = (np.concatenate([[0], each.cumsum()]) for each in (sizes, tasks))
    return _Queue(np.concatenate(batches), firsts, phases, np.zeros(2 * _DONE, np.int64), only_overflow)


@jit
def _run_round(state: GridState, grid: Grid, jobs: _Jobs, queue: _Queue, work: Work) -> None:
    segments = np.empty((1024, 7), np.int32)
    task = _run_tasks(state, grid, jobs, queue, work, segments, atomic_add(queue.counters, _TAKEN, 1))
    while task >= 0:
        work = Work(work.labels, work.tile_slots, np.empty((4 * len(work.heap), 2), np.int64), work.boxes, work.joined)
        segments = np.empty((4 * len(segments), 7), np.int32)
        task = _run_tasks(state, grid, jobs, queue, work, segments, task)


@inner
def _run_tasks(state: GridState, grid: Grid, jobs: _Jobs, queue: _Queue, work: Work, segments: Array, task: int) -> int:
    """Run `task`, and take more until none is left. Returns -1, or a task that needs a larger heap or `segments`."""
    order, firsts, phases, counters, only_overflow = queue
    current = 0
    while task < phases[-1]:
        while task >= phases[current + 1]:
            current += 1
        if wait_for(counters, as_int(_DONE), phases[current]) >= _ABANDONED:
            break
        (batch, phase), turn = divmod(current, _PHASES), task - phases[current]
        members = order[firsts[batch] : firsts[batch + 1]]
        if phase == _SEARCH:
            jobs.statuses[members[turn]] = _search_job(state, grid, jobs, members[turn], only_overflow, work, segments)
            if jobs.statuses[members[turn]] == _WAITING:
                return task
        else:
            for at in range(turn, len(members), phases[current + 1] - phases[current]):
                if jobs.statuses[members[at]] == (_UNDONE if phase == _PRICE_UNDONE else _REPLACED):
                    _settle(state, jobs, members[at], phase)
        atomic_add(counters, _DONE, 1)
        task = atomic_add(counters, _TAKEN, 1)
    return -1


@inner
def _total_price(state: GridState, steps: Array) -> int:
    total = 0
    for at in range(len(steps)):
        total += price_of(state, steps[at])
    return total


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
    own = slice(jobs.offsets[0, job], jobs.offsets[0, job + 1])
    points, exposures, extras = jobs.plan.points[own], jobs.plan.exposures[own], jobs.extras[own]
    sources, limit = as_int(jobs.plan.counts[job, 0]), _total_price(state, old)
    for piece in (slice(0, sources), slice(sources, len(points))):
        limit += _price_ends(state, grid, points[piece], exposures[piece], extras[piece])
    held = jobs.plan.held[jobs.offsets[1, job] : jobs.offsets[1, job + 1]]
    gap = Gap(jobs.plan.windows[job], points, sources, extras, held)
    used, extra = find_path(grid, gap, limit, work, segments)
    if used < 0:
        return _WAITING if used == HEAP_FULL else _KEPT
    new, length = jobs.new[jobs.offsets[2, job] : jobs.offsets[2, job + 1]], as_int(0)
    for row in range(used):
        length = write_steps(segments, row, old[0] >> NET_SHIFT, state.wire.shape, True, new, length)
    jobs.new_lengths[job], jobs.limits[job] = length, limit - extra
    return _REPLACED if length <= len(new) else _KEPT


@inner
def _price_ends(state: GridState, grid: Grid, points: Array, exposures: Array, extras: Array) -> int:
    """Set what ending at each point of a piece costs more than at the best. Returns that of the old path's end.

    A wire that ends at an exposed point saves the price of the stacked via there.
    """
    most = saved = 0
    for point in range(len(points)):
        layer, x, y, extras[point] = points[point, 0], points[point, X], points[point, Y], 0
        if exposures[point] and len(grid.plain_via):
            saving = min(grid.via[layer, x, y] - grid.plain_via[layer], EXACT_PRICE)
            if exposures[point] != EXPOSED_END:
                # The price is that of one more via. The last one cost e**-0.25 of that, or e**-0.75 on a blocked edge.
                before = (layer, max(x - 1, 0), y) if grid.axes[layer] == X else (layer, x, max(y - 1, 0))
                is_blocked = min(state.capacity[layer, x, y], state.capacity[before]) <= 2 * BLOCKED
                saving = saving * (15 if is_blocked else 25) >> 5
            extras[point], most = -saving, max(most, saving)
            saved += saving * (exposures[point] == EXPOSED_END)
    for point in range(len(points)):
        extras[point] += most
    return most - saved


@inner
def _settle(state: GridState, jobs: _Jobs, job: int, phase: int) -> None:
    """One of the phases after the search. `_JUDGE` reads only prices, and changes only demand."""
    old = jobs.old[jobs.offsets[1, job] : jobs.offsets[1, job + 1]]
    new = jobs.new[jobs.offsets[2, job] : jobs.offsets[2, job] + jobs.new_lengths[job]]
    if phase == _JUDGE:
        if _total_price(state, new) < jobs.limits[job]:
            return
        jobs.statuses[job] = _UNDONE
    sign = as_int(phase == _LAY) - as_int(phase == _JUDGE)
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
