"""The bounds on each method's work. They cost only time: the next method finishes whatever one leaves."""

TAIL_ROWS = 16
"""A phase ends when this few rows are unassigned. They would displace one another a step at a time, in over nine
tenths of all rounds. On an H200, 8 to 64 took about equally long in all, and 0 up to three times as long."""

PHASE_PASSES = 32
"""A phase also ends once it has read each entry this often on average. Random matrices and grids need up to 10, but
in a long chain of dependent blocks the prices would creep up for quadratic time."""

SEARCH_PASSES = TAIL_ROWS
"""Shortest paths give way to another method once they have read each entry this often. A search reads an entry at most
once, so that suffices for the usual tail of an auction."""


def row_bits(rows: int) -> int:
    """A column's price and its row share a 64-bit word on a GPU. These bits hold the row, or all ones for none."""
    return rows.bit_length()


def price_bits(rows: int) -> int:
    """Prices are below 2 to this power."""
    return min(64 - row_bits(rows), 52)
