"""The type of an optimal weighted matching."""

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gpuflow.data.arrow import from_column, pack_column, required_column, unpack_column
from gpuflow.data.checks import as_array, check_choice
from gpuflow.data.device import Device, resolve_device, to_device
from gpuflow.data.matching import Matching
from gpuflow.data.row_col_ids import read_positions
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, namespace

OBJECTIVES = ("min_sum", "max_sum", "max_product")

_VERSION = 1
_SIDES = ("row", "col")
_MAX_EXPONENT = -math.log(np.finfo(np.float64).tiny)


@dataclass(frozen=True, eq=False, repr=False)
class WeightedMatching(Matching):
    """The best of the matchings of the largest size, with the duals that prove it.

    An entry's term is its value, or for a product the logarithm of its magnitude. A pair's term is the sum of its row's
    and its column's duals, and no entry's term is better than that sum. An unmatched row has the worst of the rows'
    duals, and likewise a column.
    """

    _: KW_ONLY
    objective: str
    """`"min_sum"`, `"max_sum"` or `"max_product"`."""
    weight: float
    """The sum of the pairs' terms. An int if they are integers."""
    row_duals: Array
    """int64 for a sum of integers, else float64."""
    col_duals: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("objective", self.objective, OBJECTIVES)
        if not isinstance(self.weight, numbers.Real) or not math.isfinite(self.weight):
            raise InputError(f"weight is {self.weight!r}; it must be a finite number")
        checked = {
            "weight": int(self.weight) if isinstance(self.weight, numbers.Integral) else float(self.weight),
            "row_duals": _checked_duals(self.row_duals, "row_duals", self.shape[0], self.device),
            "col_duals": _checked_duals(self.col_duals, "col_duals", self.shape[1], self.device),
        }
        self.__setstate__(checked)

    @property
    def row_scale(self) -> Array | None:
        """Factors for the rows. With `col_scale` they give each pair the magnitude 1, and no entry a larger one.

        None unless the objective is a product.
        """
        return self._scale(self.row_duals)

    @property
    def col_scale(self) -> Array | None:
        return self._scale(self.col_duals)

    def _scale(self, duals: Array) -> Array | None:
        if self.objective != "max_product":
            return None
        if len(duals) and (exponent := float(abs(duals).max())) > _MAX_EXPONENT:
            raise InputError(
                f"this matrix needs scales up to exp({exponent:.0f}), which float64 cannot hold; their logarithms are "
                "-row_duals and -col_duals"
            )
        return namespace(duals).exp(-duals)

    def to_arrow(self) -> pa.Table:
        """The table of a `Matching`, with the columns `row_dual` and `col_dual`."""
        columns, own = {}, {"version": _VERSION, "objective": self.objective, "weight": self.weight}
        sides = zip(_SIDES, self._pairs(), (self.row_to_col, self.col_to_row), strict=True)
        for side, matched, mates in sides:
            duals = getattr(self, f"{side}_duals")
            columns[f"{side}_dual"] = duals[matched]
            own[f"unmatched_{side}_duals"] = pack_column(duals[mates < 0])
        return self._table(columns, weighted=own)

    @classmethod
    def from_arrow(cls, table: pa.Table, *, device: str | None = None) -> Self:
        """The inverse of `to_arrow`. The table's rows may be in any order, but must all be there."""
        pairs = Matching.from_arrow(table, device="cpu")
        ids = {"row_ids": pairs.row_ids, "col_ids": pairs.col_ids}
        try:
            own = cls._metadata(table)["weighted"]
            if own["version"] > _VERSION:
                raise ValueError(f"format {own['version']}, but this gpuflow reads up to {_VERSION}")
            fields = {"objective": own["objective"], "weight": own["weight"]}
            for side, mates in zip(_SIDES, (pairs.row_to_col, pairs.col_to_row), strict=True):
                name = f"{side}_dual"
                unmatched = from_column(unpack_column(own[f"unmatched_{side}_duals"]), name)
                if len(unmatched) + len(table) != len(mates):
                    raise ValueError(f"it has {len(table):,} of the {len(mates) - len(unmatched):,} pairs")
                matched = from_column(required_column(table, name), name)
                duals = fields[f"{side}_duals"] = np.empty(len(mates), np.result_type(unmatched, matched))
                duals[mates < 0], duals[read_positions(table, side, ids, len(mates))] = unmatched, matched
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the table is not that of a WeightedMatching: {error!r}") from None
        return cls(to_device(pairs.row_to_col, resolve_device(device)), pairs.col_to_row, **ids, **fields)

    def summary(self) -> dict[str, Any]:
        # A float, so that the rows of integer and of real matrices fit one table.
        return super().summary() | {"weight": float(self.weight)}


def _checked_duals(values: Any, name: str, count: int, device: Device) -> Array:
    duals = as_array(values, name)
    if duals.shape != (count,) or duals.dtype.kind not in "if":
        raise InputError(f"{name} must be {count:,} real numbers, but holds {duals.dtype} in the shape {duals.shape}")
    duals = to_device(duals, device).astype(np.int64 if duals.dtype.kind == "i" else np.float64, copy=False)
    if not namespace(duals).isfinite(duals).all():
        raise InputError(f"{name} must be finite")
    return duals
