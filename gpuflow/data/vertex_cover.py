"""The vertex cover type."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import pyarrow as pa

from gpuflow.data.arrow import read_metadata, table_with_metadata
from gpuflow.data.checks import as_array, index_vector
from gpuflow.data.device import device_of, resolve_device, to_device
from gpuflow.data.graph import _checked_shape
from gpuflow.data.ids import Ids, as_ids
from gpuflow.data.row_col_ids import id_column_with_nulls, read_positions, shape_and_ids, unpack_ids
from gpuflow.data.value import Value
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, namespace

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class VertexCover(Value):
    """Rows and columns that together hold every entry of a graph."""

    rows: Array
    """The int32 numbers of the rows, ascending."""
    cols: Array
    shape: tuple[int, int]
    """The shape of the graph."""
    _: KW_ONLY
    row_ids: Ids = None
    """The graph's ids for all its rows."""
    col_ids: Ids = None

    def __post_init__(self) -> None:
        first = as_array(self.rows, "rows")
        device, unique = device_of(first), namespace(first).unique
        rows, cols = shape = _checked_shape(self.shape)
        checked = {
            "rows": unique(index_vector(first, "rows", rows, device)),
            "cols": unique(index_vector(self.cols, "cols", cols, device)),
            "shape": shape,
            "row_ids": as_ids(self.row_ids, "row_ids", rows, device),
            "col_ids": as_ids(self.col_ids, "col_ids", cols, device),
        }
        self.__setstate__(checked)

    @property
    def size(self) -> int:
        """The number of rows and columns."""
        return len(self.rows) + len(self.cols)

    def to_arrow(self) -> pa.Table:
        """One row for each member, with its id in `row` or in `col` and a null in the other."""
        columns = {
            "row": id_column_with_nulls(self.row_ids, self.rows, nulls_after=len(self.cols)),
            "col": id_column_with_nulls(self.col_ids, self.cols, nulls_before=len(self.rows)),
        }
        return table_with_metadata(columns, "VertexCover", _VERSION, **shape_and_ids(self))

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "VertexCover", _VERSION)
        if "shape" not in metadata:
            raise InputError("the table lacks the metadata in which VertexCover.to_arrow records the shape")
        ids = unpack_ids(metadata)
        rows, cols = (read_positions(table, side, ids) for side in ("row", "col"))
        return cls(to_device(rows, resolve_device(device)), cols, metadata["shape"], **ids)

    def summary(self) -> dict[str, Any]:
        return {"cover_rows": len(self.rows), "cover_cols": len(self.cols)}
