"""Limits on the moves that are tried. Both back ends keep to them, so their colors are identical."""

from typing import Any

PAIR_SPAN = 1024
"""A pair is sought among so many colors below the top one. After first-fit, moves succeed only at the high end."""

GROUP_SPAN = 32
"""Groups move among so many of the lowest colors: the bits of one word."""

OPEN_COLORS = 32
"""Balancing fills so many classes at a time."""


def is_dense(vertices: Any, entries: Any) -> Any:
    """Above this average degree the rings of the top vertices merge, so groups gain nothing over one pair."""
    return entries > 10 * vertices


def max_tops(vertices: int) -> int:
    """A top color with more vertices than this is left alone: each would need a move, and some have none."""
    return min(vertices, max(vertices // 1024, 4096))
