"""The type of a Dulmage-Mendelsohn decomposition."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.array_interop import take_rows
from gpuflow.data.arrow import from_column, read_metadata, required_column, table_with_metadata
from gpuflow.data.checks import first_true, index_vector
from gpuflow.data.device import Device, resolve_device, to_device
from gpuflow.data.ids import Ids, as_ids
from gpuflow.data.permutation import Permutation
from gpuflow.data.row_col_ids import id_column_with_nulls, read_positions, shape_and_ids, unpack_ids
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, namespace, to_host

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class BlockForm(Value):
    """An order of rows and columns in which a matrix is block upper triangular.

    The blocks are square, except that the first may be wider than it is tall and the last taller than it is wide.
    """

    row_permutation: Permutation
    col_permutation: Permutation
    row_offsets: Array
    """Block `b` has the rows `row_permutation.order[row_offsets[b]:row_offsets[b + 1]]`."""
    col_offsets: Array
    _: KW_ONLY
    row_ids: Ids = None
    """The graph's ids for the rows."""
    col_ids: Ids = None

    def __post_init__(self) -> None:
        if not isinstance(self.row_permutation, Permutation) or not isinstance(self.col_permutation, Permutation):
            raise InputError("row_permutation and col_permutation must be of type Permutation")
        device, (rows, cols) = self.row_permutation.device, self.shape
        checked = {
            "col_permutation": self.col_permutation.to(device),
            "row_offsets": _checked_offsets(self.row_offsets, "row_offsets", rows, device),
            "col_offsets": _checked_offsets(self.col_offsets, "col_offsets", cols, device),
            "row_ids": as_ids(self.row_ids, "row_ids", rows, device),
            "col_ids": as_ids(self.col_ids, "col_ids", cols, device),
        }
        self.__setstate__(checked)
        _check_block_shapes(np.diff(to_host(self.row_offsets)), np.diff(to_host(self.col_offsets)))

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the matrix."""
        return len(self.row_permutation), len(self.col_permutation)

    @property
    def count(self) -> int:
        """The number of blocks."""
        return len(self.row_offsets) - 1

    @property
    def rank(self) -> int:
        """The structural rank."""
        rows, cols = self.overdetermined
        return int(rows.start + cols.stop - cols.start)

    @property
    def underdetermined(self) -> tuple[slice, slice]:
        """The rows and the columns of the wide block in the permuted matrix. Both are empty if there is none."""
        rows, cols = (int(offsets[min(1, self.count)]) for offsets in (self.row_offsets, self.col_offsets))
        return (slice(0, rows), slice(0, cols)) if rows < cols else (slice(0, 0), slice(0, 0))

    @property
    def square(self) -> tuple[slice, slice]:
        """The rows and the columns of all square blocks."""
        (rows_before, cols_before), (rows_after, cols_after) = self.underdetermined, self.overdetermined
        return slice(rows_before.stop, rows_after.start), slice(cols_before.stop, cols_after.start)

    @property
    def overdetermined(self) -> tuple[slice, slice]:
        """The rows and the columns of the tall block. Both are empty if there is none."""
        rows, cols = self.shape
        row, col = (int(offsets[max(self.count - 1, 0)]) for offsets in (self.row_offsets, self.col_offsets))
        if rows - row <= cols - col:
            row, col = rows, cols
        return slice(row, rows), slice(col, cols)

    def to_arrow(self) -> pa.Table:
        """One row for each place on the blocks' diagonals, in order: `block`, and the ids `row` and `col`.

        The unmatched columns of the wide block have a null `row`, and the unmatched rows of the tall one a null `col`.
        """
        spare_rows, spare_cols = (length - self.rank for length in self.shape)
        places = np.maximum(np.diff(to_host(self.row_offsets)), np.diff(to_host(self.col_offsets)))
        columns = {
            "block": np.repeat(np.arange(self.count, dtype=np.int32), places),
            "row": id_column_with_nulls(self.row_ids, self.row_permutation.order, nulls_before=spare_cols),
            "col": id_column_with_nulls(self.col_ids, self.col_permutation.order, nulls_after=spare_rows),
        }
        return table_with_metadata(columns, "BlockForm", _VERSION, **shape_and_ids(self))

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        ids = unpack_ids(read_metadata(table, "BlockForm", _VERSION))
        blocks = index_vector(from_column(required_column(table, "block"), "block"), "block", len(table), "cpu")
        target, sides = resolve_device(device), ("row", "col")
        # The rows may have been sorted. Any order of a block's pairs serves, with the unmatched ones at the ends.
        no_row, no_col = (required_column(table, side).is_null(nan_is_null=True).to_numpy() for side in sides)
        order = np.argsort(3 * blocks.astype(np.int64) - no_row + no_col, kind="stable")
        table, blocks = take_rows(table.select(sides), order), blocks[order]
        rows, cols = (Permutation(to_device(read_positions(table, side, ids), target)) for side in sides)
        numbers = np.arange(blocks.max(initial=-1) + 2)
        row_offsets, col_offsets = (blocks[~missing[order]].searchsorted(numbers) for missing in (no_row, no_col))
        return cls(rows, cols, row_offsets, col_offsets, **ids)

    def summary(self) -> dict[str, Any]:
        return {"rank": self.rank, "blocks": self.count}


def _checked_offsets(values: Any, name: str, length: int, device: Device) -> Array:
    offsets = index_vector(values, name, length + 1, device)
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != length or (namespace(offsets).diff(offsets) < 0).any():
        raise InputError(f"{name} must ascend from 0 to {length:,}")
    return offsets


def _check_block_shapes(heights: Array, widths: Array) -> None:
    if len(heights) != len(widths):
        raise InputError(f"row_offsets has {len(heights):,} blocks, but col_offsets has {len(widths):,}")
    allowed = (heights == widths) & (heights > 0)
    allowed[:1] |= heights[:1] < widths[:1]
    allowed[-1:] |= heights[-1:] > widths[-1:]
    if not allowed.all():
        block = first_true(~allowed)
        raise InputError(
            f"block {block} is {heights[block]} x {widths[block]}; "
            "no block may be empty, only the first may be wide, and only the last tall"
        )
