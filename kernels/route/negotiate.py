"""The global router's flow, for both back ends: patterns, negotiation, recovery."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuflow.kernels.maze.jobs import X, Y
from gpuflow.kernels.route.closed import avoidable, open_regions
from gpuflow.kernels.route.grid_state import AXIS, NET_SHIFT
from gpuflow.kernels.route.metric import CongestionCost, OverflowLimit
from gpuflow.kernels.route.router import Figures, Problem, Router
from gpuflow.kernels.route.selection import CLOSED, EXCESS, OVERFLOWING, Selection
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
    tolerance: float = np.inf
    """Recovery ends with a round that gains less than this share of the score."""
    min_gain: float = 1
    """The possible gain, in wire steps, that justifies searching a thousand cells."""
    widening_gain: float = 1
    """The same, for a window beyond the least margin."""
    growth: float = 1
    """The factor by which the weight of overflow grows in a round. Slower growth gives shorter detours."""
    patience: int = 0
    """How many rounds at the maximum weight may pass without improvement before negotiation stops."""
    waste: float = 0
    """How many rounds may reroute the whole design without real progress. A round counts by the square of the share
    that it reroutes, so a hot spot gets many."""
    allowance: float = 2
    """Patterns take detours where a step costs this many times its least. Negotiation finds shorter ones."""


# By effort. On the ibm designs the slower growth of effort 2 gives up to 0.5% less wire.
_SCHEDULES = {
    OverflowLimit: (
        _Schedule(1, 16),
        _Schedule(2, 16, tolerance=1e-3, min_gain=1, widening_gain=4, growth=1.12, patience=20, waste=1, allowance=4),
        _Schedule(3, 32, tolerance=5e-4, min_gain=0.1, widening_gain=2, growth=1.05, patience=60, waste=4, allowance=4),
    ),
    CongestionCost: (
        _Schedule(1, 16),
        _Schedule(3, 16, tolerance=3e-3, min_gain=2, widening_gain=8, allowance=3),
        _Schedule(5, 32, tolerance=3e-4, min_gain=0.2, widening_gain=2),
    ),
}

# Prices, in wire steps. The first three are multiplied by the weight of overflow.
_PENALTY, _HISTORY, _SETTLING_HISTORY, _LAST_TRACK = 0.4, 0.3, 0.1, 0.2
_PATTERN_PENALTY, _PATTERN_LAST_TRACK = 1.0, 0.3
# Negotiation spreads overflow, so that it finds free tracks. In the end its total counts, and its maximum hardly.
_FINAL_SLOPE = 0.01
_MARGIN = 4
_MAX_WEIGHT = 1024
_MAX_BATCHES = 64
_CLOSED_PATIENCE = 8
_PROGRESS = 0.97
"""Overflow has made real progress once it has fallen to this share."""
_LONG_DETOURS, _TIGHT_GROWTH = 1.05, 1.06
"""Quick growth makes detours about a tenth longer. So it slows down once they have raised the score by this factor."""
_SQUEEZE_PROGRESS = 0.995
LITTLE_OVERFLOW = 32
"""So little may stay for many rounds and then vanish, so it does not show that a design is hopeless."""
_NEARLY_ROUTED = 0.1
"""Where more than this share of the overflow stays, tracks are lacking, and further rounds gain next to nothing."""


class _BestSolution:
    """Measures each round's solution, reports it to `progress`, and keeps the best."""

    def __init__(self, router: Router, progress: Callable[[Round], object] | None) -> None:
        self._router, self._progress, self._began = router, progress, time.perf_counter()
        self._ranked = slice(2, 3) if isinstance(router.problem.metric, CongestionCost) else slice(3)
        self.figures, self._steps = Figures(np.inf, np.inf, np.inf, np.inf), router.steps

    def record(self, name: str) -> Figures:
        figures = self._router.measure()
        if figures[self._ranked] <= self.figures[self._ranked]:
            self.figures, self._steps = figures, self._router.steps
        if self._progress:
            self._progress(Round(name, *figures[:3], time.perf_counter() - self._began))
        return figures

    def restore(self) -> None:
        if self._router.steps is not self._steps:
            self._router.set_routes(self._steps)
            self._router.measure()


def solve(
    problem: Problem, effort: int, scratch_bytes: int, progress: Callable[[Round], object] | None
) -> tuple[Array, Array]:
    """The segments of every net, and the demand in the units of the capacity."""
    router, schedule = Router(problem, scratch_bytes), _SCHEDULES[type(problem.metric)][effort]
    if len(problem.subnets.nets):
        _route(router, schedule, effort, _BestSolution(router, progress))
    kernels, steps, demand = router.kernels, router.steps, router.state.demand
    del router  # The results of a large design need the memory of its prices.
    return kernels.to_segments(steps, demand.shape), demand / problem.metric.demand_scale


def _route(router: Router, schedule: _Schedule, effort: int, best: _BestSolution) -> None:
    # Without negotiation to follow, patterns must avoid overflow at nearly any price.
    router.set_prices(_PATTERN_PENALTY * (1 if effort else 8), _PATTERN_LAST_TRACK, cross_closed=True)
    if (start := router.problem.start) is None:
        router.route_patterns(schedule.pattern_passes, schedule.batches, schedule.allowance)
    else:
        router.set_routes(start.copy())
    is_limit = isinstance(router.problem.metric, OverflowLimit)
    if is_limit and (figures := router.measure()).total_overflow > figures.open_overflow:
        _leave_closed_edges(router, schedule)
    best.record("patterns" if start is None else "start")
    if effort and is_limit and best.figures.open_overflow:
        _negotiate(router, schedule, best)
        best.restore()
        router.state.history.fill(0)
        _minimize_overflow(router, best)
    if effort and start is None:
        _recover(router, schedule, best)
    best.restore()
    router.prune()


def _leave_closed_edges(router: Router, schedule: _Schedule) -> None:
    """Reroute until no net has a way around a closed edge that it uses. Later rounds add no wire to one."""
    regions = open_regions(router.xp.isinf(router.state.capacity), to_host(router.state.layers[:, AXIS]))
    marked = closed = router.closed_steps()
    margin, stalled = 4 * _MARGIN, 0
    # Branches that meet are not rerouted in the same round, so one round without gain proves nothing.
    while len(marked) and stalled < _CLOSED_PATIENCE:
        nets = router.xp.zeros_like(router.crowded)
        nets[marked >> NET_SHIFT] = True
        router.set_prices(_PATTERN_PENALTY, _PATTERN_LAST_TRACK, cross_closed=True)
        router.reroute(Selection(CLOSED, margin, slack=1 << stalled), schedule.batches, nets)
        router.prune()
        before, marked = len(closed), (closed := router.closed_steps())
        if len(closed) >= before:
            stalled += margin >= max(router.shape[1:])
            margin = min(4 * margin, max(router.shape[1:]))
        if len(closed) >= before or margin > 4 * _MARGIN:  # An enclosed pin is not worth a search of the whole grid.
            marked = closed[avoidable(closed, regions, router.shape, len(nets))]


def _negotiate(router: Router, schedule: _Schedule, best: _BestSolution) -> None:
    """Reroute branches on overflowing edges, at a rising penalty, until overflow is gone or stops falling."""
    max_weight = min(2 * (router.shape[X] + router.shape[Y]), _MAX_WEIGHT)
    overflow = initial = least = milestone = best.figures.open_overflow
    weight, batches, stalled, patience, wasted = 1.0, schedule.batches, 0, schedule.patience, 0.0
    history, direct_score = _HISTORY, best.figures.score
    for number in itertools.count(1):
        router.set_prices(_PENALTY * weight, _LAST_TRACK, history * weight)
        reach = min(2**stalled, _extra_margin(router, overflow))  # Widen the windows quickly when stalled.
        rule = Selection(OVERFLOWING, _MARGIN + max(number // 2, reach))
        wasted += (router.reroute(rule, batches, router.crowded) / len(router.steps)) ** 2
        _, _, score, overflow = best.record(f"negotiation {number}")
        if overflow > _PROGRESS * least:  # Paths in one batch compete for the same tracks.
            batches = min(2 * batches, _MAX_BATCHES)
        if overflow <= _PROGRESS * milestone:
            milestone, wasted = overflow, 0.0
        if overflow < least:
            least, stalled, patience = overflow, 0, schedule.patience
        else:
            stalled, patience = stalled + 1, patience - (weight == max_weight)
        if patience == 0 and history == _HISTORY and LITTLE_OVERFLOW < least < _NEARLY_ROUTED * initial:
            # Large steps of history now only move overflow from edge to edge. Smaller ones let it settle lower.
            history, patience = _SETTLING_HISTORY, schedule.patience
        if overflow == 0 or patience == 0 or (wasted > schedule.waste and least > LITTLE_OVERFLOW):
            return
        is_tight = score > _LONG_DETOURS * direct_score and not stalled
        growth = min(schedule.growth, _TIGHT_GROWTH) if is_tight else schedule.growth
        weight = min(weight * growth ** (1 + stalled), max_weight)


def _minimize_overflow(router: Router, best: _BestSolution) -> None:
    """Reroute without history costs, which can make a path trade one overflowing edge for several."""
    for number in itertools.count(1):
        before = best.figures.open_overflow
        if not before:
            return
        squeeze(router, before)
        if best.record(f"squeeze {number}").open_overflow > _SQUEEZE_PROGRESS * before:
            return


def squeeze(router: Router, overflow: float) -> None:
    """One round of `_minimize_overflow`, after the `measure` that found this `overflow`."""
    router.set_prices(_MAX_WEIGHT, _LAST_TRACK, slope=_FINAL_SLOPE)
    router.reroute(Selection(OVERFLOWING, _MARGIN + _extra_margin(router, overflow)), _MAX_BATCHES, router.crowded)


def _recover(router: Router, schedule: _Schedule, best: _BestSolution) -> None:
    """Reroute the branches that might get cheaper, in windows that widen from round to round, while that pays."""
    last_gain = -1.0
    for number in itertools.count(1):
        before = best.figures.score
        router.set_prices(_MAX_WEIGHT, 0, slope=_FINAL_SLOPE)
        max_margin = min(_MARGIN << number, max(*router.shape, _MARGIN))
        rule = Selection(EXCESS, _MARGIN, max_margin, schedule.min_gain, schedule.widening_gain)
        selected = router.reroute(rule, schedule.batches)
        best.record(f"recovery {number}")
        # A round takes only some of the branches that meet, so a small gain means little until the gains are falling.
        gain = max(1 - best.figures.score / before, 0) if before else 0
        if not selected or gain <= min(schedule.tolerance, last_gain):
            return
        last_gain = gain


def _extra_margin(router: Router, overflow: float) -> int:
    """The window margin at which a round's total search area is proportional to the grid."""
    return int(8 * (router.shape[X] * router.shape[Y] / max(overflow, 1)) ** 0.5)
