"""Which branches a round reroutes, and in what windows. Both back ends follow it."""

from typing import NamedTuple

import numpy as np

from gpuflow.kernels.runtime.arrays import Array

OVERFLOWING = 0
"""The branches on open edges that are too full, unless an earlier batch has relieved them."""
CLOSED = 1
"""The branches on closed edges."""
EXCESS = 2
"""The branches whose price is far enough above that of a straight path on an empty grid."""

EXPOSED, EXPOSED_END = 1, 2
"""A point whose rising via is stacked unless the new path brings a wire there. The old path ends at the second kind."""

LEAST_SIZE_CLASS = 6
"""A window of class c has up to 2**c tiles. Jobs are ordered by class."""
# A window of more tiles than this, over all layers, is large.
_LARGE_WINDOW = 1024


class Selection(NamedTuple):
    kind: int
    margin: int
    """By how many cells a window extends beyond its branch."""
    max_margin: int = 0
    """Under `EXCESS` a branch's margin doubles up to this, as long as its excess pays for the window."""
    min_gain: float = 0.0
    """The excess price that justifies searching a cell."""
    widening_gain: float = 0.0
    """The same, for a window beyond `margin`."""
    slack: int = 1
    """Multiplies the room for a new path, which is about twice the old path and a detour along the window's border."""
    least_wire: int = 0
    seed: int = 0


class Tier(NamedTuple):
    """Consecutive jobs, which are dealt out to batches of their own."""

    jobs: slice
    batch_count: int


def tiers_of(class_counts: Array, layers: int, batch_count: int) -> tuple[Tier, Tier]:
    """The jobs with large windows, and the others, given how many there are in each size class. Either may be empty.

    A batch takes as long as its largest search. So where large windows are rare, they share up to four times fewer
    batches.
    """
    count = int(class_counts.sum())
    is_large = (1 << np.arange(len(class_counts))) * layers > _LARGE_WINDOW
    large = int(class_counts[is_large].sum())
    fewer = min(max(4 * batch_count * large // count, batch_count // 4, 1), batch_count)
    return Tier(slice(0, large), min(fewer, large)), Tier(slice(large, count), min(batch_count, count - large))
