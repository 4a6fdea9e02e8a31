"""Atomic addition and waiting, for CPU kernels that run on several threads at once."""

import sys
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import inner

_SPINS = 1 << 12


def _atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        added = context.cast(builder, arguments[2], amount, array.dtype)
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), added, "acq_rel")

    return array.dtype(array, index, amount), generate


def _atomic_load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load_atomic(builder.gep(data, [arguments[1]]), "acquire", array.dtype.bitwidth // 8)

    return array.dtype(array, index), generate


def _yield_core(_: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        return builder.call(get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), [])

    return types.int32(), generate


atomic_add: Any = intrinsic(_atomic_add)
"""`atomic_add(array, index, amount)` adds to `array.flat[index]` of contiguous integers, and returns the old value."""
_load: Any = intrinsic(_atomic_load)
_yield: Any = intrinsic(_yield_core)


@inner
def wait_for(counters: Array, index: int, least: int) -> int:
    """Wait until other threads have raised a counter to `least`, and return it. Their earlier writes are then seen."""
    spins, value = 0, _load(counters, index)
    while value < least:
        spins += 1
        if spins > _SPINS:  # The thread that is awaited may need this core.
            _yield()
        value = _load(counters, index)
    return int(value)
