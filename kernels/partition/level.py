"""The weighted graph that partitioning and dissection work on."""

from typing import NamedTuple

import numpy as np

from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array

MAX_ENTRIES = 2**30
"""Leaves room in an int32 for the hash tables of a contraction, and for edge weights."""


class Level(NamedTuple):
    """A simple symmetric graph with int32 offsets. Its rows are in any order, on which no result may depend."""

    indptr: Array
    indices: Array
    edge_weights: Array
    """Positive int32 values whose sum fits an int32, or None for ones."""
    weights: Array
    """The int64 weight of each vertex. Dissection has None for ones."""

    @property
    def size(self) -> int:
        return len(self.indptr) - 1


def narrow_offsets(indptr: Array, entries: int) -> Array:
    """`indptr` as a level has it. Refuses a graph that is too large."""
    if max(entries, len(indptr)) > MAX_ENTRIES:
        raise InputError(
            f"the graph has {len(indptr) - 1:,} vertices and {entries // 2:,} undirected edges, but the limits are "
            f"{MAX_ENTRIES - 1:,} and {MAX_ENTRIES // 2:,}"
        )
    return indptr.astype(np.int32, copy=False)
