"""Limits on the moves that are tried. Both back ends use them, so their colors are identical."""

from typing import Any

PAIR_SPAN = 1024
"""`move_pair` looks at this many colors below the top one. After first-fit, moves succeed only at the high end."""

GROUP_SPAN = 32
"""`move_groups` uses this many of the lowest colors: the bits of one word."""

OPEN_COLORS = 32
"""Balancing fills this many classes at a time."""

MAX_LATTICE_COLORS = 1024
"""A periodic coloring has at most this many colors: a bit for each in one word of each lane of a warp."""

MIRROR_PROBES = 32
"""`mirrored_parts` compares this many pairs of rows: one for each lane of a warp."""


def is_dense(vertices: Any, entries: Any) -> Any:
    """Above this average degree the top vertices all form one group, so `move_groups` gains nothing."""
    return entries > 10 * vertices


def max_tops(vertices: int) -> int:
    """A top color with more vertices than this is left alone, since some of them would have no move."""
    return min(vertices, max(vertices // 1024, 4096))
