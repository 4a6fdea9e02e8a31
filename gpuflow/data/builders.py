"""Building columns of unknown length, with little memory beyond their final size."""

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
    """Numbers the labels of the two ends of edges densely, in ascending order."""

    def __init__(self, label_type: pa.DataType) -> None:
        self._labels = pa.nulls(0, label_type)
        self._numbers = GrowingArray(np.int32), GrowingArray(np.int32)
        self._pending: tuple[list[pa.Array], list[pa.Array]] = [], []
        self._pending_count = 0

    def extend(self, sources: pa.Array, targets: pa.Array) -> None:
        for pending, labels in zip(self._pending, (sources, targets), strict=True):
            pending.append(labels.cast(self._labels.type, memory_pool=pa.system_memory_pool()))
            self._pending_count += len(labels)
        # Each batch hashes the known labels again, so it must be larger than they are to keep the time linear.
        if self._pending_count > max(_MIN_BATCH, 2 * len(self._labels)):
            self._encode_pending()

    def _encode_pending(self) -> None:
        import pyarrow.compute as pc

        known, batch = len(self._labels), self._pending_count // 2
        if batch:
            # Codes are assigned in order of first appearance, so the known labels keep theirs.
            labels = pa.chunked_array([self._labels, *self._pending[0], *self._pending[1]])
            encoded = pc.dictionary_encode(labels, memory_pool=pa.system_memory_pool())  # This pool releases memory.
            codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
            self._labels = encoded.chunks[-1].dictionary
            for numbers, part in zip(
                self._numbers, (codes[known : known + batch], codes[known + batch :]), strict=True
            ):
                numbers.extend(part.to_numpy())
        self._pending, self._pending_count = ([], []), 0

    def finish(self, *, spelled_integers: bool = False) -> tuple[Array, Array, pa.Array]:
        """The numbers of the sources and of the targets, and the label of each number.

        With `spelled_integers`, text labels become integers unless that loses information, as for `007`.
        """
        import pyarrow.compute as pc

        self._encode_pending()
        labels = _as_integers(self._labels) if spelled_integers else self._labels
        order = pc.sort_indices(labels).to_numpy()
        rank = np.empty(len(order), np.int32)
        rank[order] = np.arange(len(order), dtype=np.int32)
        sources, targets = (numbers.finish() for numbers in self._numbers)
        for numbers in (sources, targets):
            for start in range(0, len(numbers), _MIN_BATCH):
                numbers[start : start + _MIN_BATCH] = rank[numbers[start : start + _MIN_BATCH]]
        return sources, targets, labels.take(order)


def _as_integers(labels: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    if pc.all(pc.match_substring_regex(labels, "^(0|-?[1-9][0-9]{0,19})$"), min_count=0).as_py():
        for integer_type in (pa.int64(), pa.uint64()):
            try:
                return labels.cast(integer_type)
            except pa.ArrowInvalid:
                continue
    return labels
