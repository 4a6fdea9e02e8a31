"""The coloring type."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import read_metadata
from gpuflow.data.checks import check_choice
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.grouping import Grouping
from gpuflow.data.ids import Ids
from gpuflow.kernels.runtime.arrays import Array, namespace

_VERSION = 1
_ID_COLUMN = {"vertices": "vertex", "columns": "column"}


@dataclass(frozen=True, eq=False, repr=False)
class Coloring(Grouping):
    """A color for each vertex of a graph, or for each column of a matrix."""

    colors: Array
    """The int32 color of each vertex, from 0 to `count - 1`."""
    count: int
    ids: Ids = None
    """The graph's ids for the vertices or columns."""
    kind: str = "vertices"
    """`"vertices"` if neighbors differ, `"columns"` if columns that share a row do."""

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, _ID_COLUMN)
        self._check_fields("colors")

    @property
    def labels(self) -> Array:
        """The colors, under the name that components and partitions use."""
        return self.colors

    def seed_matrix(self, dtype: Any = np.float64) -> Array:
        """A dense matrix with a row for each column of a Jacobian, which has a 1 at its color.

        The Jacobian times this matrix is what `recover_jacobian` takes.
        """
        return (self.colors[:, None] == namespace(self.colors).arange(self.count)).astype(dtype)

    def to_arrow(self) -> pa.Table:
        """One row for each vertex: its id in `vertex` (or `column`), and `color`."""
        return self._table((_ID_COLUMN[self.kind], "color"), "Coloring", _VERSION)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, ids: Any = None, device: str | None = None) -> Self:
        """The inverse of `to_arrow`, in any order of rows. Without the metadata, the graph's `ids` give the order."""
        metadata = read_metadata(table, "Coloring", _VERSION)
        kind = "columns" if _ID_COLUMN["columns"] in table.column_names else "vertices"
        colors, ids = cls._read(table, (_ID_COLUMN[kind], "color"), metadata, ids)
        count = int(colors.max(initial=-1)) + 1
        return cls(to_device(colors, resolve_device(device)), count, ids, kind)

    def summary(self) -> dict[str, Any]:
        return {"colors" if self.kind == "vertices" else "column_colors": self.count}
