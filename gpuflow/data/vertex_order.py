"""Permutations of a graph's vertices that know what they achieve."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, required_column, required_metadata, table_with_metadata
from gpuflow.data.checks import check_integer
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.ids import Ids, as_ids, take_ids
from gpuflow.data.permutation import Permutation
from gpuflow.errors import InputError

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class VertexOrder(Permutation):
    """The base class of orders that have one figure, in the field that `_figure` names."""

    _figure: ClassVar[str]
    _: KW_ONLY
    ids: Ids = None
    """The graph's ids for the vertices, in their old order."""

    def __post_init__(self) -> None:
        super().__post_init__()
        figure = check_integer(self._figure, getattr(self, self._figure), 0, 2**63 - 1)
        self.__setstate__({self._figure: figure, "ids": as_ids(self.ids, "ids", len(self), self.device)})

    def to_arrow(self) -> pa.Table:
        """One row for each new `position`: the old one in `order`, and the id in `vertex`."""
        positions = np.arange(len(self), dtype=np.int32)
        columns = {"position": positions, "order": self.order, "vertex": take_ids(self.ids, self.order)}
        metadata = {"rows": len(self), "has_ids": self.ids is not None, **self.summary()}
        return table_with_metadata(columns, type(self).__name__, _VERSION, **metadata)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """The inverse of `to_arrow`, in any order of rows."""
        metadata = required_metadata(table, cls.__name__, _VERSION)
        by_position, by_order = (_numbers(table, name) for name in ("position", "order"))
        order = by_order.order[by_position.inverse]
        ids = required_column(table, "vertex").take(by_order.inverse) if metadata["has_ids"] else None
        return cls(to_device(order, resolve_device(device)), ids=ids, **{cls._figure: metadata[cls._figure]})

    def summary(self) -> dict[str, Any]:
        return {self._figure: getattr(self, self._figure)}


@dataclass(frozen=True, eq=False, repr=False)
class BandOrder(VertexOrder):
    """An order that keeps a matrix's entries near its diagonal."""

    _figure = "bandwidth"
    bandwidth: int
    """The greatest distance of an entry from the diagonal, in this order."""


@dataclass(frozen=True, eq=False, repr=False)
class FillOrder(VertexOrder):
    """An order of elimination that keeps a Cholesky factor sparse."""

    _figure = "fill"
    fill: int
    """The entries of the factor of the symmetrized pattern in this order, with its diagonal."""


def _numbers(table: pa.Table, name: str) -> Permutation:
    try:
        return Permutation(from_column(required_column(table, name), name))
    except InputError as error:
        raise InputError(f"column {name!r} must have each number below {len(table):,} once: {error}") from None
