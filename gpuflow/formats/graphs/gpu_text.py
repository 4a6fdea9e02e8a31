"""Reading a table of integers by uploading its text, and parsing it on the GPU.

The host's parser stays the authority. It gets each block that the kernel finds unclean, and so reports every error.
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.device import Device, to_device
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.formats.text.blocks import Text
from gpuflow.formats.text.delimited import Dialect, read_columns
from gpuflow.formats.text.fields import Field, Integers, Letter, Numbers
from gpuflow.kernels.runtime.arrays import Array, backend, namespace
from gpuflow.kernels.text.structs import MAX_CELLS, Layout

# One chunk for each of the threads that upload.
BLOCK_BYTES = 48 << 20
_PROBE_BYTES, _PROBES = 1 << 13, 64
_INT64 = np.iinfo(np.int64)


def read_columns_for(
    device: Device, text: Text, dialect: Dialect, width: int, fields: Mapping[int, Field]
) -> list[Array]:
    """`read_columns`, but the arrays are on the GPU if that is `device`, and the table is in a plain local file."""
    layout = _layout_of(dialect, width, fields) if device == "cuda" else None
    if layout is None or (unread := text.unread_range()) is None:
        return read_columns(text, dialect, width, fields)
    descriptor, start, size = unread
    file, skip = BinaryFile(size, descriptor), int(layout["letter"][0] != 0)
    dtypes = {at - skip: field.arrow_type.to_pandas_dtype() for at, field in fields.items() if at >= skip}
    table, was_clean = _Table(_estimate_lines(descriptor, start, size)), True
    # After two unclean blocks in a row, the file is taken to be of a kind that only the host reads.
    while (end := _block_end(descriptor, start, size)) > start:
        uploaded = file.array(start, end - start, np.uint8, "cuda")
        if block := backend("text", uploaded).check_block(uploaded, layout):
            block.store(dict(zip(dtypes, table.extend(namespace(uploaded), block.rows, dtypes.values()), strict=True)))
            text.lines_read += block.lines
        elif was_clean and b'"' not in (content := os.pread(descriptor, end - start, start)):
            table.append(read_columns(excerpt := text.excerpt(content), dialect, width, fields))
            text.lines_read = excerpt.lines_read
        else:
            break
        start, was_clean = end, block is not None
        del uploaded, block  # The next block takes their memory.
        if not was_clean and _layout_of(dialect, width, fields) is None:  # The weights have turned out to be reals.
            break
    if start < size or not table.columns:
        text.resume_at(start)
        table.append(read_columns(text, dialect, width, fields))
    return [column[: table.rows] for column in table.columns]


def _layout_of(dialect: Dialect, width: int, fields: Mapping[int, Field]) -> Array | None:
    """What the kernel needs to know of a table, or None if it cannot parse it."""
    letter = first.letter if isinstance(first := fields.get(0), Letter) else ""
    cells = width - len(letter)
    if cells > MAX_CELLS or set(dialect.comments) & set(f"0123456789-{letter}{dialect.delimiter or ''}"):
        return None
    layout = np.zeros(1, Layout)
    layout["width"], layout["letter"], layout["delimiter"] = cells, ord(letter or "\0"), ord(dialect.delimiter or "\0")
    layout["comments"][0] = divmod(sum(1 << ord(each) for each in set(dialect.comments)), 1 << 64)[::-1]
    for place in range(cells):
        field = fields.get(place + len(letter))
        if isinstance(field, Integers) and field.arrow_type != pa.uint64():
            limits = field.low, field.high, field.base
        elif field is None or (isinstance(field, Numbers) and field.arrow_type == pa.int64()):
            limits = _INT64.min, _INT64.max, 0
        else:
            return None
        layout["cells"][0, place] = (*limits, 0, 0)
    return layout


def _block_end(descriptor: int, start: int, size: int) -> int:
    """Where the block at `start` ends, after a line feed. `start` itself if there is none near its full size."""
    if size - start <= BLOCK_BYTES:
        return size
    first = max(start + BLOCK_BYTES - _PROBE_BYTES, start)
    found = os.pread(descriptor, start + BLOCK_BYTES - first, first).rfind(b"\n")
    return start if found < 0 else first + found + 1


def _estimate_lines(descriptor: int, start: int, size: int) -> int:
    """Slightly more than the number of lines, from samples all over the file."""
    step = max((size - start) // _PROBES, _PROBE_BYTES)
    sample = b"".join(os.pread(descriptor, _PROBE_BYTES, at) for at in range(start, size, step))
    return int(1.02 * sample.count(b"\n") / max(len(sample), 1) * (size - start)) + 1


class _Table:
    """Columns on the GPU that grow, and widen their dtype, as needed. Joining blocks would double their memory."""

    def __init__(self, capacity: int) -> None:
        self.columns: list[Array] = []
        self.rows, self._capacity = 0, capacity

    def extend(self, xp: Any, count: int, dtypes: Any) -> list[Array]:
        """Add `count` rows, and return them to be filled."""
        filled, self.rows = self.rows, self.rows + count
        if self.rows > self._capacity:
            self._capacity = self.rows + self.rows // 4
        self.columns = self.columns or [xp.empty(self._capacity, dtype) for dtype in dtypes]
        for at, (column, dtype) in enumerate(zip(self.columns, dtypes, strict=True)):
            if len(column) < self.rows or np.result_type(column.dtype, dtype) != column.dtype:
                self.columns[at] = xp.empty(self._capacity, np.result_type(column.dtype, dtype))
                self.columns[at][:filled] = column[:filled]
        return [column[filled : self.rows] for column in self.columns]

    def append(self, host_columns: list[Array]) -> None:
        columns = [to_device(column, "cuda") for column in host_columns]
        if not self.columns:
            self.columns, self.rows, self._capacity = columns, len(columns[0]), max(self._capacity, len(columns[0]))
            return
        rows = self.extend(namespace(columns[0]), len(columns[0]), [column.dtype for column in columns])
        for target, column in zip(rows, columns, strict=True):
            target[...] = column
