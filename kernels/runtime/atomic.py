"""Atomic addition, for CPU kernels that run on several threads at once."""

from typing import Any

from numba.extending import intrinsic


def _atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        added = context.cast(builder, arguments[2], amount, array.dtype)
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), added, "monotonic")

    return array.dtype(array, index, amount), generate


atomic_add: Any = intrinsic(_atomic_add)
"""`atomic_add(array, index, amount)` adds to `array.flat[index]` of contiguous integers, and returns the old value."""
