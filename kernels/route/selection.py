"""Which branches a round reroutes, and in what windows. Both back ends follow it."""

from typing import NamedTuple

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
