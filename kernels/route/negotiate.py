"""The global router's flow, for both back ends: patterns, negotiation, recovery."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuflow.kernels.maze.jobs import X, Y
from gpuflow.kernels.route.branches import to_segments
from gpuflow.kernels.route.field import CELL_MASK, points_of
from gpuflow.kernels.route.metric import congestion_cost
from gpuflow.kernels.route.router import Problem, Router
from gpuflow.kernels.runtime.arrays import Array


@dataclass(frozen=True)
class Round:
    """Where routing stands after one of its steps."""

    name: str
    total_overflow: float
    max_overflow: float
    score: float
    seconds: float
    """Since routing began."""


@dataclass(frozen=True)
class _Recipe:
    pattern_passes: int
    batches: int
    refinements: int = 0
    """Passes of the maze over every branch that might gain."""
    worth: float = 1
    """The gain, in steps, that justifies searching a thousand cells."""
    rounds: int = 0
    growth: float = 1
    """Of the pressure, in a round. The slower it rises, the more nets find the cheapest way out."""
    patience: int = 0
    """Rounds without a new best, at full pressure, before overflow is accepted."""


# By effort. On the ibm designs a growth of 1.08 gives up to 1% less wire than 1.15 in more rounds, and 1.4 up to 1.3%
# more for little or no gain in time.
_LIMITED = (_Recipe(1, 16), _Recipe(2, 16, 1, 1, 120, 1.15, 12), _Recipe(3, 32, 3, 0.1, 300, 1.05, 40))
_SMOOTH = (_Recipe(1, 16), _Recipe(3, 16, 1, 2), _Recipe(5, 32, 6, 0.2))

# In steps. The first two are multiplied by the pressure.
_PENALTY, _HISTORY, _WARNING = 0.4, 0.3, 0.2
_PATTERN_PENALTY, _PATTERN_WARNING = 1.0, 0.3
_MARGIN = 4
_MOST_PRESSURE = 1024
_MOST_BATCHES = 128
_SQUEEZES = 4


class _Standings:
    """Reports each solution, and keeps the best."""

    def __init__(self, router: Router, progress: Callable[[Round], object] | None) -> None:
        self._router, self._progress, self._began = router, progress, time.perf_counter()
        self._best_rank: tuple[float, ...] = (np.inf,)
        self.best_steps = router.steps

    def record(self, name: str) -> Round:
        figures = _measure(self._router)
        result = Round(name, *figures, time.perf_counter() - self._began)
        rank = (result.score,) if self._router.problem.rules.smooth else figures
        if rank <= self._best_rank:
            self._best_rank, self.best, self.best_steps = rank, result, self._router.steps
        if self._progress:
            self._progress(result)
        return result


def solve(
    problem: Problem, effort: int, scratch_bytes: int, progress: Callable[[Round], object] | None
) -> tuple[Array, Array]:
    """The segments of every net, and the demand in the units of the capacity."""
    router, smooth = Router(problem, scratch_bytes), problem.rules.smooth
    recipe = (_SMOOTH if smooth else _LIMITED)[effort]
    if len(problem.parts.nets):
        standings = _Standings(router, progress)
        # Without negotiation to follow, patterns must avoid overflow at nearly any price.
        router.set_prices(_PATTERN_PENALTY * (1 if recipe.rounds else 8), _PATTERN_WARNING)
        router.lay_patterns(recipe.pattern_passes, recipe.batches)
        result = standings.record("patterns")
        if recipe.rounds and result.total_overflow:
            _negotiate(router, recipe, standings, result)
            router.adopt(standings.best_steps)
            router.field.history.fill(0)
            _squeeze(router, standings)
        for number in range(1, recipe.refinements + 1):
            router.set_prices(_MOST_PRESSURE, 0)
            router.refine(_MARGIN, recipe.batches, recipe.worth)
            standings.record(f"recovery {number}")
        if router.steps is not standings.best_steps:
            router.adopt(standings.best_steps)
        router.prune()
    return to_segments(router.steps, router.shape), router.field.demand / (2 if smooth else 1)


def _negotiate(router: Router, recipe: _Recipe, standings: _Standings, result: Round) -> None:
    """Reroute what crosses overflow, under rising pressure, until there is none or it has stopped falling."""
    full_pressure = min(2 * (router.shape[X] + router.shape[Y]), _MOST_PRESSURE)
    pressure, batches, least, stalled, patience = 1.0, recipe.batches, result.total_overflow, 0, recipe.patience
    for number in range(1, recipe.rounds + 1):
        router.add_history(_HISTORY * pressure)
        router.set_prices(_PENALTY * pressure, _WARNING)
        reach = min(2**stalled, _reach(router, result))  # When stuck, look much further afield.
        router.reroute_overflow(_MARGIN + max(number // 2, reach), batches)
        result = standings.record(f"negotiation {number}")
        if result.total_overflow > 0.97 * least:  # Too many paths go for the same tracks at once.
            batches = min(2 * batches, _MOST_BATCHES)
        if result.total_overflow < least:
            least, stalled, patience = result.total_overflow, 0, recipe.patience
        else:
            stalled, patience = stalled + 1, patience - (pressure == full_pressure)
        if least == 0 or patience == 0:
            return
        pressure = min(pressure * recipe.growth ** (1 + stalled), full_pressure)


def _squeeze(router: Router, standings: _Standings) -> None:
    """History has paths trade one overflow for several. Without it they take the way with the least."""
    for number in range(1, _SQUEEZES + 1):
        if not standings.best.total_overflow:
            return
        router.set_prices(_MOST_PRESSURE, _WARNING)
        router.reroute_overflow(_MARGIN + _reach(router, standings.best), _MOST_BATCHES)
        standings.record(f"squeeze {number}")


def _reach(router: Router, result: Round) -> int:
    """The margin that keeps the work of a round in proportion to the grid."""
    return int(8 * (router.shape[X] * router.shape[Y] / max(result.total_overflow, 1)) ** 0.5)


def _measure(router: Router) -> tuple[float, float, float]:
    """The total overflow, the maximum overflow and the score."""
    xp, field, rules, shape = router.xp, router.field, router.problem.rules, router.shape
    kinds = router.steps.astype(np.uint8) & 3
    is_wire = (kinds == X) | (kinds == Y)
    vias = router.steps[~is_wire]
    via_count = int(xp.asarray(np.diff(rules.levels))[(vias >> 2 & CELL_MASK) // (shape[X] * shape[Y])].sum())
    full = xp.flatnonzero(field.demand > field.capacity)
    excess = (field.demand.reshape(-1)[full] - field.capacity.reshape(-1)[full]) / (2 if rules.smooth else 1)
    overflow = (float(excess.sum()), float(excess.max())) if len(full) else (0.0, 0.0)
    if not rules.smooth:
        return *overflow, len(kinds) - len(vias) + via_count * int(rules.via_cost)
    length = 0
    for axis, lengths in ((X, rules.x_lengths), (Y, rules.y_lengths)):
        length += int(xp.asarray(lengths, np.int64)[points_of(router.steps[kinds == axis] >> 2, shape)[:, axis]].sum())
    congestion = congestion_cost(field.demand / 2, router.problem.capacity, rules)
    return *overflow, length * rules.wire_cost + via_count * rules.via_cost + congestion
