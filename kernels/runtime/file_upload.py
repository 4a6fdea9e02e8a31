"""The loop by which threads carry a file to the GPU, compiled so that they never queue for the GIL."""

import ctypes
import functools
from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit

# With the two pieces of a thread in its core's cache, a core of an H100's host copies 2.3 GB/s; with 4 MiB, 1.7.
PIECE_BYTES = 1 << 20

_WORD = ctypes.c_int64
Read = ctypes.CFUNCTYPE(_WORD, ctypes.c_int, _WORD, _WORD, _WORD)
Copy = ctypes.CFUNCTYPE(ctypes.c_int, _WORD, _WORD, _WORD, _WORD)
Wait = ctypes.CFUNCTYPE(ctypes.c_int, _WORD)


class Span(NamedTuple):
    """`size` bytes of an open file from `offset` on, and the address where they belong."""

    descriptor: int
    offset: int
    size: int
    target: int


@functools.cache
def system_calls() -> tuple[Any, Any, Any]:
    """The `read`, `copy` and `wait` of `upload_loop`. The calling thread needs a current CUDA context."""
    driver = ctypes.CDLL("libcuda.so.1")
    return Read(("pread", ctypes.CDLL(None))), Copy(("cuMemcpyAsync", driver)), Wait(("cuStreamSynchronize", driver))


@jit
def upload_loop(span: Span, piece: int, claimed: Array, stagings: Array, read: Any, copy: Any, wait: Any) -> bool:
    """Claim pieces of `span` and send them until none is left. False if one was not read whole, or not sent.

    The threads share `claimed`, which counts the bytes that one of them has taken on. `stagings` has a row of pinned
    buffer and stream for each piece in flight. The last copies may still be running on return.
    """
    turn = 0
    while True:
        start = _fetch_add(claimed, piece)
        if start >= span.size:
            return True
        buffer, stream = stagings[turn, 0], stagings[turn, 1]
        size = min(piece, span.size - start)
        if wait(stream) or read(span.descriptor, buffer, size, span.offset + start) != size:
            return False
        if copy(span.target + start, buffer, size, stream):
            return False
        turn = (turn + 1) % len(stagings)


@intrinsic  # type: ignore[untyped-decorator]
def _fetch_add(_typing: Any, counter: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", first, arguments[1], "monotonic")

    return types.int64(counter, types.int64), generate
