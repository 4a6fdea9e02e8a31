"""The permutation type."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import (
    from_column,
    looks_stripped,
    read_metadata,
    required_column,
    table_with_metadata,
    warn_of_lost_metadata,
)
from gpuflow.data.checks import as_array, first_true, index_vector
from gpuflow.data.device import device_of, resolve_device, to_device
from gpuflow.data.row_order import check_row_order, row_checksums
from gpuflow.data.value import Value, read_only
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, namespace, to_host

_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Permutation(Value):
    """A new order for `len(permutation)` items: `items[permutation.order]` applies it."""

    order: Array
    """The old position of the item at each new position."""

    _portable_caches = ("_made_with_options", "_curve")

    def __post_init__(self) -> None:
        order = as_array(self.order, "order")
        self.__setstate__({"order": index_vector(order, "order", order.size, device_of(order))})
        if (missing := self.inverse < 0).any():
            raise InputError(f"order is no permutation: it lacks {first_true(missing)}")

    @cached_property
    def inverse(self) -> Array:
        """The new position of the item at each old position."""
        xp = namespace(self.order)
        inverse = xp.full(len(self), -1, np.int32)
        inverse[self.order] = xp.arange(len(self), dtype=np.int32)
        return read_only(inverse)

    def __len__(self) -> int:
        return len(self.order)

    def to_arrow(self) -> pa.Table:
        """One column, `order`."""
        columns = {"order": to_host(self.order)}
        return table_with_metadata(columns, "Permutation", _VERSION, checksums=row_checksums(columns))

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        metadata = read_metadata(table, "Permutation", _VERSION)
        order = from_column(required_column(table, "order"), "order")
        if looks_stripped(table, "order"):
            warn_of_lost_metadata(
                "a sort of its rows would go unnoticed; Permutation(table['order']) takes them as they are"
            )
        check_row_order(order, "order", metadata)
        return cls(to_device(order, resolve_device(device)))

    def summary(self) -> dict[str, Any]:
        return {"permuted": len(self)}
