"""k-way partitioning on the CPU, by METIS."""

import numpy as np

from gpuflow.kernels.partition import metis
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.runtime.arrays import Array

_TRIES = {1: 1, 2: 4}  # By effort.
# METIS prints complaints when its bisections run out of vertices: if a part has few, or one fills several parts.
_MIN_VERTICES_PER_PART = 3
_MAX_VERTEX_SHARE = 1.1  # Of a part's mean weight.


def partition(level: Level, parts: int, limit: int, effort: int, seed: int, connected: bool) -> Array:
    """The int32 part of each vertex. This aims at parts that are within `limit`, not empty and, if asked, `connected`,
    but promises none of that. There are at least two parts and as many vertices, whose total weight is positive."""
    return best_of(_TRIES[effort], level, parts, limit, seed, connected)


def best_of(tries: int, level: Level, parts: int, limit: int, seed: int, connected: bool) -> Array:
    """`partition`, with a given number of METIS's tries."""
    total = int(level.weights.sum())
    if len(level.indices) and level.size >= _MIN_VERTICES_PER_PART * parts:
        imbalance = (limit + 0.5) * parts / total - 1  # METIS rounds its limit down, so aim between two whole weights.
        tamed = level._replace(weights=_tamed(level.weights, parts))
        return metis.k_way(tamed, parts, imbalance, seed, tries, connected)
    from gpuflow.kernels.partition.spanning_tree import depth_first_forest  # A GPU rarely needs numba.

    # Tiny parts are stretches of an order in which most vertices follow a neighbor.
    order = depth_first_forest(level.indptr, level.indices)[0]
    weights, labels = level.weights[order], np.empty(level.size, np.int32)
    labels[order] = np.minimum((np.cumsum(weights) - weights / 2) * (parts / total), parts - 1)
    return labels


def _tamed(weights: Array, parts: int) -> Array:
    """Similar weights that METIS divides well: none is more than a part's share, and none is zero.

    With mostly zeros, its cuts were up to ten times as large.
    """
    total = int(weights.sum())
    if weights.all() and int(weights.max()) * parts <= _MAX_VERTEX_SHARE * total:
        return weights
    lifted = weights + total / (100 * len(weights))
    # The heaviest vertices get a part each. They count as much as the mean of the parts that the others share.
    others = np.cumsum(np.sort(lifted))[-parts:]
    return np.minimum(lifted, (others / np.arange(1, parts + 1)).min())


def part_weights(weights: Array, labels: Array, parts: int) -> Array:
    """The int64 sum of `weights` for each label, on the host."""
    sums = np.zeros(parts, np.int64)
    np.add.at(sums, labels, weights)
    return sums
