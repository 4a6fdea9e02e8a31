"""What a column of delimited text may hold.

pyarrow reads a column as its field's `arrow_type`, and `accept` checks the values. Where either fails, `parse` gets the
column as text: it handles rarer number formats, or finds the invalid cell. Numbers reach NumPy by DLPack, because
`to_numpy` imports pandas.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.checks import first_true
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.late import late_import

pc = late_import("pyarrow.compute")

# Spreadsheets and pandas may write 12 as 12.0. More zeros are refused, because 1.000 is a thousand in some locales.
_INTEGER = r"[+-]?[0-9]+(\.0)?"
_SCIENTIFIC = r"[+-]?[0-9](\.[0-9]*)?[eE]\+?[0-9]+"
REAL = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|(?i:inf|infinity|nan))"


class BadCell(Exception):
    def __init__(self, row: int, expected: str, advice: str = "") -> None:
        self.row, self.expected, self.advice = row, expected, advice


class Field(ABC):
    def __init__(self, expected: str, arrow_type: pa.DataType, advice: str = "") -> None:
        self.expected, self.arrow_type, self.advice = expected, arrow_type, advice

    @abstractmethod
    def accept(self, values: pa.Array) -> Any: ...

    @abstractmethod
    def parse(self, cells: pa.Array) -> Any: ...

    def _refuse(self, bad: Array) -> None:
        if bad.any():
            raise BadCell(first_true(bad), self.expected, self.advice)

    def _cast(self, cells: pa.Array, arrow_type: pa.DataType) -> pa.Array:
        try:
            return cells.cast(arrow_type)
        except pa.ArrowInvalid:
            raise BadCell(_first_failing(cells, arrow_type), self.expected, self.advice) from None


class Integers(Field):
    """Integers from `low` to `high`, minus `base`, as the first of int32, int64 and uint64 that holds that range."""

    def __init__(self, name: str, low: int, high: int, *, base: int = 0, advice: str = "") -> None:
        arrow_type = pa.int32() if low >= -(2**31) and high < 2**31 else pa.int64() if high < 2**63 else pa.uint64()
        super().__init__(f"{name} from {low:,} to {high:,}", arrow_type, advice)
        self.low, self.high, self.base = low, high, base

    def accept(self, values: pa.Array) -> Array:
        array: Array = np.from_dlpack(values)
        if len(array) and (array.min() < self.low or array.max() > self.high):
            self._refuse((array < self.low) | (array > self.high))
        return array - self.base if self.base else array

    def parse(self, cells: pa.Array) -> Array:
        scientific = _matches(cells, _SCIENTIFIC)
        self._refuse(~(scientific | _matches(cells, _INTEGER)))
        if scientific.any():  # As numpy.savetxt writes integers.
            reals = pc.if_else(scientific, cells, b"0").cast(pa.float64()).to_numpy()
            self._refuse((reals != reals.round()) | (abs(reals) >= 2.0**53))
            cells = pc.if_else(scientific, pa.array(reals.astype(np.int64)).cast(pa.string()).cast(pa.binary()), cells)
        return self.accept(self._cast(pc.replace_substring_regex(cells, r"^\+|\.0$", ""), self.arrow_type))


class Reals(Field):
    """Numbers as float64."""

    def __init__(self, expected: str, *, advice: str = "") -> None:
        super().__init__(expected, pa.float64(), advice)

    def accept(self, values: pa.Array) -> Array:
        return np.from_dlpack(values)

    def parse(self, cells: pa.Array) -> Array:
        self._refuse(~_matches(cells, REAL))
        return self._cast(cells, pa.float64()).to_numpy()


class Numbers(Reals):
    """Numbers as int64, or as float64 from the first one that is not written as an integer."""

    def __init__(self, expected: str, *, advice: str = "") -> None:
        super().__init__(expected, advice=advice)
        self.arrow_type = pa.int64()

    def accept(self, values: pa.Array) -> Array:
        array: Array = np.from_dlpack(values)
        if array.dtype.kind == "f":
            self._refuse(np.isfinite(array) & (abs(array) >= 2.0**63))  # Only the text tells if that is an integer.
        return array

    def parse(self, cells: pa.Array) -> Array:
        reals = super().parse(cells)
        whole = _matches(cells, r"[+-]?[0-9]+")
        try:
            integers = self._cast(pc.replace_substring(cells.filter(whole), "+", ""), pa.int64())
        except BadCell as bad:
            row = np.flatnonzero(whole)[bad.row]
            raise BadCell(row, "an integer that fits int64", "give weight_dtype='float64' or 'uint64'") from None
        if whole.all():
            return integers.to_numpy()
        # The whole column ends up as float64 now, so it does not matter when other threads see this.
        self.arrow_type = pa.float64()
        return reals


class Labels(Field):
    """Text that is not empty, as an Arrow array."""

    def __init__(self, expected: str) -> None:
        super().__init__(expected, pa.string())

    def accept(self, values: pa.Array) -> pa.Array:
        self._refuse(pc.binary_length(values).to_numpy() == 0)
        return values

    def parse(self, cells: pa.Array) -> pa.Array:
        try:
            labels = self._cast(cells, pa.string())
        except BadCell as bad:
            raise BadCell(bad.row, "text in UTF-8") from None
        return self.accept(labels)


class Letter(Field):
    """The letter that starts each line of some formats. It gives no column."""

    def __init__(self, letter: str) -> None:
        super().__init__(f"a line that starts with {letter!r}", pa.binary(1))
        self.letter = letter

    def accept(self, values: pa.Array) -> None:
        self._refuse(np.from_dlpack(values.view(pa.uint8())) != ord(self.letter))

    def parse(self, cells: pa.Array) -> None:
        self._refuse(~_matches(cells, self.letter))


def _matches(cells: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(cells, f"^({pattern})$").to_numpy(zero_copy_only=False)


def _first_failing(cells: pa.Array, arrow_type: pa.DataType) -> int:
    """The row of the first cell that cannot be cast, by bisection: pyarrow's error does not give it."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            cells[low:middle].cast(arrow_type)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
