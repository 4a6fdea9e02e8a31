"""How CPU kernels are compiled."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

P = ParamSpec("P")
R = TypeVar("R")

as_int: Any = np.int64
"""Given a literal or an int32, numba would compile the callee once more."""
as_unsigned: Any = np.uint64
"""An unsigned index spares numba's test for a negative one."""


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` at first use, cached on disk, to run without the GIL.

    Kernels are serial: dask supplies the threads, and numba's fallback threading layer aborts the process when two
    threads enter a parallel region at once.
    """
    return cast(Callable[P, R], numba.njit(nogil=True, cache=True, no_cfunc_wrapper=True)(function))


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """For a function that only kernels call, and that allocates no array.

    It gets no entry from Python, and counts no references, which would take two atomic operations for each array of
    each call.
    """
    return cast(Callable[P, R], register_jitable(_nrt=False, error_model="numpy")(function))
