"""What colorings, components and partitions have in common."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, required_column, table_with_metadata
from gpuflow.data.checks import as_array, check_integer, index_vector
from gpuflow.data.device import device_of
from gpuflow.data.ids import Ids, as_ids, id_column, order_metadata, vertex_order
from gpuflow.data.permutation import Permutation
from gpuflow.data.value import Value, read_only
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace


class Grouping(Value):
    """The base class of results that put each vertex in one of `count` groups: its int32 entry in `labels`."""

    if TYPE_CHECKING:

        @property
        def labels(self) -> Array: ...
        @property
        def count(self) -> int: ...
        @property
        def ids(self) -> Ids: ...

    @property
    def permutation(self) -> Permutation:
        """The vertices by group, ascending within each."""
        return self._groups[1]

    @property
    def offsets(self) -> Array:
        """Group `g` has the vertices `permutation.order[offsets[g]:offsets[g + 1]]`."""
        return self._groups[0]

    @cached_property
    def _groups(self) -> tuple[Array, Permutation]:
        vertices = namespace(self.labels).arange(len(self.labels), dtype=np.int32)
        offsets, order = backend("graph", vertices).group_by_row(self.labels, self.count, vertices)
        return read_only(offsets), Permutation._assemble(order=order)

    def _check_fields(self, name: str) -> None:
        """Check and convert `count`, `ids` and the labels, which are in the field `name`."""
        labels = as_array(getattr(self, name), name)
        count = check_integer("count", self.count, 0, INT32_MAX)
        labels = index_vector(labels, name, count, device_of(labels))
        self.__setstate__(
            {name: labels, "count": count, "ids": as_ids(self.ids, "ids", len(labels), device_of(labels))}
        )

    def _table(self, columns: tuple[str, str], kind: str, version: int, **metadata: Any) -> pa.Table:
        """A row for each vertex. `columns` names that of its id, and that of its label."""
        arrays = dict(zip(columns, (id_column(self.ids, len(self.labels)), self.labels), strict=True))
        return table_with_metadata(arrays, kind, version, **order_metadata(self.ids), **metadata)

    @staticmethod
    def _read(table: pa.Table, columns: tuple[str, str], metadata: dict[str, Any], ids: Any) -> tuple[Array, Ids]:
        """The labels, on the host, and the ids of a `_table` whose rows may have been sorted."""
        vertices, labels = (required_column(table, name) for name in columns)
        labels = index_vector(from_column(labels, columns[1]), columns[1], INT32_MAX, "cpu")
        order, ids = vertex_order(vertices, columns[0], metadata, ids)
        return labels[order], ids
