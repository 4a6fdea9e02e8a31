"""Collecting columns whose length is not known beforehand, in little more memory than they end up taking."""

from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.kernels.runtime.arrays import Array

_MIN_BATCH = 1 << 20


class GrowingArray:
    """A host vector whose type widens to hold what it is given. Its spare capacity is never touched, so costs no memory."""

    def __init__(self, dtype: Any) -> None:
        self._buffer = np.empty(0, dtype)
        self._length = 0

    def extend(self, values: Array) -> None:
        dtype, end = np.result_type(self._buffer, values), self._length + len(values)
        if end > len(self._buffer) or dtype != self._buffer.dtype:
            # Long strides while it is small, for the allocator holds on to small blocks that are outgrown.
            capacity = max(2 * end, min(32 * end, 1 << 24))
            filled, self._buffer = self._buffer[: self._length], np.empty(capacity, dtype)
            self._buffer[: self._length] = filled
        self._buffer[self._length : end] = values
        self._length = end

    def finish(self) -> Array:
        """The vector, which this object then lets go of."""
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
        # Each batch hashes the known labels again, so it must outgrow them for the time to stay linear.
        if self._pending_count > max(_MIN_BATCH, 2 * len(self._labels)):
            self._encode_pending()

    def _encode_pending(self) -> None:
        import pyarrow.compute as pc

        known, batch = len(self._labels), self._pending_count // 2
        if batch:
            # Codes follow first appearance, so the known labels keep theirs.
            labels = pa.chunked_array([self._labels, *self._pending[0], *self._pending[1]])
            encoded = pc.dictionary_encode(labels, memory_pool=pa.system_memory_pool())  # It gives the table back.
            codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
            self._labels = encoded.chunks[-1].dictionary
            for numbers, part in zip(
                self._numbers, (codes[known : known + batch], codes[known + batch :]), strict=True
            ):
                numbers.extend(part.to_numpy())
        self._pending, self._pending_count = ([], []), 0

    def finish(self, *, spelled_integers: bool = False) -> tuple[Array, Array, pa.Array]:
        """The numbers of the sources and of the targets, and the label of each number.

        With `spelled_integers`, text labels become integers if that loses nothing, as it would for `007`.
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
