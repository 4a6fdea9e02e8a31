"""The partition type."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import pyarrow as pa

from gpuflow.data.arrow import required_metadata
from gpuflow.data.checks import check_amount
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.grouping import Grouping
from gpuflow.data.ids import Ids
from gpuflow.kernels.runtime.arrays import Array

_VERSION = 1
_COLUMNS = ("vertex", "part")
_FIGURES = ("cut", "imbalance", "allowed_imbalance")
_FLAGS = ("weighted", "connected")


@dataclass(frozen=True, eq=False, repr=False)
class Partition(Grouping):
    """A division of a graph's vertices into balanced parts, none of them empty."""

    labels: Array
    """The int32 part of each vertex, from 0 to `count - 1`."""
    count: int
    _: KW_ONLY
    cut: float
    """The number of undirected edges between parts, or if `weighted` their weight."""
    imbalance: float
    """The weight of the heaviest part over the mean, minus one."""
    allowed_imbalance: float = 0.03
    weighted: bool = False
    connected: bool = False
    """Whether each part is promised to be connected."""
    ids: Ids = None
    """The graph's ids for the vertices."""

    def __post_init__(self) -> None:
        self._check_fields("labels")
        self.__setstate__({name: check_amount(name, getattr(self, name)) for name in _FIGURES})
        self.__setstate__({name: bool(getattr(self, name)) for name in _FLAGS})

    def to_arrow(self) -> pa.Table:
        """One row for each vertex: its id in `vertex`, and `part`."""
        fields = {name: getattr(self, name) for name in ("count", *_FIGURES, *_FLAGS)}
        return self._table(_COLUMNS, "Partition", _VERSION, rows=len(self.labels), fields=fields)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """The inverse of `to_arrow`, in any order of rows."""
        metadata = required_metadata(table, "Partition", _VERSION)
        labels, ids = cls._read(table, _COLUMNS, metadata, None)
        return cls(to_device(labels, resolve_device(device)), ids=ids, **metadata["fields"])

    def summary(self) -> dict[str, Any]:
        return {"parts": self.count, "cut": self.cut, "imbalance": self.imbalance}
