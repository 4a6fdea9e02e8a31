"""The type of connected components."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import pyarrow as pa

from gpuflow.data.arrow import required_metadata
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.grouping import Grouping
from gpuflow.data.ids import Ids
from gpuflow.kernels.runtime.arrays import Array, namespace

_VERSION = 1
_COLUMNS = ("vertex", "component")


@dataclass(frozen=True, eq=False, repr=False)
class Components(Grouping):
    """The weakly or strongly connected components of a graph."""

    labels: Array
    """The int32 component of each vertex. Components are numbered in the order of their least vertices."""
    count: int
    _: KW_ONLY
    ids: Ids = None
    """The graph's ids for the vertices."""
    strong: bool = False

    def __post_init__(self) -> None:
        self._check_fields("labels")
        self.__setstate__({"strong": bool(self.strong)})

    def to_arrow(self) -> pa.Table:
        """One row for each vertex: its id in `vertex`, and `component`."""
        return self._table(
            _COLUMNS, "Components", _VERSION, rows=len(self.labels), count=self.count, strong=self.strong
        )

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """The inverse of `to_arrow`, in any order of rows."""
        metadata = required_metadata(table, "Components", _VERSION)
        labels, ids = cls._read(table, _COLUMNS, metadata, None)
        return cls(to_device(labels, resolve_device(device)), metadata["count"], ids=ids, strong=metadata["strong"])

    def summary(self) -> dict[str, Any]:
        largest = int(namespace(self.labels).diff(self.offsets).max()) if self.count else 0
        prefix = "strong_" * self.strong
        return {f"{prefix}components": self.count, f"largest_{prefix}component": largest}
