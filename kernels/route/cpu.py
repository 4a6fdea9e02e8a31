"""The global router's kernels on the CPU."""

from gpuflow.kernels.route.demand_cpu import expand, measure, occupy, occupy_segments, reprice
from gpuflow.kernels.route.patterns_cpu import route_patterns
from gpuflow.kernels.route.reroute_cpu import reroute
from gpuflow.kernels.route.steiner_cpu import steiner_trees
from gpuflow.kernels.route.steps_cpu import count_faults, mark_stacked, to_segments

__all__ = [
    "count_faults",
    "expand",
    "mark_stacked",
    "measure",
    "occupy",
    "occupy_segments",
    "reprice",
    "reroute",
    "route_patterns",
    "steiner_trees",
    "to_segments",
]
