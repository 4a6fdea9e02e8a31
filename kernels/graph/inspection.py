"""What one pass over a graph's entries finds, on either back end.

Symmetry is found without a search. Each entry off the diagonal adds a keyed 64-bit hash of its two ends to a sum if it
is above the diagonal, and subtracts it if it is below. Mirror images cancel, so the sum of a symmetric pattern is zero.
That of any other is zero with a chance of about 2**-64, times the most copies that an entry has.
"""

import os
from typing import NamedTuple

HASH_KEY = int.from_bytes(os.urandom(8)) >> 1
"""Drawn by each process, so that no input fails twice."""

SHORT_ROW = 256
"""Up to this length, `sort_short_rows` compares all pairs of a row's entries."""


class Inspection(NamedTuple):
    valid: bool
    """The offsets rise from 0 to the number of entries, and all columns are in range. Only a GPU checks this."""
    ascending: bool
    """Every row strictly ascends."""
    short_rows: bool
    loop_free: bool
    mirrored: bool
    """Each entry has as many copies as its mirror image."""
