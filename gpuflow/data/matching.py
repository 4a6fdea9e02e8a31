"""The matching type."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import looks_stripped, read_metadata, table_with_metadata, warn_of_lost_metadata
from gpuflow.data.checks import as_array, first_true, integer_vector
from gpuflow.data.device import Device, device_of, resolve_device, to_device
from gpuflow.data.ids import MAX_VERTICES, Ids, as_ids, take_ids
from gpuflow.data.permutation import Permutation
from gpuflow.data.row_col_ids import read_positions, shape_and_ids, unpack_ids
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, namespace

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Matching(Value):
    """Pairs of a row and a column, with no row or column in two of them."""

    row_to_col: Array
    """The int32 column of each row, or -1 if it is unmatched."""
    col_to_row: Array
    """The int32 row of each column, or -1 if it is unmatched."""
    size: int = field(init=False)
    """The number of pairs. That of a maximum matching is the structural rank."""
    _: KW_ONLY
    row_ids: Ids = None
    """The graph's ids for the rows."""
    col_ids: Ids = None

    def __post_init__(self) -> None:
        row_to_col, col_to_row = as_array(self.row_to_col, "row_to_col"), as_array(self.col_to_row, "col_to_row")
        device = device_of(row_to_col)
        row_to_col = _mates(row_to_col, "row_to_col", col_to_row.size, device)
        col_to_row = _mates(col_to_row, "col_to_row", len(row_to_col), device)
        _check_mutual(row_to_col, "row_to_col", col_to_row, "col_to_row")
        _check_mutual(col_to_row, "col_to_row", row_to_col, "row_to_col")
        checked = {
            "row_to_col": row_to_col,
            "col_to_row": col_to_row,
            "size": int((row_to_col >= 0).sum()),
            "row_ids": as_ids(self.row_ids, "row_ids", len(row_to_col), device),
            "col_ids": as_ids(self.col_ids, "col_ids", len(col_to_row), device),
        }
        self.__setstate__(checked)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the graph that was matched."""
        return len(self.row_to_col), len(self.col_to_row)

    @cached_property
    def row_permutation(self) -> Permutation:
        """The matched rows, ascending, and then the others.

        Together with `col_permutation` it puts the pairs on the first `size` places of the diagonal.
        """
        return _followed_by_unmatched(self._pairs()[0], self.row_to_col)

    @cached_property
    def col_permutation(self) -> Permutation:
        """The matched columns in the order of their rows, and then the others."""
        return _followed_by_unmatched(self._pairs()[1], self.col_to_row)

    def _pairs(self) -> tuple[Array, Array]:
        rows = namespace(self.row_to_col).flatnonzero(self.row_to_col >= 0)
        return rows.astype(np.int32), self.row_to_col[rows]

    def to_arrow(self) -> pa.Table:
        """One row for each pair: the ids `row` and `col`."""
        return self._table({})

    def _table(self, more_columns: dict[str, Array], **more_metadata: Any) -> pa.Table:
        rows, cols = self._pairs()
        columns = {"row": take_ids(self.row_ids, rows), "col": take_ids(self.col_ids, cols), **more_columns}
        return table_with_metadata(columns, "Matching", _VERSION, **shape_and_ids(self), **more_metadata)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """The inverse of `to_arrow`. Any other table of `row` and `col` gets the smallest shape that fits."""
        metadata = cls._metadata(table)
        if looks_stripped(table, "row", "col"):
            warn_of_lost_metadata("the Matching gets the smallest shape that fits, and no ids")
        ids = unpack_ids(metadata)
        row_limit, col_limit = metadata.get("shape", (MAX_VERTICES, MAX_VERTICES))
        rows, cols = read_positions(table, "row", ids, row_limit), read_positions(table, "col", ids, col_limit)
        for side, positions in (("row", rows), ("col", cols)):
            if len(np.unique(positions)) < len(table):
                raise InputError(f"the table is no matching: column {side!r} has a repeated or missing value")
        shape = metadata.get("shape") or [side.max(initial=-1) + 1 for side in (rows, cols)]
        row_to_col, col_to_row = (np.full(count, -1, np.int32) for count in shape)
        row_to_col[rows], col_to_row[cols] = cols, rows
        return cls(to_device(row_to_col, resolve_device(device)), col_to_row, **ids)

    @staticmethod
    def _metadata(table: pa.Table) -> dict[str, Any]:
        return read_metadata(table, "Matching", _VERSION)

    def summary(self) -> dict[str, Any]:
        return {"matched": self.size}


def _mates(values: Array, name: str, limit: int, device: Device) -> Array:
    mates = integer_vector(values, name, device)
    wide = mates.astype(np.float64 if mates.dtype == np.uint64 else np.int64)
    if (outside := (wide < -1) | (wide >= limit)).any():
        vertex = first_true(outside)
        raise InputError(f"{name}[{vertex}] is {int(mates[vertex])}; it must be at least -1 and below {limit}")
    return mates.astype(np.int32, copy=False)


def _check_mutual(mates: Array, name: str, others: Array, other_name: str) -> None:
    matched = namespace(mates).flatnonzero(mates >= 0)
    if (one_sided := others[mates[matched]] != matched).any():
        vertex = int(matched[first_true(one_sided)])
        mate = int(mates[vertex])
        raise InputError(f"{name}[{vertex}] is {mate}, but {other_name}[{mate}] is {int(others[mate])}")


def _followed_by_unmatched(matched: Array, mates: Array) -> Permutation:
    xp = namespace(mates)
    return Permutation._assemble(order=xp.concatenate([matched, xp.flatnonzero(mates < 0).astype(np.int32)]))
