"""Solving many small problems in the launches, and with the waits, that one would take.

A launcher that is `Crewed` is a generator. It yields the launches that it needs next, and gets its counters when they
have run. `together` steps through many at once, merges their launches of each kernel, and reads all counters in one go.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program

R = TypeVar("R")

# Room for the largest struct of counters, the 34 words of sweep.cu, in a multiple of the 16 bytes that search.cu needs.
_COUNTERS = 36
_ALIGNMENT = 256
# This bounds the part of scratch memory that does not shrink with the problem.
_MOST_MEMBERS = 256


class Launch(NamedTuple):
    """Of a `CREW_KERNEL`. The arguments are arrays and ints, and an int may be an address."""

    program: Program
    name: str
    block: int
    offset_dtype: np.dtype[Any]
    threads: int
    arguments: tuple[Any, ...]


Work = Generator[list[Launch], list[int], R]


class Member:
    """The memory that is lent to one call of a launcher."""

    def __init__(self, counters: int) -> None:
        self.counters = counters
        """The address of `_COUNTERS` int32 values, at first zero."""
        self._blocks: list[Array] = []

    def scratch(self, *sizes: int) -> list[int]:
        """The addresses of areas of so many bytes. They are one allocation, since each costs about 3 µs."""
        import cupy

        *starts, end = itertools.accumulate([size + -size % _ALIGNMENT for size in sizes], initial=0)
        self._blocks.append(block := cupy.cuda.alloc(end))
        return [block.ptr + start for start in starts]


class Crewed(Generic[R]):
    """A launcher that takes a `Member` first, which its callers do not pass."""

    def __init__(self, launcher: Callable[..., Work[R]]) -> None:
        functools.update_wrapper(self, launcher)
        self.launcher = launcher

    def __call__(self, *args: Any) -> R:
        result: R = _run([(self, *args)])[0]
        return result


def together(calls: Iterable[tuple[Any, ...]]) -> list[Any]:
    """The result of each `(function, *arguments)`. Calls share their launches if all functions are `Crewed`."""
    calls = list(calls)
    if not all(isinstance(call[0], Crewed) for call in calls):
        return [function(*arguments) for function, *arguments in calls]
    crews = (calls[first : first + _MOST_MEMBERS] for first in range(0, len(calls), _MOST_MEMBERS))
    return [result for crew in crews for result in _run(crew)]


def _run(calls: list[tuple[Any, ...]]) -> list[Any]:
    import cupy

    counters = cupy.zeros((len(calls), _COUNTERS), np.int32)
    first, stride = counters.data.ptr, counters.strides[0]
    running = {
        place: crewed.launcher(Member(first + place * stride), *arguments)
        for place, (crewed, *arguments) in enumerate(calls)
    }
    results: list[Any] = [None] * len(calls)
    counted = results.copy()
    while True:
        wanted = []
        for place, work in list(running.items()):
            try:
                wanted.append(work.send(counted[place]))
            except StopIteration as end:
                results[place] = end.value
                del running[place]
        if not running:
            return results
        for launches in itertools.zip_longest(*wanted):
            _launch_merged(filter(None, launches))
        counted = counters.tolist()


def _launch_merged(launches: Iterable[Launch]) -> None:
    by_kernel = defaultdict(list)
    for launch in launches:
        # The members of a launch get equally many blocks, so their sizes must be alike.
        by_kernel[*launch[:4], (launch.threads // launch.block).bit_length() // 3].append(launch)
    for (program, name, block, offset_dtype, _), same in by_kernel.items():
        threads = max(launch.threads for launch in same)
        if len(same) == 1:
            program.launch(name, threads, *same[0].arguments, block=block, OFFSET=offset_dtype)
        else:
            program.launch_crew(name, threads, [launch.arguments for launch in same], block=block, OFFSET=offset_dtype)
