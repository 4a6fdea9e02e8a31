"""The router's state, and the two ways to change routes: patterns and maze search. It runs on either back end.

Both work in batches, whose members are routed at the same prices, so the result does not depend on their order. A
pattern batch is ripped up first. A maze batch stays on the grid, and each search gets a discount on its own wires:
ripping it up would show tracks as free that other members are about to take again.
"""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import JOINED, PENDING, SKIPPED, Grid, Jobs, Sizes, tiles_in
from gpuflow.kernels.route.branches import (
    Branches,
    canonical_steps,
    independent_branches,
    prune,
    reroute_jobs,
    split_branches,
)
from gpuflow.kernels.route.closed import closed_edges, usable_axes
from gpuflow.kernels.route.grid_state import (
    CELL_MASK,
    CLOSED_PRICE,
    MAX_PRICE,
    NET_SHIFT,
    PENALTY,
    STACKED_VIA,
    VIA,
    GridState,
    contains,
    distinct,
    hash31,
    points_of,
)
from gpuflow.kernels.route.metric import CongestionCost, Metric
from gpuflow.kernels.route.subnets import Subnets
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace, to_host

UNIT = 64
"""The price of a step of average length on an empty grid."""
_CLOSED_PRICE = 1 << 30


class Problem(NamedTuple):
    capacity: Array
    directions: str
    net_widths: Array
    metric: Metric
    subnets: Subnets


class Router:
    def __init__(self, problem: Problem, scratch_bytes: int) -> None:
        self.xp = xp = namespace(problem.capacity)
        self.kernels, self._maze = backend("route", problem.capacity), backend("maze", problem.capacity)
        self.problem, self.shape, self._scratch_bytes = problem, problem.capacity.shape, scratch_bytes
        self.state, self._grid = _empty_state(problem)
        self.steps = xp.empty(0, np.int64)
        self._has_congestion_cost = isinstance(problem.metric, CongestionCost)
        self._seed, self._wide = 0, False
        self._no_owners = xp.empty(0, np.int32), xp.empty(0, np.bool_)

    def set_prices(self, penalty: float, last_track: float, *, cross_closed: bool = False) -> None:
        """Reprice the grid, in wire steps. With `cross_closed`, closed edges cost more than any detour."""
        params = [penalty * UNIT, last_track * UNIT, cross_closed * _CLOSED_PRICE]
        self.state.params[PENALTY : CLOSED_PRICE + 1], self._wide = self.xp.asarray(params, np.float32), cross_closed
        self.kernels.reprice(self.state)

    def set_routes(self, steps: Array) -> None:
        """Replace all routes and recompute the demand. The prices are stale until `set_prices`."""
        self.steps = steps
        self.state.demand.fill(0)
        self.kernels.occupy(self.state, steps, 1, *self._no_owners, False)

    def route_patterns(self, passes: int, batch_count: int) -> None:
        """Route every net along its Steiner tree. Each further pass rips up and reroutes one batch at a time."""
        xp, subnets = self.xp, self.problem.subnets
        trees = self.kernels.steiner_trees(subnets.pins, subnets.offsets)
        sizes = np.diff(to_host(subnets.offsets))
        ranked = np.argsort(-sizes.astype(np.int16), kind="stable").astype(np.int32)  # NumPy radix-sorts int16.
        batches = [ranked[first::batch_count] for first in range(min(batch_count, len(ranked)))]
        queues = [(xp.asarray(np.ascontiguousarray(batch)), int(sizes[batch].sum())) for batch in batches]
        laid = [xp.empty((0, 7), np.int32)] * len(queues)
        # Nothing is read back in this loop, so on a GPU the launches run ahead of the kernels.
        for _, (index, queue) in product(range(passes), enumerate(queues)):
            self.kernels.occupy_segments(self.state, laid[index], subnets.nets, -1)
            laid[index] = self.kernels.route_patterns(self.state, trees, *queue)
            self.kernels.occupy_segments(self.state, laid[index], subnets.nets, 1)
        steps = [self.kernels.expand(laid.pop(), subnets.nets, self.shape)[0] for _ in queues]
        self.set_routes(self._canonical(xp.concatenate(steps)))

    def add_history(self, amount: float) -> None:
        """Add `amount` wire steps to the history cost of every edge that overflows."""
        history = self.state.history
        history += (self.state.demand > self.state.capacity) * np.float32(amount * UNIT)

    def closed_steps(self) -> Array:
        """The steps on closed edges."""
        steps, kinds = self.steps, self.steps & 3
        is_closed = self.xp.isinf(self.state.capacity.reshape(-1)[steps >> 2 & CELL_MASK])
        return self.xp.sort(steps[is_closed & (kinds != VIA) & (kinds != STACKED_VIA)])

    def reroute_steps(self, marked: Array, margin: int, batch_count: int) -> None:
        """Reroute the branches that have any of the `marked` steps, which are ascending."""
        involved = contains(marked >> NET_SHIFT, self.steps >> NET_SHIFT)
        branches = split_branches(self.steps[involved], self.problem.subnets.nodes, self.shape)
        wanted = distinct(branches.of_step[contains(marked, branches.steps)])
        steps = self._reroute(branches, wanted, branches.ends[:, 0], margin, batch_count, only_overflow=False)
        self.set_routes(self.xp.concatenate([self.steps[~involved], steps]))

    def reroute_overflow(self, margin: int, batch_count: int) -> None:
        """Reroute the branches on overflowing edges, except those that an earlier batch has relieved."""
        nets = (self.steps >> NET_SHIFT).astype(np.int32)
        involved = (self._overflow_cells(self.steps, nets, len(self.problem.net_widths)) >= 0)[nets]
        steps = self.steps[involved]
        if not len(steps):
            return
        branches = split_branches(steps, self.problem.subnets.nodes, self.shape)
        cells = self._overflow_cells(steps, branches.of_step, len(branches.ends))
        steps = self._reroute(branches, self.xp.flatnonzero(cells >= 0), cells, margin, batch_count, only_overflow=True)
        self.set_routes(self.xp.concatenate([self.steps[~involved], steps]))

    def refine(self, margin: int, batch_count: int, min_gain: float) -> None:
        """Reroute the branches that might gain `min_gain` steps for each thousand cells of their box."""
        xp, branches = self.xp, split_branches(self.steps, self.problem.subnets.nodes, self.shape)
        prices = xp.zeros(len(branches.ends), np.int64)
        self.kernels.add_prices(self.state, self.steps, branches.of_step, prices)
        one, other = (points_of(branches.nodes[branches.ends[:, side]], self.shape) for side in range(2))
        gaps = abs(one - other).astype(np.int64)
        least = (gaps[:, 1] + gaps[:, 2]) * self._grid.least_wire
        cells = (gaps[:, 1] + 2 * margin) * (gaps[:, 2] + 2 * margin) * self.shape[0]
        wanted = xp.flatnonzero((prices - least) * 1000 >= cells * (min_gain * UNIT))
        places = (one[:, 1] // 4 * self.shape[2] + one[:, 2] // 4).astype(np.int32)
        self.set_routes(self._reroute(branches, wanted, places, margin, batch_count, only_overflow=False))

    def prune(self) -> None:
        steps = prune(self.steps, self.problem.subnets.nodes, self.shape, len(self.problem.net_widths))
        if steps is not self.steps:
            self.set_routes(self._canonical(steps))

    def _canonical(self, steps: Array) -> Array:
        return canonical_steps(steps, self.shape, self._has_congestion_cost)

    def _overflow_cells(self, steps: Array, owners: Array, count: int) -> Array:
        cells = self.xp.full(count, -1, np.int32)
        self.kernels.find_overflow(self.state, steps, owners, cells)
        return cells

    def _reroute(
        self, branches: Branches, wanted: Array, places: Array, margin: int, batch_count: int, only_overflow: bool
    ) -> Array:
        """Reroute `wanted` branches, and return their nets' steps. Equal `places` are spread over the batches."""
        xp = self.xp
        if not len(wanted):
            return branches.steps
        self._seed += 1
        chosen = independent_branches(branches, wanted, self._seed)
        chosen = chosen[xp.argsort(places[chosen].astype(np.int64) << 31 | hash31(chosen, -self._seed))]
        turns = [np.arange(first, len(chosen), batch_count) for first in range(min(batch_count, len(chosen)))]
        chosen, bounds = chosen[xp.asarray(np.concatenate(turns))], np.cumsum([0, *map(len, turns)])
        jobs, steps, owners = reroute_jobs(branches, chosen, margin, self.shape)
        cuts = to_host(xp.searchsorted(owners, xp.asarray(bounds.astype(np.int32)))).tolist()
        nets = (branches.nodes[branches.ends[:, 0][chosen]] >> NET_SHIFT - 2).astype(np.int32)
        work = _Round(jobs, nets, only_overflow)
        laid = [
            self._run_batch(work, slice(*batch), steps[begin:end], owners[begin:end])
            for batch, (begin, end) in zip(pairwise(bounds.tolist()), pairwise(cuts), strict=True)
        ]
        new_steps, new_owners = (xp.concatenate(subnets) for subnets in zip(*laid, strict=True))
        return self._canonical(xp.concatenate([steps[~work.replaced[owners]], new_steps[work.replaced[new_owners]]]))

    def _run_batch(self, work: "_Round", batch: slice, steps: Array, owners: Array) -> tuple[Array, Array]:
        """Reroute a batch of jobs, whose old paths are `steps`. Returns the new steps, kept or not, and their jobs."""
        kernels, state, outcomes = self.kernels, self.state, work.outcomes[batch]
        if work.only_overflow:
            kernels.find_overflow(state, steps, owners, work.overflow)
            relieved = work.overflow[batch] < 0
            if relieved.all():
                return steps[:0], owners[:0]
            self.xp.copyto(outcomes, np.int32(SKIPPED), where=relieved)
        chosen, results = np.arange(batch.start, batch.stop), (work.outcomes, work.costs)
        segments = self._maze.search(
            self._grid, work.jobs, work.sizes, chosen, *results, self._wide, self._scratch_bytes
        )
        kernels.add_prices(state, steps, owners, work.old_costs)
        new: tuple[Array, Array] = kernels.expand(segments, work.nets, self.shape)
        replaced, old_costs = work.replaced[batch], work.old_costs[batch]
        replaced[...] = outcomes == JOINED
        # Skip this test under `CongestionCost`: the search charges every via as stacked, so it overestimates bends.
        if not self._has_congestion_cost:
            replaced &= work.costs[batch] < old_costs
        self._exchange((steps, owners), new, work.replaced)
        # Reprice the new paths, since several may have chosen the same free track. Undo those that are no cheaper.
        kernels.add_prices(state, *new, work.new_costs)
        work.undone[batch] = replaced & (work.new_costs[batch] >= old_costs)
        self._exchange(new, (steps, owners), work.undone)
        replaced ^= work.undone[batch]
        return new

    def _exchange(self, going: tuple[Array, Array], coming: tuple[Array, Array], chosen: Array) -> None:
        for sign, (steps, owners) in ((-1, going), (1, coming)):
            self.kernels.occupy(self.state, steps, sign, owners, chosen, True)


class _Round:
    """The maze jobs of one round, with their outcomes and costs."""

    def __init__(self, jobs: Jobs, nets: Array, only_overflow: bool) -> None:
        xp, count, tiles = namespace(nets), len(nets), to_host(tiles_in(jobs.windows))
        self.jobs, self.sizes, self.nets, self.only_overflow = (
            jobs,
            Sizes(tiles, tiles, np.full(count, 2)),
            nets,
            only_overflow,
        )
        self.overflow, self.outcomes = xp.full(count, -1, np.int32), xp.full(count, PENDING, np.int32)
        self.costs, self.old_costs, self.new_costs = xp.zeros((3, count), np.int64)
        # The extra last entry is read for owner -1: the steps that belong to no job.
        self.replaced, self.undone = xp.zeros((2, count + 1), np.bool_)


def _empty_state(problem: Problem) -> tuple[GridState, Grid]:
    xp, metric, shape = namespace(problem.capacity), problem.metric, problem.capacity.shape
    lengths = np.array([*metric.x_lengths, *metric.y_lengths], np.float64)
    typical = lengths.mean() * metric.wire_cost if len(lengths) else 0
    scale = UNIT / (max(typical, metric.via_cost / UNIT) or 1)

    def priced(costs: Array) -> Array:
        # Every price is at least 1, so that no search explores a plateau of free steps.
        return np.clip(np.rint(costs * scale), 1, MAX_PRICE).astype(np.int32)

    step_prices = priced(np.array([*metric.x_lengths, 0, *metric.y_lengths, 0]) * metric.wire_cost)
    via_prices = priced(np.diff([*metric.levels, len(metric.levels)]).clip(0, 1) * metric.via_cost)
    weights = metric.overflow_weights if isinstance(metric, CongestionCost) else None
    closed = closed_edges(problem.capacity, problem.directions, metric)
    units, axes = metric.demand_scale, usable_axes(closed, problem.directions)
    layers = np.column_stack([axes, via_prices, units * np.array(metric.layer_widths), metric.layer_spacings])
    via = xp.empty(shape, np.int32)
    via[...] = xp.asarray(via_prices)[:, None, None]
    state = GridState(
        wire=xp.zeros(shape, np.int32),
        held_wire=xp.zeros(shape, np.int32),
        via=via,
        demand=xp.zeros(shape, np.int32),
        capacity=problem.capacity.clip(-INT32_MAX, INT32_MAX).astype(np.float32) * np.float32(units),
        history=xp.zeros((1, 1, 1) if weights else shape, np.float32),
        layers=xp.asarray(np.ascontiguousarray(layers, np.int32)),
        weights=xp.asarray(np.array(weights or [0] * shape[0]) * scale, np.float32),
        step_prices=xp.asarray(step_prices),
        net_widths=problem.net_widths.copy(),
        params=xp.asarray([weights is not None, 0, 0, 0], np.float32),
    )
    xp.copyto(state.capacity, np.float32(np.inf), where=closed)
    least_wire = int(priced(lengths * metric.wire_cost).min(initial=MAX_PRICE))
    least_via = int(via_prices[:-1].min(initial=MAX_PRICE))
    return state, Grid(state.wire, state.via, state.held_wire, xp.asarray(axes), least_wire, least_via)
