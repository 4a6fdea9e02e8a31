"""Building columns of unknown length, with little memory beyond their final size."""

from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.kernels.runtime.arrays import Array

_MIN_BATCH = 1 << 20


class GrowingArray:
    """A host vector that grows, and widens its dtype as needed. Unused capacity is never touched, so never mapped."""

    def __init__(self, dtype: Any) -> None:
        self._buffer = np.empty(0, dtype)
        self._length = 0

    def extend(self, values: Array) -> None:
        dtype, end = np.result_type(self._buffer, values), self._length + len(values)
        if end > len(self._buffer) or dtype != self._buffer.dtype:
            # Grow 32-fold while small, because the allocator does not return small freed blocks to the system.
            capacity = max(2 * end, min(32 * end, 1 << 24))
            filled, self._buffer = self._buffer[: self._length], np.empty(capacity, dtype)
            self._buffer[: self._length] = filled
        self._buffer[self._length : end] = values
        self._length = end

    def finish(self) -> Array:
        """Return the vector, and leave this object empty."""
        array, self._buffer = self._buffer, np.empty(0, self._buffer.dtype)
        array.resize(self._length, refcheck=False)
        self._length = 0
        return array


class LabelNumbering:
    """Numbers the labels in some columns of equal length densely, in ascending order."""

    def __init__(self, label_type: pa.DataType, columns: int) -> None:
        self._labels = pa.nulls(0, label_type)
        self._numbers = [GrowingArray(np.int32) for _ in range(columns)]
        self._pending: list[list[pa.Array]] = [[] for _ in range(columns)]
        self._pending_count = 0

    def extend(self, *columns: pa.Array) -> None:
        for pending, labels in zip(self._pending, columns, strict=True):
            pending.append(labels.cast(self._labels.type, memory_pool=pa.system_memory_pool()))
            self._pending_count += len(labels)
        # Each batch hashes the known labels again, so it must be larger than they are to keep the time linear.
        if self._pending_count > max(_MIN_BATCH, 2 * len(self._labels)):
            self._encode_pending()

    def _encode_pending(self) -> None:
        import pyarrow.compute as pc

        known, batch = len(self._labels), self._pending_count // len(self._numbers)
        if batch:
            # Codes are assigned in order of first appearance, so the known labels keep theirs.
            labels = pa.chunked_array([self._labels, *chain.from_iterable(self._pending)])
            encoded = pc.dictionary_encode(labels, memory_pool=pa.system_memory_pool())  # This pool releases memory.
            codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
            self._labels = encoded.chunks[-1].dictionary
            for at, numbers in enumerate(self._numbers):
                numbers.extend(codes.slice(known + at * batch, batch).to_numpy())
        self._pending, self._pending_count = [[] for _ in self._numbers], 0

    def finish(self, *, spelled_integers: bool = False) -> tuple[list[Array], pa.Array]:
        """The numbers in each column, and the label of each number.

        With `spelled_integers`, text labels become integers unless that loses information, as for `007`.
        """
        import pyarrow.compute as pc

        self._encode_pending()
        labels = _as_integers(self._labels) if spelled_integers else self._labels
        order = pc.sort_indices(labels).to_numpy()
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order), dtype=np.int32)
        columns = [numbers.finish() for numbers in self._numbers]
        for numbers in columns:
            for start in range(0, len(numbers), _MIN_BATCH):
                numbers[start : start + _MIN_BATCH] = rank[numbers[start : start + _MIN_BATCH]]
        return columns, labels.take(order)


class EndNumbering:
    """Numbers the labels at the ends of edges: together if one label type is given, and each side apart if two are."""

    def __init__(self, label_types: list[pa.DataType]) -> None:
        self._sides = [LabelNumbering(each, 2 // len(label_types)) for each in label_types]

    def extend(self, sources: pa.Array, targets: pa.Array) -> None:
        if len(self._sides) == 1:
            self._sides[0].extend(sources, targets)
        else:
            self._sides[0].extend(sources)
            self._sides[1].extend(targets)

    def finish(self, *, spelled_integers: bool = False) -> tuple[Array, Array, pa.Array, pa.Array]:
        """The numbers of the sources and of the targets, and the ids of the rows and of the columns."""
        sides = [side.finish(spelled_integers=spelled_integers) for side in self._sides]
        sources, targets = (column for columns, _ in sides for column in columns)
        return sources, targets, sides[0][1], sides[-1][1]


def _as_integers(labels: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    if pc.all(pc.match_substring_regex(labels, "^(0|-?[1-9][0-9]{0,19})$"), min_count=0).as_py():
        for integer_type in (pa.int64(), pa.uint64()):
            try:
                return labels.cast(integer_type)
            except pa.ArrowInvalid:
                continue
    return labels
