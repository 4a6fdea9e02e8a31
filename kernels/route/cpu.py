"""The global router's kernels on the CPU."""

from gpuflow.kernels.route.demand_cpu import (
    add_prices,
    expand,
    find_overflow,
    occupy,
    occupy_segments,
    reprice,
)
from gpuflow.kernels.route.patterns_cpu import route_patterns
from gpuflow.kernels.route.steiner_cpu import steiner_trees

__all__ = [
    "add_prices",
    "expand",
    "find_overflow",
    "occupy",
    "occupy_segments",
    "reprice",
    "route_patterns",
    "steiner_trees",
]
