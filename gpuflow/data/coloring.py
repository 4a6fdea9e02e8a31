"""The coloring type."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, read_metadata, required_column, table_with_metadata
from gpuflow.data.checks import as_array, check_choice, check_integer, index_vector
from gpuflow.data.device import device_of, resolve_device, to_device
from gpuflow.data.ids import Ids, as_ids, id_column, order_metadata, vertex_order
from gpuflow.data.permutation import Permutation
from gpuflow.data.value import Value, read_only
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace

_VERSION = 1
_ID_COLUMN = {"vertices": "vertex", "columns": "column"}


@dataclass(frozen=True, eq=False, repr=False)
class Coloring(Value):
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
        colors = as_array(self.colors, "colors")
        count = check_integer("count", self.count, 0, INT32_MAX)
        colors = index_vector(colors, "colors", count, device_of(colors))
        ids = as_ids(self.ids, "ids", len(colors), device_of(colors))
        self.__setstate__({"colors": colors, "count": count, "ids": ids})

    @property
    def permutation(self) -> Permutation:
        """The vertices grouped by color, ascending within each color."""
        return self._classes[1]

    @property
    def offsets(self) -> Array:
        """Color `c` has the vertices `permutation.order[offsets[c]:offsets[c + 1]]`."""
        return self._classes[0]

    @cached_property
    def _classes(self) -> tuple[Array, Permutation]:
        vertices = namespace(self.colors).arange(len(self.colors), dtype=np.int32)
        offsets, order = backend("graph", vertices).group_by_row(self.colors, self.count, vertices)
        return read_only(offsets), Permutation._assemble(order=order)

    def seed_matrix(self, dtype: Any = np.float64) -> Array:
        """A dense matrix with a row for each column of a Jacobian, which has a 1 at its color.

        The Jacobian times this matrix is what `recover_jacobian` takes.
        """
        return (self.colors[:, None] == namespace(self.colors).arange(self.count)).astype(dtype)

    def to_arrow(self) -> pa.Table:
        """One row for each vertex: its id in `vertex` (or `column`), and `color`."""
        columns = {_ID_COLUMN[self.kind]: id_column(self.ids, len(self.colors)), "color": self.colors}
        return table_with_metadata(columns, "Coloring", _VERSION, **order_metadata(self.ids))

    @classmethod
    def from_arrow(cls, table: pa.Table, *, ids: Any = None, device: str | None = None) -> Self:
        """The inverse of `to_arrow`, in any order of rows. Without the metadata, the graph's `ids` give the order."""
        metadata = read_metadata(table, "Coloring", _VERSION)
        kind = "columns" if _ID_COLUMN["columns"] in table.column_names else "vertices"
        vertices = required_column(table, _ID_COLUMN[kind])
        colors = index_vector(from_column(required_column(table, "color"), "color"), "color", INT32_MAX, "cpu")
        order, ids = vertex_order(vertices, _ID_COLUMN[kind], metadata, ids)
        count = int(colors.max(initial=-1)) + 1
        return cls(to_device(colors[order], resolve_device(device)), count, ids, kind)

    def summary(self) -> dict[str, Any]:
        return {"colors" if self.kind == "vertices" else "column_colors": self.count}
