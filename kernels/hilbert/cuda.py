"""Launchers for the CUDA sources of this folder. The functions are documented in cpu.py.

The kernels take under a millisecond for 10**8 points, so host overhead matters, and tables and macros are cached.
"""

import functools
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import cupy as cp
import numpy as np

from gpuflow.kernels.hilbert.curves import Curve, Grid, tables
from gpuflow.kernels.hilbert.structs import Spans
from gpuflow.kernels.primitives.cuda import MIN_RADIX_KEYS, sort_pairs
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import Program

_EXTENTS = Program("hilbert/extents.cu")
_PROGRAMS = {"encode": Program("hilbert/encode.cu"), "decode": Program("hilbert/decode.cu")}
_SERIALIZE = Program("hilbert/serialize.cu")

_THREADS, _ITEMS = 256, 4
_EXTENT_THREADS = 1 << 18
_SERIALIZE_THREADS = 1 << 17
_NO_SPANS = np.zeros(1, Spans)

_local = threading.local()


def extents(columns: Sequence[Array]) -> list[tuple[float, float]]:
    count = len(columns[0])
    if count == 0:
        return [(np.inf, -np.inf)] * len(columns)
    maxima = cp.zeros((len(columns), 2), cp.uint64)
    arguments, macros = _column_parameters(columns)
    _EXTENTS.launch("extents", min(count, _EXTENT_THREADS), *arguments, count, maxima, DIMS=len(columns), **macros)
    ordered = maxima.get()
    ends = np.where(ordered >> 63, ordered ^ (1 << 63), ~ordered).view(np.float64)
    return [(-negated_low, high) for negated_low, high in ends.tolist()]


def encode(
    curve: Curve, columns: Sequence[Array], grid: Grid, clip: bool, batch: Array | None, dtype: np.dtype[Any]
) -> tuple[Array, int | None]:
    dims, count = len(columns), len(columns[0])
    codes = cp.empty(count, dtype)
    arguments, macros = _column_parameters(columns)
    spans = _NO_SPANS
    if grid.lows is not None:
        spans = np.zeros(1, Spans)
        spans["axis"][0, :dims] = grid.spans()
    if batch is None:
        arguments += [None, 0, 0]
    else:
        arguments += [*_strided(batch), int(np.iinfo(dtype).max) >> dims * grid.bits]
        macros["BATCH"] = batch.dtype
    walk = _walk("encode", curve, dims, grid.bits, cp.cuda.runtime.getDevice())
    macros.update(CODE=dtype, SCALED=grid.lows is not None, CLIP=clip)
    return codes, walk.run(count, [*arguments, spans, codes], macros)


def decode(
    curve: Curve, codes: Array, bits: int, axes: Sequence[int], dtype: np.dtype[Any]
) -> tuple[Array, int | None]:
    points = cp.empty((len(codes), len(axes)), dtype)
    walk = _walk("decode", curve, len(axes), bits, cp.cuda.runtime.getDevice())
    arguments = [*_strided(codes), axes[0], axes[1], axes[-1], points]
    return points, walk.run(len(codes), arguments, {"CODE": codes.dtype, "CELL": dtype})


def serialize(
    columns: Sequence[Array], lows: Sequence[float], side: float, bits: int, batch: Array | None
) -> tuple[Array, Array, Array] | None:
    count = len(columns[0])
    codes, order, inverse = (cp.empty((4, count), cp.int64) for _ in range(3))
    keys = cp.empty(4 * count, cp.uint64) if 4 * count < MIN_RADIX_KEYS else None
    highest = cp.zeros(1, cp.uint64)
    arguments, macros = _column_parameters(columns)
    arguments += (None, 0) if batch is None else _strided(batch)
    walk = _walk("encode", "hilbert", 3, bits, cp.cuda.runtime.getDevice())
    macros |= walk.macros | {"BATCH": np.dtype(np.int32) if batch is None else batch.dtype}
    arguments += [count, *lows, side, *walk.arguments, codes, keys, highest]
    _SERIALIZE.launch("four_codes", min(count, _SERIALIZE_THREADS), *arguments, block=_THREADS, **macros)
    code_bits = 3 * bits + int(highest.get()[0]).bit_length()
    if code_bits > 63:
        return None
    if keys is not None and code_bits <= 62:
        positions = sort_pairs(keys, None, 64, False)[1]
    else:
        del keys
        positions = cp.concatenate([sort_pairs(row, None, code_bits, False)[1] for row in codes])
    _SERIALIZE.launch("orders_and_inverses", 4 * count, positions, count, order, inverse, **macros)
    return codes, order, inverse


class _Walk(NamedTuple):
    """A kernel that uses walk.cuh, with the arguments and macros that depend only on the curve and its size."""

    name: str
    arguments: tuple[Any, ...]
    macros: dict[str, Any]

    def run(self, count: int, arguments: list[Any], macros: dict[str, Any]) -> int | None:
        """Launch, and return the first invalid row or None. The first launch only sets a flag if there is one."""
        threads = -(-count // (_ITEMS * self.macros["ROUNDS"]))
        flag, flag_address = _host_flag()
        arguments = [*arguments, count, *self.arguments, flag_address]
        flag[0] = 0
        _PROGRAMS[self.name].launch(self.name, threads, *arguments, None, block=_THREADS, **self.macros, **macros)
        cp.cuda.get_current_stream().synchronize()
        if not flag[0]:
            return None
        rows_left = cp.zeros((), cp.uint64)
        _PROGRAMS[self.name].launch(self.name, threads, *arguments, rows_left, block=_THREADS, **self.macros, **macros)
        return count - int(rows_left) if rows_left else None


@functools.cache
def _walk(name: str, curve: Curve, dims: int, bits: int, device: int) -> _Walk:
    wide = dims * bits > 32
    # On an H100, tables of 2 or 3 KiB are fastest, except for 64-bit codes in 3D, which encode 20% faster with 24 KiB.
    levels, rounds = (4, 4) if dims == 2 else (3, 16) if wide else (2, 4)
    table = _device_table(name, curve, dims, levels, device)
    steps, start = tables(curve, dims, levels).plan(bits)
    macros = {"DIMS": dims, "STEPS": steps, "LEVELS": levels, "TABLE_SIZE": len(table)}
    shape = {"WORD": np.dtype(np.uint64 if wide else np.uint32), "THREADS": _THREADS, "ITEMS": _ITEMS, "ROUNDS": rounds}
    return _Walk(name, (bits, table, start), macros | shape)


@functools.cache
def _device_table(name: str, curve: Curve, dims: int, levels: int, device: int) -> Array:
    return cp.asarray(getattr(tables(curve, dims, levels), name), blocking=True)  # Other streams will read it.


def _host_flag() -> tuple[Array, np.uintp]:
    """This thread's flag in pinned memory, and its address. Kernels write it directly, which saves two copies."""
    if not hasattr(_local, "flag"):
        memory = cp.cuda.alloc_pinned_memory(4)
        _local.flag = np.frombuffer(memory, np.uint32, 1), np.uintp(memory.ptr)
    flag: tuple[Array, np.uintp] = _local.flag
    return flag


def _strided(vector: Array) -> tuple[Array, int]:
    """A vector and its stride in items."""
    return vector, vector.strides[0] // vector.itemsize


def _column_parameters(columns: Sequence[Array]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments and the types of columns.cuh."""
    x, y, z = columns[0], columns[1], columns[-1]
    return [*_strided(x), *_strided(y), *_strided(z)], {"X_TYPE": x.dtype, "Y_TYPE": y.dtype, "Z_TYPE": z.dtype}
