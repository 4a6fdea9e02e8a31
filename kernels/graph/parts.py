"""The parts of a block-diagonal graph, as kernels take them."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from gpuflow.kernels.runtime.arrays import Array, backend, offset_dtype


class Parts:
    """Consecutive ranges of positions, such as the vertices of each graph in a pack. `xp` is `numpy` or `cupy`."""

    def __init__(self, offsets: Iterable[int], xp: Any) -> None:
        self.offsets = tuple(offsets)
        """Part `p` has the positions from `offsets[p]` up to `offsets[p + 1]`."""
        self.xp = xp

    @classmethod
    def of_sizes(cls, sizes: Iterable[int], xp: Any) -> Self:
        return cls(itertools.accumulate(sizes, initial=0), xp)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def total(self) -> int:
        return self.offsets[-1]

    @functools.cached_property
    def starts(self) -> Array:
        """The offsets, on the device."""
        return self.xp.asarray(np.array(self.offsets, offset_dtype(self.total)))

    @functools.cached_property
    def part_of(self) -> Array:
        """The int32 part of each position, on the device."""
        return backend("graph", self.starts).entry_rows(self.starts, self.total)

    def spread(self, values: Array) -> Array:
        """For each position, the value of its part."""
        return np.repeat(values[: len(self)], np.diff(self.starts)) if self.xp is np else values.take(self.part_of)

    def slices(self, array: Array) -> Iterator[Array]:
        return (array[start:stop] for start, stop in itertools.pairwise(self.offsets))

    def count(self, mask: Array) -> list[int]:
        """How many positions of each part are true."""
        before = self.xp.zeros(len(mask) + 1, offset_dtype(len(mask)))
        self.xp.cumsum(mask, dtype=before.dtype, out=before[1:])
        counts: list[int] = np.diff(before[self.starts].tolist()).tolist()
        return counts
