"""Numbering sets that are named by their least member, on either back end."""

import numpy as np

from gpuflow.kernels.runtime.arrays import Array, namespace


def number_roots(roots: Array) -> tuple[Array, int]:
    """The int32 number of each item's set, in the order of the sets' least members, and how many sets there are."""
    if len(roots) == 0:
        return roots, 0
    xp = namespace(roots)
    through = xp.cumsum(roots == xp.arange(len(roots), dtype=np.int32), dtype=np.int32)
    labels = through.take(roots)
    labels -= 1
    return labels, int(through[-1])
