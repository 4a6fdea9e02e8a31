"""The launcher for integers.cu."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program
from gpuflow.kernels.text.structs import Outcome

_INTEGERS = Program("text/integers.cu")
_SPAN = 64  # SPAN in integers.cu


class CleanBlock(NamedTuple):
    """Text that is known to fit a `Layout`."""

    text: Array
    layout: Array
    row_ends: Array
    rows: int
    lines: int

    def store(self, columns: dict[int, Array]) -> None:
        """Fill contiguous int32 or int64 arrays of `rows` items, each with the cell of its number."""
        layout = self.layout.copy()
        for place, column in columns.items():
            layout["cells"]["address"][0, place] = column.data.ptr
            layout["cells"]["wide"][0, place] = column.itemsize == 8
        _INTEGERS.launch("parse_rows", len(self.row_ends), self.text, len(self.text), layout, self.row_ends, None)


def check_block(text: Array, layout: Array) -> CleanBlock | None:
    """Check and count the whole lines in `text`, which has at least one byte and under 2**30. None if it is unclean."""
    counts, outcome = cp.empty(-(-len(text) // _SPAN), cp.int32), cp.zeros(1, Outcome)
    _INTEGERS.launch("parse_rows", len(counts), text, len(text), layout, counts, outcome)
    row_ends, found = cp.cumsum(counts, dtype=np.int32), outcome.get()[0]
    if found["unclean"]:
        return None
    rows = int(row_ends[-1])
    return CleanBlock(text, layout, row_ends, rows, rows + int(found["skipped_lines"]))
