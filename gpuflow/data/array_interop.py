"""Taking arrays from NumPy, Arrow, CuPy and torch without a copy, and returning results in the caller's library."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from gpuflow.data.checks import as_array
from gpuflow.data.device import resolve_device
from gpuflow.data.foreign_types import (
    is_polars_frame,
    is_polars_series,
    is_torch,
)
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, is_cuda

ArrowTable = pa.Table | pa.RecordBatch
ArrowArray = pa.Array | pa.ChunkedArray


@runtime_checkable
class ArrayLike(Protocol):
    """An array, a tensor or a column of any library."""

    def __array__(self) -> Any: ...


_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_WIDE = _VIEWS | {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
_CHUNK_ROWS = 1 << 16


def borrow(value: Any, name: str) -> Array:
    """`value` as a NumPy or CuPy array that kernels can read: a view, unless it has floats of an unusual width."""
    if is_torch(value):
        value = value.detach()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
    array = as_array(value, name)
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return array


def convert_like(model: object, array: Array) -> Any:
    """`array` as a tensor if `model` is one, as Arrow if it is Arrow (a matrix as a table), and else as it is."""
    if is_torch(model):
        torch = sys.modules["torch"]
        return torch.from_dlpack(array) if is_cuda(array) else torch.from_numpy(array)
    if not isinstance(model, ArrowTable | ArrowArray):
        return array
    return pa.array(array) if array.ndim == 1 else pa.table(dict(zip("xyz", array.T, strict=False)))


def integer_type(bits: int, model: object) -> np.dtype[Any]:
    """The narrower of the 32-bit and 64-bit types that holds `bits` bits. Signed for a torch `model`."""
    if not is_torch(model):
        return np.dtype(np.uint32 if bits <= 32 else np.uint64)
    if bits > 63:
        raise InputError(f"codes of {bits} bits do not fit torch's int64; use fewer bits, or a NumPy or CuPy array")
    return np.dtype(np.int32 if bits <= 31 else np.int64)


def take_rows(table: Any, rows: Array) -> Any:
    """`table.take(rows)`, also for the columns of text that pyarrow refuses: views, and those of over 2 GiB."""
    if is_polars_frame(table) or is_polars_series(table):
        return table[rows]
    if isinstance(table, ArrowTable):
        return type(table).from_arrays([take_rows(column, rows) for column in table.columns], schema=table.schema)
    if not isinstance(table, ArrowArray) or not _needs_widening(table):
        return table.take(rows)
    wide = table.cast(_WIDE.get(table.type) or _without_views(table.type))
    if isinstance(wide, pa.Array):
        return wide.take(rows).cast(table.type)
    wide = wide.combine_chunks()
    chunks = (wide.take(rows[start : start + _CHUNK_ROWS]) for start in range(0, len(rows), _CHUNK_ROWS))
    return pa.chunked_array([chunk.cast(table.type) for chunk in chunks], table.type)


def _needs_widening(column: pa.Array | pa.ChunkedArray) -> bool:
    return _without_views(column.type) != column.type or (column.type in _WIDE and column.nbytes > INT32_MAX)


def _without_views(kind: pa.DataType) -> pa.DataType:
    """`kind` with plain text for its views, also within lists and structs."""
    fields = [field.with_type(_without_views(field.type)) for field in map(kind.field, range(kind.num_fields))]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_large_list(kind):
        return pa.large_list(*fields)
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(*fields, getattr(kind, "list_size", -1))
    return _VIEWS.get(kind, kind)


class _ForeignStream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def on_stream_of(value: Any) -> AbstractContextManager[None]:
    """For a CUDA tensor, run CuPy on its GPU and torch's current stream, synchronized with CuPy's own.

    DLPack synchronizes only the exchange. CuPy's pool reuses freed memory on the stream that allocated it, so a result
    made on another stream than torch's could be overwritten while torch still reads it.
    """
    return _on_torch_stream(value.device) if is_torch(value) and value.is_cuda else nullcontext()


@contextmanager
def _on_torch_stream(device: Any) -> Iterator[None]:
    resolve_device("cuda")
    import cupy

    with cupy.cuda.Device(device.index):
        ours = cupy.cuda.get_current_stream()
        handle = sys.modules["torch"].cuda.current_stream(device).cuda_stream
        if handle == ours.ptr:
            yield
            return
        with cupy.cuda.Stream.from_external(_ForeignStream(handle)) as theirs:
            theirs.wait_event(ours.record())
            try:
                yield
            finally:
                ours.wait_event(theirs.record())
