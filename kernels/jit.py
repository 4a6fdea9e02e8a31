"""How CPU kernels are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` at first use, cached on disk, to run without the GIL.

    Kernels are serial: dask supplies the threads, and numba's fallback threading layer aborts the process when two
    threads enter a parallel region at once.
    """
    return cast(Callable[P, R], numba.njit(nogil=True, cache=True)(function))
