"""The router's state, and the two ways to change routes: patterns and maze search. It runs on either back end.

Both work in batches, whose members are routed at the same prices, so the result does not depend on their order.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from gpuflow.kernels.maze.jobs import Grid
from gpuflow.kernels.route.closed import closed_edges, usable_axes
from gpuflow.kernels.route.grid_state import (
    CELL_MASK,
    EXACT_PRICE,
    FIGURES,
    STACKED_VIA,
    VIA,
    GridState,
    Scoring,
    distinct,
    net_slices,
)
from gpuflow.kernels.route.metric import CongestionCost, Metric
from gpuflow.kernels.route.prune import prune
from gpuflow.kernels.route.selection import Selection
from gpuflow.kernels.route.subnets import Subnets
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, is_cuda, namespace, to_host

UNIT = 64
"""The price of a step of average length on an empty grid."""
_CLOSED_PRICE = 1 << 30
# Routes are worked on in slices of this many steps, which bounds the temporary arrays of a large design.
_STEPS_AT_ONCE = 1 << 24


class Problem(NamedTuple):
    capacity: Array
    directions: str
    net_widths: Array
    metric: Metric
    subnets: Subnets
    taken: Array | None = None
    """The demand of other nets, which stay as they are, in the units of `GridState.demand`."""
    start: Array | None = None
    """Distinct, ascending steps that connect the subnets. They are then changed only to remove overflow."""


class Figures(NamedTuple):
    total_overflow: float
    max_overflow: float
    score: float
    open_overflow: float
    """The overflow on edges that are not closed, which rerouting may remove."""


class Router:
    def __init__(self, problem: Problem, scratch_bytes: int) -> None:
        self.xp = xp = namespace(problem.capacity)
        self.kernels = backend("route", problem.capacity)
        self.problem, self.shape, self._scratch_bytes = problem, problem.capacity.shape, scratch_bytes
        self.state, self._grid = _empty_state(problem)
        self.steps = xp.empty(0, np.int64)
        self.crowded = xp.zeros(len(problem.net_widths), np.bool_)
        """A mask of the nets on open edges that overflow, as of the last `measure`."""
        self._has_congestion_cost = isinstance(problem.metric, CongestionCost)
        self._seed = 0
        metric = problem.metric
        lengths, via_counts = [*metric.x_lengths, 0, *metric.y_lengths, 0], np.diff(metric.levels, append=0).clip(0)
        counts = (xp.asarray(np.array(each, np.int64)) for each in (lengths, via_counts))
        self._scoring = Scoring(problem.capacity, next(counts), next(counts), 1 / metric.demand_scale)

    def set_prices(
        self, penalty: float, last_track: float, history: float = 0, *, slope: float = 0.25, cross_closed: bool = False
    ) -> None:
        """Reprice the grid, after adding `history` to every edge that overflows. All three are in wire steps.

        The penalty grows by the share `slope` with each further track of overflow. With `cross_closed`, closed edges
        cost more than any detour. Otherwise they take no new wire.
        """
        params = [self._has_congestion_cost, penalty * UNIT, last_track * UNIT, cross_closed * _CLOSED_PRICE]
        params += [self.problem.metric.via_demand, slope]
        self.state = self.state._replace(params=self.xp.asarray(np.array(params, np.float32)))
        self.kernels.reprice(self.state, float(history * UNIT))
        if history and self.problem.metric.via_demand:  # A via's price needs the new history of the edge before it.
            self.kernels.reprice(self.state, 0.0)

    def set_routes(self, steps: Array) -> None:
        """Replace all routes by distinct, ascending steps. The prices are stale until `set_prices`."""
        if self.problem.metric.via_demand:
            self.kernels.mark_stacked(steps, self.shape)
        self.steps = steps
        self.state.demand[...] = 0 if self.problem.taken is None else self.problem.taken
        self.kernels.occupy(self.state, steps, 1)

    def route_patterns(self, passes: int, batch_count: int, allowance: float) -> None:
        """Route every net along its Steiner tree. Each further pass rips up and reroutes one batch at a time.

        Trees take detours where their steps cost more than `allowance` times as much as on an empty grid.
        """
        xp, subnets = self.xp, self.problem.subnets
        trees = self.kernels.steiner_trees(subnets.pins, subnets.offsets)
        sizes = np.diff(to_host(subnets.offsets))
        ranked = np.argsort(-sizes.astype(np.int16), kind="stable").astype(np.int32)  # NumPy radix-sorts int16.
        batches = [ranked[first::batch_count] for first in range(min(batch_count, len(ranked)))]
        queues = [(xp.asarray(np.ascontiguousarray(batch)), int(sizes[batch].sum())) for batch in batches]
        laid = [xp.empty((0, 7), np.int32)] * len(queues)
        for _, (index, queue) in product(range(passes), enumerate(queues)):
            self.kernels.occupy_segments(self.state, laid[index], subnets.nets, -1)
            laid[index] = self.kernels.route_patterns(self.state, trees, *queue, int(allowance * UNIT))
            self.kernels.occupy_segments(self.state, laid[index], subnets.nets, 1)
        del trees
        steps = xp.concatenate([self.kernels.expand(laid.pop(), subnets.nets, self.shape, False) for _ in queues])
        steps.sort()
        self.set_routes(self._joined([distinct(steps[part]) for part in net_slices(steps, _STEPS_AT_ONCE)]))

    def reroute(self, rule: Selection, batch_count: int, nets: Array | None = None) -> int:
        """Reroute the branches that `rule` selects, among a mask of `nets` or all. Returns how many steps they had.

        The gains of `rule` are in wire steps for a thousand cells.
        """
        self._seed += 1
        gains = {name: getattr(rule, name) * UNIT / 1000 for name in ("min_gain", "widening_gain")}
        rule = rule._replace(least_wire=self._grid.least_wire, seed=self._seed, **gains)
        nets = self.xp.ones_like(self.crowded) if nets is None else nets
        options = self.problem.subnets.nodes, nets, rule, batch_count, self._scratch_bytes
        parts = (self.steps[part] for part in net_slices(self.steps, _STEPS_AT_ONCE))
        steps, counts = zip(
            *(self.kernels.reroute(self.state, self._grid, part, *options) for part in parts), strict=True
        )
        if sum(counts):
            self.set_routes(self._joined(steps))
        return int(sum(counts))

    def measure(self) -> Figures:
        metric = self.problem.metric
        self.crowded.fill(False)
        parts = self.kernels.measure(self.state, self._scoring, self.steps, self.crowded)
        by_layer = dict(zip(FIGURES, parts.sum(axis=1).T, strict=True))
        length, vias = (int(by_layer[name].sum()) for name in ("length", "vias"))
        score = length * metric.wire_cost + vias * metric.via_cost
        if isinstance(metric, CongestionCost):
            score += float((by_layer["congestion"] * metric.overflow_weights).sum())
        total, on_open = (float(by_layer[name].sum()) for name in ("total_overflow", "open_overflow"))
        return Figures(total, float(parts[..., FIGURES.index("max_overflow")].max()), score, on_open)

    def closed_steps(self) -> Array:
        """The steps on closed edges."""
        found = []
        for steps in (self.steps[part] for part in net_slices(self.steps, _STEPS_AT_ONCE)):
            is_closed = self.xp.isinf(self.state.capacity.reshape(-1)[steps >> 2 & CELL_MASK])
            found.append(steps[is_closed & (steps & 3 != VIA) & (steps & 3 != STACKED_VIA)])
        return self._joined(found)

    def prune(self) -> None:
        pins, parts = self.problem.subnets.nodes, net_slices(self.steps, _STEPS_AT_ONCE)
        pruned = [prune(self.steps[part], pins, self.shape, len(self.crowded)) for part in parts]
        if sum(map(len, pruned)) < len(self.steps):
            self.set_routes(self._joined(pruned))

    def _joined(self, parts: Sequence[Array]) -> Array:
        if len(parts) == 1:
            return parts[0]
        if is_cuda(parts[0]):
            # No array of a large design has the size that it had a round before, so CuPy's pool would keep growing.
            self.xp.get_default_memory_pool().free_all_blocks()
        return self.xp.concatenate(parts)


def _empty_state(problem: Problem) -> tuple[GridState, Grid]:
    xp, metric, shape = namespace(problem.capacity), problem.metric, problem.capacity.shape
    lengths = np.array([*metric.x_lengths, *metric.y_lengths], np.float64)
    typical = lengths.mean() * metric.wire_cost if len(lengths) else 0
    scale = UNIT / (max(typical, metric.via_cost / UNIT) or 1)

    def priced(costs: Array) -> Array:
        # Every price is at least 1, so that no search explores a plateau of free steps.
        return np.clip(np.rint(costs * scale), 1, EXACT_PRICE).astype(np.int32)

    step_prices = priced(np.array([*metric.x_lengths, 0, *metric.y_lengths, 0]) * metric.wire_cost)
    via_prices = priced(np.diff([*metric.levels, len(metric.levels)]).clip(0, 1) * metric.via_cost)
    weights = metric.overflow_weights if isinstance(metric, CongestionCost) else None
    closed = closed_edges(problem.capacity, problem.directions, metric)
    units, axes = metric.demand_scale, usable_axes(closed, problem.directions)
    layers = np.column_stack([axes, via_prices, units * np.array(metric.layer_widths), metric.layer_spacings])
    # One block, which is large enough for the results once it is free.
    wire, held_wire, via, capacity = xp.zeros((4, *shape), np.int32)
    via[...] = xp.asarray(via_prices)[:, None, None]
    state = GridState(
        wire=wire,
        held_wire=held_wire,
        via=via,
        demand=xp.zeros(shape, np.int32) if problem.taken is None else problem.taken.copy(),
        capacity=capacity.view(np.float32),
        history=xp.zeros((1, 1, 1) if weights else shape, np.float32),
        layers=xp.asarray(np.ascontiguousarray(layers, np.int32)),
        weights=xp.asarray(np.array(weights or [0] * shape[0]) * scale, np.float32),
        step_prices=xp.asarray(step_prices),
        net_widths=problem.net_widths.copy(),
        params=xp.asarray([weights is not None, 0, 0, 0, metric.via_demand, 0], np.float32),
    )
    for layer, room in enumerate(problem.capacity):
        state.capacity[layer] = room.clip(-INT32_MAX, INT32_MAX) * units
    xp.copyto(state.capacity, np.float32(np.inf), where=closed)
    least_wire = int(priced(lengths * metric.wire_cost).min(initial=EXACT_PRICE))
    least_via = int(via_prices[:-1].min(initial=EXACT_PRICE))
    plain_via = xp.asarray(via_prices[: shape[0] if metric.via_demand else 0])
    return state, Grid(state.wire, state.via, state.held_wire, plain_via, xp.asarray(axes), least_wire, least_via)
