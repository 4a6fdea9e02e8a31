"""Routing some nets at a time around the others, on either back end.

That confines nets to their ranges of layers, since each class of nets sees only its own layers. It also reroutes
after an edit, where most nets keep their earlier routes.
"""

import dataclasses
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuflow.kernels.primitives.runs import run_starts
from gpuflow.kernels.route.closed import closed_edges, open_regions, usable_axes, within_one_region
from gpuflow.kernels.route.coverage import (
    NODE_SHIFT,
    Pins,
    layer_classes,
    node_numbers,
    pin_nodes,
    segment_steps,
    shared_labels,
)
from gpuflow.kernels.route.grid_state import CELL_MASK, NET_SHIFT, VIA, contains, distinct, points_of, step_ends
from gpuflow.kernels.route.metric import Metric, OverflowLimit
from gpuflow.kernels.route.negotiate import LITTLE_OVERFLOW, Round, solve, squeeze
from gpuflow.kernels.route.prune import prune
from gpuflow.kernels.route.router import Problem, Router
from gpuflow.kernels.route.subnets import Subnets, choose_points, make_subnets
from gpuflow.kernels.runtime.arrays import Array, backend, histogram, namespace

_WORTHWHILE = 0.9
"""Routes that were to stay are changed only if that leaves at most this share of the new overflow."""
_RESTORING_ROUNDS = 8


class Task(NamedTuple):
    capacity: Array
    directions: str
    net_widths: Array
    metric: Metric
    pins: Pins
    ranges: Array | None
    """The lowest and the highest layer for each net's wires."""


class Start(NamedTuple):
    steps: Array
    """Earlier routes, in any order. They need not fit the task."""
    overflow: Array | None
    """What they had, if that is known. So much overflow moves no net."""


def route_all(
    task: Task, start: Start | None, effort: int, scratch_bytes: int, progress: Callable[[Round], object] | None
) -> tuple[Array, Array]:
    """The segments of every net, and the demand in the units of the capacity."""
    flow = _Flow(task, effort, scratch_bytes, progress)
    is_limit, routed, tolerated = isinstance(task.metric, OverflowLimit), None, None
    if start is not None:
        routed = flow.keep(start.steps)
        tolerated = flow.settled_overflow() if start.overflow is None and is_limit else start.overflow
    for layers in flow.classes:
        flow.route(layers, routed)
    if is_limit and start is not None:
        flow.relieve(flow.classes, tolerated)
    elif is_limit and len(flow.classes) > 1:
        flow.relieve(flow.classes[:-1], None)  # The earlier classes may have taken tracks that the last one needs.
    return flow.segments, flow.demand


class _Flow:
    def __init__(self, task: Task, effort: int, scratch_bytes: int, progress: Callable[[Round], object] | None) -> None:
        self._task, self._effort, self._scratch_bytes, self._progress = task, effort, scratch_bytes, progress
        self._xp, self._shape, self._count = namespace(task.capacity), task.capacity.shape, len(task.net_widths)
        self._kernels, self._began = backend("route", task.capacity), time.perf_counter()
        every = [(0, self._shape[0] - 1)]
        self.classes = every if task.ranges is None else layer_classes(task.ranges, self._shape[0]) or every
        self.segments, self.demand = self._xp.empty((0, 7), np.int32), None

    def keep(self, steps: Array) -> Array:
        """Adopt the routes that are legal and connect their pins, less their dead ends. Returns a mask of the nets."""
        xp, shape, nets = self._xp, self._shape, steps >> NET_SHIFT
        layers, kinds = (steps >> 2 & CELL_MASK) // (shape[1] * shape[2]), steps & 3
        is_legal = kinds == xp.asarray(["-xy".index(letter) for letter in self._task.directions])[layers]
        if self._task.ranges is not None:
            is_legal &= (layers >= self._task.ranges[:, 0][nets]) & (layers <= self._task.ranges[:, 1][nets])
        steps = distinct(steps[(histogram(nets[~is_legal & (kinds != VIA)], self._count) == 0)[nets]])
        if not len(steps):
            return xp.zeros(self._count, np.bool_)
        nodes = distinct(xp.concatenate(step_ends(steps, shape)))
        low, high = node_numbers(nodes, steps, shape)
        pieces = backend("graph", nodes).connected_components(len(nodes), low, high)
        points, pin_of, net_of = pin_nodes(self._task.pins, xp.ones(self._count, np.bool_), shape)
        is_reached = contains(nodes, points)
        points, pin_of = points[is_reached], pin_of[is_reached]
        labels = pieces[xp.searchsorted(nodes, points)]
        shared = shared_labels(labels, points >> NODE_SHIFT, pin_of, net_of, self._count)
        steps = steps[pieces[low] == shared[steps >> NET_SHIFT]]
        if len(steps):
            steps = prune(steps, distinct(points), shape, self._count)
            self.segments, self.demand = self._kernels.to_segments(steps, shape), self._demand_of(steps)
        return shared >= 0

    def settled_overflow(self) -> Array | None:
        """The overflow on open edges, if an earlier negotiation seems to have left it: a trial round hardly lowers it.

        Negotiating again would take half as long as routing anew, and gain nothing.
        """
        task = self._task
        if self.demand is None or not (self.demand > task.capacity).any():
            return None
        overflow = (self.demand - task.capacity).clip(0, None) * ~closed_edges(
            task.capacity, task.directions, task.metric
        )
        if float(overflow.sum()) < LITTLE_OVERFLOW:  # One round proves little about a few edges.
            return None
        steps = segment_steps(self.segments, self._shape)
        router = Router(Problem(*task[:4], self._pins_on(steps)), self._scratch_bytes)
        router.set_routes(steps)
        squeeze(router, before := router.measure().open_overflow)
        return overflow if router.measure().open_overflow > _WORTHWHILE * before else None

    def route(self, layers: tuple[int, int], routed: Array | None) -> None:
        """Route the nets of a class from scratch, except those that are `routed`."""
        chosen = self._members(layers)
        if routed is not None:
            chosen = ~routed if chosen is None else chosen & ~routed
        subnets = make_subnets(*choose_points(self._reachable_pins(layers), chosen), self._shape)
        if len(subnets.nets) or self.demand is None:
            self._add(self.segments, *self._solve(layers, subnets, self._task.capacity, self.demand, None))

    def relieve(self, classes: list[tuple[int, int]], tolerated: Array | None) -> None:
        """Negotiate away the overflow beyond what is `tolerated`, and change as few routes as possible."""
        xp, task = self._xp, self._task
        limit = task.capacity if tolerated is None else task.capacity + tolerated
        if not (self.demand > limit).any():
            return
        closed = closed_edges(task.capacity, task.directions, task.metric)
        before = self.segments, self.demand
        for layers in classes:
            members = self._members(layers)
            is_own = xp.ones(len(self.segments), np.bool_) if members is None else members[self.segments[:, 0]]
            steps = segment_steps(self.segments[is_own], self._shape)
            own = self._demand_of(steps)
            if ((self.demand > limit) & (own > 0)).any():
                capacity, others = xp.where(closed, task.capacity, limit), self.demand - own
                self._add(self.segments[~is_own], *self._solve(layers, self._pins_on(steps), capacity, others, steps))
        excesses = [(demand - limit).clip(0, None) for demand in (before[1], self.demand)]
        (was, now), (was_closed, now_closed) = (
            [float((each * mask).sum()) for each in excesses] for mask in (~closed, closed)
        )
        if now_closed < was_closed or now < _WORTHWHILE * was:
            self._restore(segment_steps(before[0], self._shape), limit)
        else:
            self.segments, self.demand = before

    def _restore(self, old: Array, limit: Array) -> None:
        """Give nets their `old` routes back where those have room. Negotiation moves more nets than must move."""
        xp, steps, demand = self._xp, segment_steps(self.segments, self._shape), self.demand
        for _ in range(_RESTORING_ROUNDS):
            returning = old[~contains(steps, old)]
            if not len(returning):
                break
            is_moved = histogram(returning >> NET_SHIFT, self._count) > 0
            wires, room = returning[returning & 3 != VIA], (limit - demand).reshape(-1)
            is_moved &= self._have_room(wires, room, together=False)
            is_moved &= self._have_room(wires[is_moved[wires >> NET_SHIFT]], room, together=True)
            if not is_moved.any():
                break
            mixed = xp.sort(xp.concatenate([steps[~is_moved[steps >> NET_SHIFT]], old[is_moved[old >> NET_SHIFT]]]))
            recounted = self._demand_of(mixed)
            if (recounted > xp.maximum(limit, demand)).any():  # Vias that take capacity came back too.
                break
            steps, demand = mixed, recounted
        self.segments, self.demand = self._kernels.to_segments(steps, self._shape), demand

    def _have_room(self, wires: Array, room: Array, together: bool) -> Array:
        """A mask of the nets whose `wires` all fit: alone, or `together` with those of the nets before them."""
        xp, metric = self._xp, self._task.metric
        keys = xp.sort((wires >> 2 & CELL_MASK) << 31 | wires >> NET_SHIFT)
        cells, nets = keys >> 31, keys & CELL_MASK
        layers = cells // (self._shape[1] * self._shape[2])
        uses = xp.maximum(self._task.net_widths[nets], xp.asarray(metric.layer_widths)[layers])
        uses += xp.asarray(metric.layer_spacings)[layers]
        if together and len(keys):
            totals, is_first = uses.cumsum(), run_starts(cells)
            uses = totals - (totals - uses)[is_first][is_first.cumsum() - 1]
        return histogram(nets[uses > room[cells]], self._count) == 0

    def _members(self, layers: tuple[int, int]) -> Array | None:
        """A mask of the nets of a class, or None for all."""
        ranges = self._task.ranges
        if ranges is None or len(self.classes) == 1:
            return None
        return (ranges[:, 0] == layers[0]) & (ranges[:, 1] == layers[1])

    def _directions(self, layers: tuple[int, int]) -> str:
        """Those of the task, with no wires outside a class's `layers`."""
        return "".join(each if layers[0] <= at <= layers[1] else "-" for at, each in enumerate(self._task.directions))

    def _reachable_pins(self, layers: tuple[int, int]) -> Pins:
        """The pins, less the access points that would force a net of this class over a closed edge."""
        task, directions = self._task, self._directions(layers)
        if task.pins.groups is None or not len(task.pins.points) or not isinstance(task.metric, OverflowLimit):
            return task.pins
        closed = closed_edges(task.capacity, directions, task.metric)
        if not closed.any():
            return task.pins
        return within_one_region(task.pins, open_regions(closed, usable_axes(closed, directions)), self._shape)

    def _pins_on(self, steps: Array) -> Subnets:
        """The nets that have `steps`, with the access points that those reach as their pins."""
        xp, has_steps = self._xp, histogram(steps >> NET_SHIFT, self._count) > 0
        points = distinct(pin_nodes(self._task.pins, has_steps, self._shape)[0])
        points = points[contains(distinct(xp.concatenate(step_ends(steps, self._shape))), points)]
        offsets = xp.searchsorted(points >> NODE_SHIFT, xp.arange(self._count + 1)).astype(np.int32)
        return make_subnets(points_of(points, self._shape), offsets, self._shape)

    def _solve(
        self, layers: tuple[int, int], subnets: Subnets, capacity: Array, others: Array | None, steps: Array | None
    ) -> tuple[Array, Array]:
        """The segments of `subnets`, and their demand together with that of the `others`."""
        xp, task = self._xp, self._task
        taken = others
        if others is not None and isinstance(task.metric, OverflowLimit):
            taken = xp.minimum(
                others, xp.floor(capacity).clip(0, None)
            )  # Their overflow is not the router's to remove.
        if taken is not None:
            taken = (taken * task.metric.demand_scale).astype(np.int32)
        problem = Problem(capacity, self._directions(layers), task.net_widths, task.metric, subnets, taken, steps)
        segments, demand = solve(problem, self._effort, self._scratch_bytes, self._report if self._progress else None)
        if others is not None and taken is not None:
            demand += others - taken / task.metric.demand_scale
        return segments, demand

    def _report(self, step: Round) -> None:
        if self._progress:
            self._progress(dataclasses.replace(step, seconds=time.perf_counter() - self._began))

    def _demand_of(self, steps: Array) -> Array:
        task, nothing = self._task, self._xp.empty(0, np.int32)
        router = Router(Problem(*task[:4], Subnets(nothing, nothing, nothing, nothing)), self._scratch_bytes)
        router.set_routes(steps.copy())
        return router.state.demand / task.metric.demand_scale

    def _add(self, staying: Array, segments: Array, demand: Array) -> None:
        if len(staying):
            segments = self._xp.concatenate([staying, segments])
            segments = segments[self._xp.argsort(self._xp.ascontiguousarray(segments[:, 0]), kind="stable")]
        if self._task.metric.via_demand and self._task.ranges is not None:  # Stacks also pass through others' layers.
            demand = self._demand_of(segment_steps(segments, self._shape))
        self.segments, self.demand = segments, demand
