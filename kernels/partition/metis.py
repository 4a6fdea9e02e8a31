"""Calling METIS, which checks little and may crash on what it does not expect. Arrays are on the host."""

from typing import Any

import numpy as np
import pymetis

from gpuflow.kernels.partition.level import Level
from gpuflow.kernels.runtime.arrays import Array

_MAX_TOTAL = 2**30  # Some builds of METIS count in 32 bits.


def k_way(level: Level, parts: int, imbalance: float, seed: int, tries: int, connected: bool) -> Array:
    """Labels for a graph that has edges, and is connected if the parts are to be. Parts may be empty or too heavy.

    The vertex weights may be floats.
    """
    weights, total = level.weights, level.weights.sum()
    if weights.dtype.kind == "f" or total > _MAX_TOTAL:
        weights = weights * (_MAX_TOTAL / total)
    thousandths = min(max(round(1000 * imbalance), 1), 1000)
    found = pymetis.part_graph(
        parts,
        _adjacency(level.indptr, level.indices),
        vweights=_integers(weights),
        eweights=None if level.edge_weights is None else _integers(level.edge_weights),
        recursive=False,
        options=pymetis.Options(ufactor=thousandths, seed=_seed(seed), ncuts=tries, contig=int(connected)),
    )
    return np.array(found.vertex_part, np.int32)


def nested_dissection(indptr: Array, indices: Array, seed: int) -> Array:
    """An elimination order for a simple symmetric graph that has edges."""
    order, _ = pymetis.nested_dissection(_adjacency(indptr, indices), options=pymetis.Options(seed=_seed(seed)))
    return np.array(order, np.int32)


def _adjacency(indptr: Array, indices: Array) -> Any:
    return pymetis.CSRAdjacency(_integers(indptr), _integers(indices))


def _integers(array: Array) -> Array:
    return array.astype(pymetis.zero_copy_dtype())


def _seed(seed: int) -> int:
    return int(np.random.default_rng(seed).integers(2**31))
