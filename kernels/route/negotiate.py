"""The global router's flow, for both back ends: patterns, negotiation, recovery."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuflow.kernels.maze.jobs import X, Y
from gpuflow.kernels.route.branches import to_segments
from gpuflow.kernels.route.closed import avoidable, open_regions
from gpuflow.kernels.route.grid_state import AXIS, CELL_MASK, points_of
from gpuflow.kernels.route.metric import CongestionCost, OverflowLimit
from gpuflow.kernels.route.router import Problem, Router
from gpuflow.kernels.runtime.arrays import Array, to_host


@dataclass(frozen=True)
class Round:
    """The overflow and the score after one round of routing."""

    name: str
    total_overflow: float
    max_overflow: float
    score: float
    seconds: float
    """Since routing began."""


@dataclass(frozen=True)
class _Schedule:
    pattern_passes: int
    batches: int
    refinements: int = 0
    """The number of passes that reroute every branch that might get cheaper."""
    min_gain: float = 1
    """The possible gain, in wire steps, that justifies searching a thousand cells."""
    rounds: int = 0
    growth: float = 1
    """The factor by which the weight of overflow grows in a round. Slower growth gives shorter detours."""
    patience: int = 0
    """How many rounds at the maximum weight may pass without improvement before negotiation stops."""


# By effort. On the ibm designs a growth of 1.08 gives up to 1% less wire than 1.15 in more rounds, and 1.4 up to 1.3%
# more for little or no gain in time.
_SCHEDULES = {
    OverflowLimit: (_Schedule(1, 16), _Schedule(2, 16, 1, 1, 120, 1.15, 12), _Schedule(3, 32, 3, 0.1, 300, 1.05, 40)),
    CongestionCost: (_Schedule(1, 16), _Schedule(3, 16, 1, 2), _Schedule(5, 32, 6, 0.2)),
}

# Prices, in wire steps. The first two are multiplied by the weight of overflow.
_PENALTY, _HISTORY, _LAST_TRACK = 0.4, 0.3, 0.2
_PATTERN_PENALTY, _PATTERN_LAST_TRACK = 1.0, 0.3
_MARGIN = 4
_MAX_WEIGHT = 1024
_MAX_BATCHES = 128
_FINAL_ROUNDS = 4
_CLOSED_PATIENCE = 8


class _BestSolution:
    """Measures each round's solution, reports it to `progress`, and keeps the best."""

    def __init__(self, router: Router, progress: Callable[[Round], object] | None) -> None:
        self._router, self._progress, self._began = router, progress, time.perf_counter()
        self._best_rank: tuple[float, ...] = (np.inf,)
        self.best_steps = router.steps

    def record(self, name: str) -> Round:
        figures = _measure(self._router)
        result = Round(name, *figures, time.perf_counter() - self._began)
        rank = (result.score,) if isinstance(self._router.problem.metric, CongestionCost) else figures
        if rank <= self._best_rank:
            self._best_rank, self.best, self.best_steps = rank, result, self._router.steps
        if self._progress:
            self._progress(result)
        return result


def solve(
    problem: Problem, effort: int, scratch_bytes: int, progress: Callable[[Round], object] | None
) -> tuple[Array, Array]:
    """The segments of every net, and the demand in the units of the capacity."""
    router, schedule = Router(problem, scratch_bytes), _SCHEDULES[type(problem.metric)][effort]
    if len(problem.subnets.nets):
        solutions = _BestSolution(router, progress)
        # Without negotiation to follow, patterns must avoid overflow at nearly any price.
        router.set_prices(_PATTERN_PENALTY * (1 if schedule.rounds else 8), _PATTERN_LAST_TRACK, cross_closed=True)
        router.route_patterns(schedule.pattern_passes, schedule.batches)
        _leave_closed_edges(router, schedule)
        result = solutions.record("patterns")
        if schedule.rounds and (router.state.demand > router.state.capacity).any():
            _negotiate(router, schedule, solutions, result)
            router.set_routes(solutions.best_steps)
            router.state.history.fill(0)
            _minimize_overflow(router, solutions)
        for number in range(1, schedule.refinements + 1):
            router.set_prices(_MAX_WEIGHT, 0)
            router.refine(_MARGIN, schedule.batches, schedule.min_gain)
            solutions.record(f"recovery {number}")
        if router.steps is not solutions.best_steps:
            router.set_routes(solutions.best_steps)
        router.prune()
    return to_segments(router.steps, router.shape), router.state.demand / problem.metric.demand_scale


def _leave_closed_edges(router: Router, schedule: _Schedule) -> None:
    """Reroute until no net has a way around a closed edge that it uses. Later rounds add no wire to one."""
    closed = router.closed_steps()
    if not len(closed):
        return
    regions = open_regions(router.xp.isinf(router.state.capacity), to_host(router.state.layers[:, AXIS]))
    router.set_prices(_PATTERN_PENALTY, _PATTERN_LAST_TRACK, cross_closed=True)
    marked, margin, stalled = closed, 4 * _MARGIN, 0
    # Branches that meet are not rerouted in the same round, so one round without gain proves nothing.
    while len(marked) and stalled < _CLOSED_PATIENCE:
        router.reroute_steps(marked, margin, schedule.batches)
        router.prune()
        before, marked = len(closed), (closed := router.closed_steps())
        if len(closed) >= before:
            stalled += margin >= max(router.shape[1:])
            margin = min(4 * margin, max(router.shape[1:]))
        if len(closed) >= before or margin > 4 * _MARGIN:  # An enclosed pin is not worth a search of the whole grid.
            marked = closed[avoidable(closed, regions, router.shape, len(router.problem.net_widths))]


def _negotiate(router: Router, schedule: _Schedule, solutions: _BestSolution, result: Round) -> None:
    """Reroute branches on overflowing edges, at a rising penalty, until overflow is gone or stops falling."""
    max_weight = min(2 * (router.shape[X] + router.shape[Y]), _MAX_WEIGHT)
    weight, batches, least, stalled, patience = 1.0, schedule.batches, result.total_overflow, 0, schedule.patience
    for number in range(1, schedule.rounds + 1):
        router.add_history(_HISTORY * weight)
        router.set_prices(_PENALTY * weight, _LAST_TRACK)
        reach = min(2**stalled, _extra_margin(router, result))  # Widen the windows quickly when stalled.
        router.reroute_overflow(_MARGIN + max(number // 2, reach), batches)
        result = solutions.record(f"negotiation {number}")
        if result.total_overflow > 0.97 * least:  # Paths in one batch compete for the same tracks.
            batches = min(2 * batches, _MAX_BATCHES)
        if result.total_overflow < least:
            least, stalled, patience = result.total_overflow, 0, schedule.patience
        else:
            stalled, patience = stalled + 1, patience - (weight == max_weight)
        if patience == 0 or not (router.state.demand > router.state.capacity).any():
            return
        weight = min(weight * schedule.growth ** (1 + stalled), max_weight)


def _minimize_overflow(router: Router, solutions: _BestSolution) -> None:
    """Reroute without history costs, which can make a path trade one overflowing edge for several."""
    for number in range(1, _FINAL_ROUNDS + 1):
        if not solutions.best.total_overflow:
            return
        router.set_prices(_MAX_WEIGHT, _LAST_TRACK)
        router.reroute_overflow(_MARGIN + _extra_margin(router, solutions.best), _MAX_BATCHES)
        solutions.record(f"squeeze {number}")


def _extra_margin(router: Router, result: Round) -> int:
    """The window margin at which a round's total search area is proportional to the grid."""
    return int(8 * (router.shape[X] * router.shape[Y] / max(result.total_overflow, 1)) ** 0.5)


def _measure(router: Router) -> tuple[float, float, float]:
    """The total overflow, the maximum overflow and the score."""
    xp, state, metric, shape = router.xp, router.state, router.problem.metric, router.shape
    kinds = router.steps.astype(np.uint8) & 3
    is_wire = (kinds == X) | (kinds == Y)
    vias = router.steps[~is_wire]
    via_count = int(xp.asarray(np.diff(metric.levels))[(vias >> 2 & CELL_MASK) // (shape[X] * shape[Y])].sum())
    is_closed = xp.isinf(state.capacity)
    full = xp.flatnonzero((state.demand > state.capacity) | (is_closed & (state.demand > 0)))
    excess = state.demand.reshape(-1)[full] / metric.demand_scale - router.problem.capacity.reshape(-1)[full]
    overflow = (float(excess.sum()), float(excess.max())) if len(full) else (0.0, 0.0)
    if {*metric.x_lengths, *metric.y_lengths} <= {1}:
        length = len(kinds) - len(vias)
    else:
        length = 0
        for axis, lengths in ((X, metric.x_lengths), (Y, metric.y_lengths)):
            starts = points_of(router.steps[kinds == axis] >> 2, shape)[:, axis]
            length += int(xp.asarray(lengths, np.int64)[starts].sum())
    score = length * metric.wire_cost + via_count * metric.via_cost
    if isinstance(metric, CongestionCost):
        score += metric.congestion(state.demand / metric.demand_scale, router.problem.capacity)
    return *overflow, score
