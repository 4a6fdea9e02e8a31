"""k-way partitioning on the CPU, by METIS."""

import numpy as np

from gpuflow.kernels.partition import metis
from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.rcm.search import reverse_cuthill_mckee
from gpuflow.kernels.runtime.arrays import Array

_TRIES = {1: 1, 2: 4}
_MIN_VERTICES_PER_PART = 3
_MAX_VERTEX_SHARE = 1.1  # Of a part's mean weight.


def partition(level: Level, parts: int, limit: int, effort: int, seed: int, connected: bool) -> Array:
    """The int32 part of each vertex. This aims at parts that are within `limit`, not empty and, if asked, `connected`,
    but promises none of that. There are at least two parts and as many vertices, whose total weight is positive."""
    total = int(level.weights.sum())
    # METIS prints complaints when its bisections run out of vertices: if a part has few, or one fills several parts.
    enough = np.count_nonzero(level.weights) >= _MIN_VERTICES_PER_PART * parts
    if len(level.indices) and enough and int(level.weights.max()) * parts <= _MAX_VERTEX_SHARE * total:
        return metis.k_way(level, parts, limit, seed, _TRIES[effort], connected)
    # Otherwise the parts are stretches of an order in which neighbors are close.
    order = reverse_cuthill_mckee(level.indptr, level.indices)[0]
    weights, labels = level.weights[order], np.empty(level.size, np.int32)
    labels[order] = np.minimum((np.cumsum(weights) - weights / 2) * (parts / total), parts - 1)
    return labels


def part_weights(weights: Array, labels: Array, parts: int) -> Array:
    """The int64 sum of `weights` for each label, on the host."""
    sums = np.zeros(parts, np.int64)
    np.add.at(sums, labels, weights)
    return sums
